"""Which part of the work slowed: a series' phases side by side."""

from collections.abc import Sequence
from statistics import median

from spark_updates.blame.question import Question
from spark_updates.blame.tracks import judged_tracks, speed_ratio, token_speed_track, track_of
from spark_updates.model.blame import Drop, PhaseRow, PhaseTable, Track
from spark_updates.model.runs import Phase, Run, Series
from spark_updates.model.wording import listed

_MOST_COLUMNS = 4
_SAME = 0.07
_NAMES = {
    Phase.STEP: "the decode step",
    Phase.DECODE: "decode",
    Phase.PREFILL: "prefill",
    Phase.NETWORK: "the network",
    Phase.ACCEPTANCE: "draft acceptance",
}


def compare_phases(series: Series, tracks: list[Track], drop: Drop | None, question: Question) -> PhaseTable | None:
    columns = _columns(series, drop, question)
    if not columns:
        return None
    values = [[_level(track, runs) for runs in columns.values()] for track in tracks]
    remarks = _remarks(tracks, values, drop)
    rows = (
        PhaseRow(_label(track), track.metric, row, remarks.get(track.metric.phase, ""))
        for track, row in zip(tracks, values, strict=True)
    )
    return PhaseTable(series.name, tuple(columns), tuple(rows))


def slowed_phases(tracks: list[Track], drop: Drop, others: Sequence[Track]) -> str | None:
    """One sentence, where the figures tell phases apart. `others` are tracks of other series."""
    changes = {track.metric.phase: change_across(track, drop) for track in tracks}
    for track in others:
        changes.setdefault(track.metric.phase, _change_at_the_same_time(track, drop))
    known = {_NAMES[phase]: change for phase, change in changes.items() if phase in _NAMES and change is not None}
    known.pop(_NAMES[Phase.ACCEPTANCE], None)
    slower = [name for name, change in known.items() if change < -min(_SAME, drop.slowdown / 2)]
    same = [name for name in known if name not in slower]
    if not slower:
        return None
    sentence = f"{listed(slower)} slowed" + (f"; {listed(same)} did not." if same else ".")
    return sentence[0].upper() + sentence[1:]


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


def _columns(series: Series, drop: Drop | None, question: Question) -> dict[str, Sequence[Run]]:
    runs = drop.track.series.runs if drop else series.runs
    if len(runs) <= _MOST_COLUMNS:
        days = [question.day(run.time) if run.time else "" for run in runs]
        names = days if all(days) and len(set(days)) == len(days) else [f"run {n}" for n in range(1, len(runs) + 1)]
        return {name: [run] for name, run in zip(names, runs, strict=True)}
    if drop is None:
        return {}
    levels, bad = drop.track.levels, drop.first_bad_run
    columns: dict[str, Sequence[Run]] = {
        "before": [run for run, level in zip(runs[:bad], levels, strict=False) if level == levels[bad - 1]],
        "after": [
            run
            for run, level in zip(runs[bad : drop.recovered_run], levels[bad:], strict=False)
            if level == levels[bad]
        ],
    }
    if drop.recovered_run is not None:
        columns = {"before": columns["before"], "slow": columns["after"], "after": runs[drop.recovered_run :][:10]}
    return columns


def _level(track: Track, runs: Sequence[Run]) -> float | None:
    # Derived figures sit on copies of the runs, so runs are matched by where they were read.
    wanted = {(run.source, run.line, run.time, run.note) for run in runs}
    values = [
        value
        for run, value in zip(track.series.runs, track.values, strict=True)
        if (run.source, run.line, run.time, run.note) in wanted
    ]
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


def _remarks(tracks: list[Track], values: list[list[float | None]], drop: Drop | None) -> dict[Phase | None, str]:
    net = {track.metric.phase: _change(track, row[0], row[-1]) for track, row in zip(tracks, values, strict=True)}
    step, accepted = net.get(Phase.STEP), net.get(Phase.ACCEPTANCE)
    speed = net.get(Phase.OVERALL) or net.get(Phase.DECODE)
    remarks: dict[Phase | None, str] = {}
    if step is not None and step > -_SAME and accepted is not None:
        remarks[Phase.STEP] = (
            "machine speed is back to normal" if drop and drop.recovered else "machine speed is unchanged"
        )
        if speed is not None and speed < -_SAME and accepted < -_SAME:
            remarks[Phase.ACCEPTANCE] = f"explains the {'remaining ' if drop else ''}{speed:.0%}"
    elif drop and not drop.recovered:
        remarks = {
            phase: f"{-change:.0%} slower"
            for phase, change in net.items()
            if change and change < -min(_SAME, drop.slowdown / 2)
        }
        remarks.pop(Phase.ACCEPTANCE, None)
    return remarks


def _label(track: Track) -> str:
    unit, is_time = track.metric.unit, not track.metric.higher_is_better
    match track.metric.phase:
        case Phase.STEP:
            return f"{unit} per step" if is_time else unit
        case Phase.ACCEPTANCE:
            return "drafts accepted"
        case Phase.PREFILL:
            return "first token" if is_time else f"prefill {unit}"
        case Phase.DECODE:
            return f"{unit} per token" if is_time else f"decode {unit}"
        case Phase.NETWORK:
            return f"network {unit}"
    return unit if unit and not is_time else track.metric.name
