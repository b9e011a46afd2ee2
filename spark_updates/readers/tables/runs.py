"""A grid to runs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import repeat
from typing import TypeVar

from spark_updates.model.errors import InputError, NotEvidenceError
from spark_updates.model.evidence import Evidence
from spark_updates.model.machine import GpuReading
from spark_updates.model.runs import Metric, Run, TimeSource
from spark_updates.model.wording import counted, listed
from spark_updates.readers.dates import Stamp
from spark_updates.readers.format import ReadOptions, unreadable_lines
from spark_updates.readers.tables.figures import is_blank
from spark_updates.readers.tables.grid import Grid
from spark_updates.readers.tables.labels import GPU_READINGS, ORDER_WORDS, SIZES, Labels, read_labels
from spark_updates.readers.tables.measures import Standing, measure_named, words_of
from spark_updates.readers.tables.metrics import MetricColumn, by_subject, find_metric_columns, read_metrics
from spark_updates.readers.tables.reshape import with_a_run_to_each_row
from spark_updates.readers.tables.roles import Role, role_named
from spark_updates.readers.tables.times import find_time_column, read_times
from spark_updates.sources.source import Source

# One name for every table, so that a history kept in several files is one series.
TOOL = "table"

T = TypeVar("T")


def read_grid(grid: Grid, source: Source, options: ReadOptions, *, alone: bool) -> Evidence:
    """Raises NotEvidenceError if it has no metric. A bare duration counts only in a table that is alone in its file."""
    hints = options.table
    if not grid.rows:
        raise _no_rows(grid, source)
    if not hints.columns or not all(_position(grid, name) is not None for name in hints.columns):
        grid = with_a_run_to_each_row(grid)
    named = [_column(grid, name, "--column", source) for name in hints.columns]
    series = [_column(grid, name, "--series-column", source) for name in hints.series_columns]
    if hints.time_column:
        time_column: int | None = _column(grid, hints.time_column, "--time-column", source)
    else:
        time_column = find_time_column(grid, options.now)
    taken = {*series, *([] if time_column is None else [time_column])}
    columns, assumed = find_metric_columns(grid, named, taken, hints)
    if not any(alone or column.measure.standing < Standing.DURATION for column in columns):
        cause = f"no speed, latency or bandwidth column with figures among {_names(grid)}"
        raise NotEvidenceError(source.name, cause, "Name one with --column.")

    stamps, warnings = _stamps(grid, time_column, source, options)
    metrics, doubt = read_metrics(grid, columns, hints.decimal_comma)
    labels = read_labels(grid, taken | set(metrics), series, stamps)
    runs = [
        run
        for subject, group in by_subject(columns).items()
        for run in _runs(grid, source, options, stamps, _about(subject, labels, grid), _by_row(subject, group, metrics))
    ]
    runs.sort(key=lambda run: run.line)
    kept = _without_strays(runs) if grid.all_dated else runs
    if not kept:
        raise _no_rows(grid, source)
    if alone or any(stamps):  # a comparison in a post has all sorts of remarks for cells
        warnings += _unread(grid, source, metrics, kept)
    if doubt:
        warnings.append(f"{source.name}: {doubt}. To be sure, give --decimal-comma or --decimal-point.")
    if assumed:
        warnings.append(f"{source.name}: took higher {listed(assumed)} to be better. If not, give --better lower.")
    return Evidence(runs=kept, warnings=warnings)


def _names(grid: Grid) -> str:
    return listed(filter(None, grid.header), most=20)


def _no_rows(grid: Grid, source: Source) -> InputError:
    if not grid.rows and not grid.damaged:
        return NotEvidenceError(source.name, f"has the columns {_names(grid)}, but no rows", "Export it again.")
    first = min(grid.damaged or [grid.rows[0].line])
    advice = "Each row needs a figure above zero, and quotes around any cell that holds the separator."
    return InputError(source.name, f"no row under {_names(grid)} can be read, from line {first} on", advice)


def _position(grid: Grid, name: str) -> int | None:
    for spellings, wanted in ((list(grid.header), name), (list(map(words_of, grid.header)), words_of(name))):
        if wanted in spellings:
            return spellings.index(wanted)
    numbers = [str(number) for number in range(1, len(grid.header) + 1)]
    return numbers.index(name) if name in numbers else None


def _column(grid: Grid, name: str, flag: str, source: Source) -> int:
    position = _position(grid, name)
    if position is None:
        raise InputError(source.name, f"{flag} {name} names no column", f"The columns are {_names(grid)}.")
    return position


def _stamps(
    grid: Grid, column: int | None, source: Source, options: ReadOptions
) -> tuple[list[Stamp | None], list[str]]:
    stamps, warnings = (
        ([None] * len(grid.rows), []) if column is None else read_times(grid, column, source.name, options)
    )
    if not any(stamps):
        for index, (name, cells) in enumerate(zip(grid.header, grid.columns, strict=True)):
            is_time = index == column or (role_named(name) is Role.TIME and not measure_named(name))
            if is_time and not is_blank(cells[0]) and not cells[0].isdigit():
                advice = "The runs keep their order; write dates like 2026-07-20 14:30."
                return stamps, [f"{source.name}: cannot read {cells[0][:40]} in {name} as a date. {advice}"]
    return stamps, warnings


def _about(subject: str, labels: Labels, grid: Grid) -> Labels:
    if not subject:
        return labels
    column = [subject] * len(grid.rows)
    if ORDER_WORDS.search(subject):
        return replace(labels, notes=column)
    return replace(labels, workload=labels.workload | {"of" if "test" in labels.workload else "test": column})


def _by_row(
    subject: str, columns: Sequence[MetricColumn], metrics: Mapping[int, Sequence[Metric | None]]
) -> list[tuple[Metric, ...]]:
    rows = [tuple(filter(None, row)) for row in zip(*(metrics[column.index] for column in columns), strict=True)]
    if not subject:
        return rows
    own = set(subject.split())
    return [
        tuple(replace(item, name="_".join(w for w in item.name.split("_") if w not in own) or "value") for item in row)
        for row in rows
    ]


def _each(column: Sequence[T]) -> Iterator[T | None]:
    return iter(column) if column else repeat(None)


def _mappings(columns: Mapping[str, Sequence[str]]) -> Iterator[Mapping[str, str]]:
    """One for each row. Equal rows share theirs, which saves time and memory in a long table."""
    if not columns:
        return repeat({})
    rows = list(zip(*columns.values(), strict=True))
    shared = {row: {key: value for key, value in zip(columns, row, strict=True) if value} for row in set(rows)}
    return (shared[row] for row in rows)


def _runs(
    grid: Grid,
    source: Source,
    options: ReadOptions,
    stamps: Sequence[Stamp | None],
    labels: Labels,
    metrics: Sequence[tuple[Metric, ...]],
) -> Iterator[Run]:
    models, notes, gpu_names, rates = *map(_each, (labels.models, labels.notes, labels.gpu_names)), _each(labels.rates)
    workloads, softwares, settings = map(_mappings, (labels.workload, labels.software, labels.settings))
    counts = zip(*(_each(labels.numbers.get(role, ())) for role in (*SIZES, Role.FAILED)), strict=False)
    readings = zip(*(_each(labels.numbers.get(role, ())) for role in GPU_READINGS), strict=False)
    for row, stamp, figures in zip(grid.rows, stamps, metrics, strict=True):
        time = stamp.utc(options.runs_zone) if stamp else None
        software, gpu_name = next(softwares), next(gpu_names) or None
        concurrency, prompt_tokens, output_tokens, failed = next(counts)
        load, clock, power, temperature = next(readings)
        reading = None
        if clock or power or load:
            reading = GpuReading(time, gpu_name, None, load, clock, None, power, temperature, source=source.name)
        run = Run(
            grid.format,
            TOOL,
            source.name,
            row.line,
            figures,
            time=time,
            time_source=TimeSource.CONTENT if stamp else None,
            zone_assumed=stamp is not None and stamp.zone_assumed,
            date_only=stamp is not None and stamp.date_only,
            model=next(models) or None,
            concurrency=round(concurrency) if concurrency else None,
            prompt_tokens=prompt_tokens,
            output_tokens=output_tokens,
            workload=next(workloads),
            software=software,
            settings=next(settings),
            rate_limited=bool(next(rates)),
            failed_requests=round(failed or 0),
            in_container=True if "image" in software else None,
            gpu_name=gpu_name,
            gpu=reading,
            note=next(notes) or None,
        )
        if figures:
            yield run


def _without_strays(runs: list[Run]) -> list[Run]:
    """One run with no time would cost its whole series the dates, so it is left out where most have one."""
    if all(run.time for run in runs):
        return runs
    balance: Counter[object] = Counter()
    for run in runs:
        balance[run.model, *run.workload.items()] += 1 if run.time else -1
    return [run for run in runs if run.time or balance[run.model, *run.workload.items()] <= 0]


def _unread(
    grid: Grid, source: Source, metrics: Mapping[int, Sequence[Metric | None]], runs: Sequence[Run]
) -> Iterator[str]:
    skipped = {*grid.damaged, *(row.line for row in grid.rows)} - {run.line for run in runs}
    if skipped:
        yield unreadable_lines(source, "a run with a time and a figure" if runs[0].time else "a run", sorted(skipped))
    unread = [
        (row.line, row.cells[index])
        for index, column in metrics.items()
        for row, metric in zip(grid.rows, column, strict=True)
        if metric is None and not is_blank(row.cells[index]) and row.line not in skipped
    ]
    if unread:
        line, cell = min(unread)
        cells = counted(len(unread), "cell")
        yield f"{source.name}: left out {cells} with no usable figure, the first at line {line} ({cell[:40]})."
