"""`runs`: the measurements, as understood."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from spark_updates.model.runs import Run, Series, TimeSource
from spark_updates.model.timeline import Timeline
from spark_updates.model.wording import counted, figure, listed, minute
from spark_updates.report.blocks import Block, Heading, Headline, Paragraph, Table
from spark_updates.report.style import Style
from spark_updates.report.view import View

_MOST_ROWS = 100
_MOST_SERIES = 200
_MOST_METRICS = 6
_TIME_SOURCES = {
    TimeSource.CONTENT: "the result",
    TimeSource.DATE_LINE: "a date line",
    TimeSource.FILE_NAME: "the file name",
    TimeSource.FLAG: "--at",
    TimeSource.MODIFIED: "the file's mtime",
}


@dataclass(frozen=True)
class RunsView(View):
    series: Sequence[Series]

    @property
    def title(self) -> str:
        return "Benchmark runs"

    @property
    def timeline(self) -> Timeline:
        return Timeline()

    def blocks(self, style: Style) -> list[Block]:
        runs = [run for series in self.series for run in series.runs]
        if not runs:
            advice = "Name a benchmark result or a table, or measure a running server with `spark-updates bench`."
            return [Headline("No runs were found."), Paragraph(advice)]
        blocks: list[Block] = [Headline(f"{counted(len(runs), 'run')} in {len(self.series):,} series.", "runs")]
        for series in self.series[:_MOST_SERIES]:
            blocks += [Heading(series.name), self._table(series), Paragraph(_origin(series), quiet=True)]
        if len(self.series) > _MOST_SERIES or any(len(series.runs) > _MOST_ROWS for series in self.series):
            shown = f"At most {_MOST_SERIES} series and the last {_MOST_ROWS} runs of each are shown."
            blocks.append(Paragraph(f"{shown} `--format csv` has them all.", quiet=True))
        if undated := sum(run.time is None for run in runs):
            advice = "Give one with `--at FILE=WHEN`, or use the files' own with `--mtime`."
            blocks.append(Paragraph(f"{counted(undated, 'run has', 'runs have')} no time. {advice}"))
        if undated < len(runs):
            blocks.append(Paragraph(f"Times are in {self.case.zone}.", quiet=True))
        return blocks

    def data(self) -> dict[str, Any]:
        return {"runs": [_run_record(run, series) for series in self.series for run in series.runs]}

    def rows(self) -> list[Sequence[object]]:
        runs = [(run, series) for series in self.series for run in series.runs]
        metrics = list(dict.fromkeys(metric.name for run, _ in runs for metric in run.metrics))
        software = list(dict.fromkeys(name for run, _ in runs for name in run.software))
        rows: list[Sequence[object]] = [["time", "series", *metrics, *software, "failed_requests", "note", "source"]]
        for run, series in runs:
            values = {metric.name: metric.value for metric in run.metrics}
            figures = [*map(values.get, metrics), *map(run.software.get, software), run.failed_requests]
            rows.append([run.time, series.name, *figures, run.note, run.source])
        return rows

    def _table(self, series: Series) -> Table:
        runs = series.runs[-_MOST_ROWS:]
        first = len(series.runs) - len(runs) + 1
        metrics = {name: [_value(run, name) for run in runs] for name in _judged_metrics(runs)}
        failed = {"failed": [str(run.failed_requests or "") for run in runs]}
        columns = [
            ("run", [f"{number:,}" for number in range(first, first + len(runs))]),
            ("time", [minute(run.time, self.case.zone) if run.time else "" for run in runs]),
            *(
                (name.replace("_tok_s", " tok/s").replace("_pct", " %").replace("_", " "), cells)
                for name, cells in (metrics | failed).items()
            ),
        ]
        columns = [column for column in columns if any(column[1])]
        figures = [index for index, (name, _) in enumerate(columns) if name != "time"]
        remarks = [
            *((name, [run.software.get(name, "") for run in runs]) for name in _varying_software(runs)),
            ("time from", _if_varied(runs, lambda run: _TIME_SOURCES[run.time_source] if run.time_source else "")),
            ("note", [_note(run) for run in runs]),
            ("file", _if_varied(runs, lambda run: run.source.rpartition("/")[2])),
        ]
        columns += [column for column in remarks if any(column[1])]
        return Table([name for name, _ in columns], list(zip(*(cells for _, cells in columns), strict=True)), figures)


def _judged_metrics(runs: Sequence[Run]) -> list[str]:
    """The first of each phase; every figure is in the JSON and the CSV."""
    judged = (metric for run in runs for metric in run.metrics if metric.phase and run.metric(metric.phase) is metric)
    names = dict.fromkeys(metric.name for metric in judged) or dict.fromkeys(item.name for item in runs[0].metrics)
    return list(names)[:_MOST_METRICS]


def _value(run: Run, name: str) -> str:
    return next((figure(metric.value) for metric in run.metrics if metric.name == name), "")


def _note(run: Run) -> str:
    flags = {"after unplugging": run.after_unplug, "rate-limited": run.rate_limited}
    return "; ".join(filter(None, [run.note, *(words for words, holds in flags.items() if holds)]))


def _if_varied(runs: Sequence[Run], cell: Callable[[Run], str]) -> list[str]:
    cells = [cell(run) for run in runs]
    return cells if len(set(cells)) > 1 else []


def _varying_software(runs: Sequence[Run]) -> list[str]:
    names = dict.fromkeys(name for run in runs for name in run.software)
    return [name for name in names if len({run.software.get(name) for run in runs}) > 1]


def _origin(series: Series) -> str:
    runs = series.runs
    sources = listed(dict.fromkeys(run.source for run in runs), most=1)
    sentences = [f"Read as {listed(dict.fromkeys(run.format for run in runs))} from {sources}."]
    if times := Counter(_TIME_SOURCES[run.time_source] for run in runs if run.time_source):
        assumed = ", with no zone (see `--runs-tz`)" if any(run.zone_assumed for run in runs) else ""
        sentences.append(f"Times come from {listed(times)}{assumed}.")
    varying = _varying_software(runs[-_MOST_ROWS:])
    if same := [f"{name} {version}" for name, version in runs[-1].software.items() if name not in varying]:
        sentences.append(f"Software: {', '.join(same)}.")
    return " ".join(sentences)


def _run_record(run: Run, series: Series) -> dict[str, Any]:
    return {
        "time": run.time,
        "time_source": run.time_source,
        "format": run.format,
        "source": run.source,
        "line": run.line,
        "series": series.name,
        "metrics": {metric.name: metric.value for metric in run.metrics},
        "software": dict(run.software),
        "failed_requests": run.failed_requests,
        "note": run.note,
    }
