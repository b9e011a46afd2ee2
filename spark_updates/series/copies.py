"""One run that was read twice counts once, or it would pass for its own confirmation."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from spark_updates.model.runs import EXPORT, SAVED_PREFIX, Run, TimeSource

_TRUST = {source: rank for rank, source in enumerate((*TimeSource, None))}
_TOO_MANY_FOR_CHANCE = 3
_MOST_TRIED = 50


def without_copies(runs: Sequence[Run]) -> Sequence[Run]:
    """Only across sources: two equal rows of one table are two runs."""
    if len(set(map(_origin, runs))) < 2:
        return runs
    originals: dict[Hashable, Run] = {}
    exportable = {run.moment_and_figures for run in runs if run.time and run.format != EXPORT}
    # Exports go first, so that none is taken for the original of the run it was made from.
    runs = [run for run in runs if run.format != EXPORT or run.moment_and_figures not in exportable]
    copies = set()
    for run in sorted(runs, key=lambda run: (_TRUST[run.time_source], _origin(run) == SAVED_PREFIX)):
        exact = originals.setdefault((run.time or run.line, run.tool, run.model, run.metrics), run)
        # Two undated files may hold one equal figure by chance, so only the store's copy of it is dropped.
        if _origin(exact) != _origin(run) and (run.time or _origin(run) == SAVED_PREFIX):
            copies.add(run)
        # A tool's printed log and its JSON agree to the printed decimals, but only the JSON has the time.
        figures = sorted((metric.name, round(metric.value, 2)) for metric in run.metrics if metric.phase)
        if len(figures) >= _TOO_MANY_FOR_CHANCE:
            same = originals.setdefault((run.tool, *figures), run)
            if same.format != run.format and _origin(same) != _origin(run) and run.time_source != TimeSource.CONTENT:
                copies.add(run)
    copies.update(_imported_twins([run for run in runs if run not in copies]))
    return [run for run in runs if run not in copies]


def _imported_twins(runs: Sequence[Run]) -> Iterator[Run]:
    """A named file may have been imported with other dating flags, or masked in a snapshot. The dated twin stays."""
    saved: dict[Hashable, list[Run]] = defaultdict(list)
    for run in runs:
        if _origin(run) == SAVED_PREFIX:
            saved[run.tool, run.line, run.metrics].append(run)
    for run in (run for run in runs if saved and _origin(run) != SAVED_PREFIX):
        alike = saved.get((run.tool, run.line, run.metrics), [])
        if twin := next((other for other in alike[:_MOST_TRIED] if _may_be_one(other, run)), None):
            alike.remove(twin)
            yield twin if run.time or not twin.time else run


def _may_be_one(saved: Run, named: Run) -> bool:
    if (saved.time and saved.time == named.time) or saved.differs_only_by_zone_from(named):
        return True
    if saved.task != named.task:
        return False
    if saved.time is None or named.time is None:
        return True
    is_given = not {saved.time_source, named.time_source}.isdisjoint((TimeSource.FLAG, TimeSource.MODIFIED))
    return is_given and len(named.metrics) > 1  # two runs often share one rounded figure, and hardly ever several


def _origin(run: Run) -> str:
    return SAVED_PREFIX if run.source.startswith(SAVED_PREFIX) else run.source
