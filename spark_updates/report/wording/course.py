"""What the runs did, in words."""

from datetime import tzinfo

from spark_updates.model.drops import Drop, Track
from spark_updates.model.wording import counted, figure, minute, percent
from spark_updates.report.wording.telling import Telling, series_listed


def course_in_words(telling: Telling) -> str:
    """`80.1 tok/s in 5 runs to Jul 5, then 55.1 in 4.`"""
    drop, track = next(iter(telling.blame.drops), None), telling.blame.tracks[0]
    unit = track.metric.unit
    if drop is None or drop.pattern or drop.gradual:
        last = track.series.runs[-1].time
        until = f", last measured on {telling.day(last)}" if last else ""
        return f"Between {figure(min(track.values))} and {figure(max(track.values))} {unit}{until}."
    levels = track.levels
    end = levels.index(levels[-1], drop.first_bad_run) if drop.eased_to else drop.slow_runs.stop
    runs = counted(end - drop.first_bad_run, "run")
    later = f", then {figure(levels[end])}" if end < len(levels) else ""
    if drop.first_bad_run == 0:
        return f"{figure(drop.after)} {unit} in {runs}{later}."
    until = f" until {telling.edge(drop, drop.last_good)}" if drop.last_good else ""
    return f"{figure(drop.before)} {unit}{until}, then {figure(drop.after)} in {runs}{later}."


def edges_in_words(telling: Telling, drop: Drop) -> str:
    fast, slow = (run_in_words(drop.track, drop.first_bad_run + step, telling.question.zone) for step in (-1, 0))
    return f"Last fast run: {fast}. First slow run: {slow}."


def run_in_words(track: Track, index: int, zone: tzinfo) -> str:
    return f"{figure(track.values[index])} {track.metric.unit}, {run_time(track, index, zone)}"


def run_time(track: Track, index: int, zone: tzinfo) -> str:
    run = track.series.runs[index]
    stamp = minute(run.time, zone) if run.time else f"run {index + 1:,}"
    return stamp.partition(" ")[0] if run.time and run.date_only else stamp


def other_drops(telling: Telling, most: int | None) -> str:
    """Those that came with the leading one are the same event, and are told with it."""
    drops, symptom = telling.blame.drops, telling.symptom
    same_event = (*symptom.backing, symptom.relapse) if symptom else ()
    words = [_other_drop(telling, drop) for drop in drops[1:] if drop not in same_event and not drop.gradual]
    return f"Other drops: {series_listed(words, most)}." if words else ""


def _other_drop(telling: Telling, drop: Drop) -> str:
    series, own = drop.track.series, telling.blame.drops[0].track.series
    when = f"on {telling.edge(drop, drop.first_bad)}" if drop.first_bad else f"at run {drop.first_bad_run + 1}"
    where = f" in {series.label}" if series.name != own.name and series.label else ""
    host = series.runs[0].machine
    there = f" on {host}" if host and host != own.runs[0].machine else ""
    return f"{percent(drop.slowdown)} {when}{where}{there}{' (recovered)' if drop.recovered else ''}"
