"""One run that was read twice counts once, or it would pass for its own confirmation."""

from collections.abc import Hashable, Sequence

from spark_updates.model.runs import EXPORT, Run, TimeSource

_SAVED = "saved:"
_TRUST = {source: rank for rank, source in enumerate((*TimeSource, None))}
_TOO_MANY_FOR_CHANCE = 3


def without_copies(runs: Sequence[Run]) -> Sequence[Run]:
    """Only across sources: two equal rows of one table are two runs."""
    if len(set(map(_origin, runs))) < 2:
        return runs
    originals: dict[Hashable, Run] = {}
    exportable = {run.moment_and_figures for run in runs if run.time and run.format != EXPORT}
    copies = {run for run in runs if run.format == EXPORT and run.moment_and_figures in exportable}
    for run in sorted(runs, key=lambda run: (_TRUST[run.time_source], _origin(run) == _SAVED)):
        exact = originals.setdefault((run.time or run.line, run.tool, run.model, run.metrics), run)
        # Two undated files may hold one equal figure by chance, so only the store's copy of it is dropped.
        if _origin(exact) != _origin(run) and (run.time or _origin(run) == _SAVED):
            copies.add(run)
        # A tool's printed log and its JSON agree to the printed decimals, but only the JSON has the time.
        figures = sorted((metric.name, round(metric.value, 2)) for metric in run.metrics if metric.phase)
        if len(figures) >= _TOO_MANY_FOR_CHANCE:
            same = originals.setdefault((run.tool, *figures), run)
            if same.format != run.format and _origin(same) != _origin(run) and run.time_source != TimeSource.CONTENT:
                copies.add(run)
    return [run for run in runs if run not in copies]


def _origin(run: Run) -> str:
    return _SAVED if run.source.startswith(_SAVED) else run.source
