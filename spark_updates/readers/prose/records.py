"""Labels from what other readers found: a run's own versions, a table's cells, a command line or a dump."""

from collections import defaultdict
from collections.abc import Sequence

from spark_updates.model.record import replace
from spark_updates.model.runs import PROSE, EngineSetup, Run
from spark_updates.readers.prose import things
from spark_updates.readers.prose.binding import heading_labels
from spark_updates.readers.prose.labels import Labels
from spark_updates.readers.prose.naming import name_the_versions
from spark_updates.readers.prose.outline import Reading
from spark_updates.readers.prose.passage import Passage, label
from spark_updates.readers.prose.sides import varying
from spark_updates.readers.prose.vocabulary import Kind
from spark_updates.readers.run_order import stage_named
from spark_updates.readers.run_setups import apply_setups


def with_setups(readings: Sequence[Reading], setups: Sequence[EngineSetup]) -> None:
    """Where each figure stands under a command line or a dump of its own, what differs between those labels it."""
    figures = [reading for reading in readings if reading.figure and reading.is_listed]
    if len(setups) < 2 or varying(figures):
        return
    runs = apply_setups([Run(PROSE, "", "", reading.line, ()) for reading in figures], setups)
    keys = [key for key in things.BY_KEY if key and len({run.software.get(key) for run in runs} - {None}) > 1]
    flags = sorted({flag for run in runs for flag in run.settings if run.settings[flag] != runs[0].settings.get(flag)})
    for reading, run in zip(figures, runs, strict=True):
        versions = {things.BY_KEY[key]: run.software[key] for key in keys if key in run.software}
        setting = ", ".join(f"{flag} {run.settings[flag]}" for flag in flags if flag in run.settings)
        reading.labels = Labels(versions, setting=setting or None, name=None if versions else setting or None).over(
            reading.labels
        )


def with_own_labels(readings: Sequence[Reading], passages: Sequence[Passage]) -> None:
    """What a tool's run records goes before the words around it, and a setting that is a version is none."""
    results = [(reading, reading.run) for reading in readings if reading.run]
    recorded: dict[str, set[str]] = defaultdict(set)
    for _, run in results:
        for key, value in run.software.items():
            recorded[key].add(value)
    cells = {pair: _cell(*pair) for _, run in results if run.tool == "table" for pair in run.settings.items()}
    name_the_versions([*passages, *cells.values()])
    for reading, run in results:
        own = {
            things.BY_KEY[key]: value
            for key, value in run.software.items()
            if key in things.BY_KEY and len(recorded[key]) > 1
        }
        said = [
            heading_labels(cell.text, cell.found, is_short=True)
            for pair in run.settings.items()
            if (cell := cells.get(pair))
        ]
        around = {} if own else dict(reading.labels.versions)
        for labels in said:
            around |= labels.versions
        stage = stage_named(run.note) if run.note else None
        name = ", ".join(labels.name for labels in said if labels.name) or None
        hint = next((labels.hint for labels in said if labels.hint is not None), reading.labels.hint)
        stage = reading.labels.stage if stage is None else stage
        reading.labels = Labels(around | own, stage, hint, reading.labels.cures, name=name)
    moved = varying(reading for reading, _ in results)
    for reading, _ in results:
        if not moved:  # then its settings stay settings
            reading.labels = replace(reading.labels, name=None)


def _cell(column: str, value: str) -> Passage:
    """The column's name counts only if it names the thing: `cuda | 12.8`."""
    return label(f"{column} {value}" if label(column).has(Kind.THING, Kind.RELEASE) else value)


def lasting_settings(run: Run, labels: Labels) -> dict[str, str]:
    """A table's labels have become its side and its workload."""
    telling = (Kind.VERSION, Kind.GOOD, Kind.BAD)
    is_read = run.tool == "table" and (labels.name or any(_cell(*pair).has(*telling) for pair in run.settings.items()))
    return {} if is_read else dict(run.settings)
