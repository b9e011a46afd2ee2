"""Which part of the work slowed: a series' phases side by side."""

from collections.abc import Sequence
from statistics import median

from spark_updates.model.drops import Drop, PhaseRow, PhaseTable, Track
from spark_updates.model.runs import Phase, Run, Series
from spark_updates.series.tracks import judged_tracks, speed_ratio, token_speed_track, track_of

_MOST_COLUMNS = 4


def compare_phases(series: Series, drop: Drop | None) -> PhaseTable | None:
    runs = drop.track.series.runs if drop else series.runs
    columns: list[Sequence[Run]]
    if len(runs) <= _MOST_COLUMNS:
        times, columns = tuple(run.time for run in runs), [[run] for run in runs]
    elif drop:
        times, columns = None, _stretches(drop)
    else:
        return None
    rows = []
    for track in phase_tracks(series):
        values = [_level(track, column) for column in columns]
        rows.append(PhaseRow(track.metric, values, _change(track, values[0], values[-1])))
    return PhaseTable(times, tuple(rows))


def phase_changes(series: Series, drop: Drop, other_tracks: Sequence[Track]) -> dict[Phase, float]:
    """The share of speed gained in each phase at the drop. Other series of the model supply the missing phases."""
    changes = {track.metric.phase: change_across(track, drop) for track in phase_tracks(series)}
    for track in other_tracks:
        if changes.get(track.metric.phase) is None:
            changes[track.metric.phase] = _change_at_the_same_time(track, drop)
    return {phase: change for phase, change in changes.items() if phase and change is not None}


def change_across(track: Track, drop: Drop) -> float | None:
    """The share of speed that another figure of the same runs gained at the drop."""
    runs = drop.track.series.runs
    before, after = runs[: drop.first_bad_run][-5:], runs[drop.first_bad_run : drop.recovered_run][:5]
    return _change(track, _level(track, before), _level(track, after))


def phase_tracks(series: Series) -> list[Track]:
    judged = judged_tracks(series)
    found = [token_speed_track(series), *judged, track_of(series, Phase.ACCEPTANCE)]
    order = (Phase.OVERALL, Phase.DECODE, Phase.STEP, Phase.ACCEPTANCE, Phase.PREFILL, Phase.NETWORK)
    by_phase = {track.metric.phase: track for track in found if track}
    return [by_phase[phase] for phase in order if phase in by_phase]


def _stretches(drop: Drop) -> list[Sequence[Run]]:
    """The runs before the drop (none, if that speed is remembered), in it, and after any recovery."""
    runs, levels, bad = drop.track.series.runs, drop.track.levels, drop.first_bad_run
    before = [runs[run] for run in range(bad) if levels[run] == levels[bad - 1]]
    slow = [runs[run] for run in drop.slow_runs if levels[run] == levels[bad]]
    return [before, slow, runs[drop.recovered_run :][:10]] if drop.recovered else [before, slow]


def _level(track: Track, runs: Sequence[Run]) -> float | None:
    wanted = set(runs)
    values = [value for run, value in zip(track.series.runs, track.values, strict=True) if run in wanted]
    return median(values) if values else None


def _change(track: Track, before: float | None, after: float | None) -> float | None:
    """The share of speed gained; negative for a loss."""
    if not before or not after:
        return None
    return speed_ratio(track, before, after) - 1


def _change_at_the_same_time(track: Track, drop: Drop) -> float | None:
    if (
        not (track.series.dated and drop.last_good and drop.first_bad)
        or track.series.runs[0].model != drop.track.series.runs[0].model
    ):
        return None
    middle = drop.last_good + (drop.first_bad - drop.last_good) / 2
    split = sum(run.time < middle for run in track.series.runs if run.time)
    return _change(track, track.levels[split - 1], track.levels[split]) if 0 < split < len(track.levels) else None
