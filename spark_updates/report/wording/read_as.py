"""How a report in words was understood, line by line."""

from collections.abc import Iterator

from spark_updates.model.evidence import Evidence
from spark_updates.model.runs import PROSE, TYPED, Phase, Run
from spark_updates.model.timeline import Change
from spark_updates.model.wording import counted, listed
from spark_updates.report.blocks import Block, Heading, Paragraph, Table

_LONGEST_LABEL = 46


def read_as(evidence: Evidence, most: int | None) -> Iterator[Block]:
    # A tool's undated output gets its versions, and so its order, from the words round it.
    undated = [run for run in evidence.runs if run.time is None and run.tool != "table"]
    labelled = set(undated) if len({tuple(run.software.items()) for run in undated}) > 1 else set()
    runs = [run for run in evidence.runs if run.format == PROSE or run in labelled]
    several = len({run.source for run in runs}) > 1
    rows = [[_label(run, runs), _figures(run), _place(run.source, run.line, several)] for run in runs]
    if runs or evidence.complaints:
        rows += [_change_row(change) for change in evidence.changes if change.installed_at is None]
    for said in evidence.complaints:
        rows.append(
            [
                "said to be",
                f"{said.slowdown:.0%} slower" if said.slowdown else "slower",
                _place(said.source, said.line, several),
            ]
        )
    if rows:
        shown = rows if most is None or len(rows) <= most else rows[: most - 1]
        more = [[f"and {len(rows) - len(shown):,} more", "", ""]] if len(shown) < len(rows) else []
        yield Heading("Read as")
        yield Table([], [*shown, *more], figures=[1])
    if evidence.unread:
        several = len({item.source for item in evidence.unread} | {run.source for run in evidence.runs}) > 1
        places = listed(
            dict.fromkeys(_place(item.source, item.line, several) for item in evidence.unread),
            most=most and (1 if several else most),
        )
        yield Paragraph(f"Not read as a run: {counted(len(evidence.unread), 'speed')}, in {places}.", quiet=True)


def _label(run: Run, among: list[Run]) -> str:
    software = (
        version if key == "engine" or " " in version else f"{key} {version}" for key, version in run.software.items()
    )
    settings = (value if key == "setting" else f"{key} {value}" for key, value in run.settings.items())
    model = [run.model] if len({other.model for other in among[:50]}) > 1 or len(among) == 1 else []
    words = ", ".join(dict.fromkeys(filter(None, (*model, *run.workload.values(), *software, *settings, run.note))))
    words = words or next((deed.words for deed in run.deeds), "")
    return words if len(words) <= _LONGEST_LABEL else f"{words[:_LONGEST_LABEL].rpartition(' ')[0]} ..."


def _figures(run: Run) -> str:
    judged = [metric for metric in run.metrics if metric.phase]
    # A figure that was worked out from a range or another unit is shown as it was written.
    written = [metric for metric in run.metrics if not metric.phase] if run.tool == TYPED and len(judged) == 1 else []
    if written:
        return f"{'-'.join(f'{metric.value:,.6g}' for metric in written)} {written[0].unit}".strip()
    figures = (f"{m.value:,.6g} {m.unit}{' prefill' * (m.phase is Phase.PREFILL)}".strip() for m in judged[:2])
    return ", ".join(figures)


def _change_row(change: Change) -> list[str]:
    line = next((event.line for event in change.packages), 0)
    return [change.title, "", f"line {line}" if line else ""]


def _place(source: str, line: int, with_source: bool) -> str:
    return f"{source.rpartition('/')[2]}, line {line}" if with_source else f"line {line}"
