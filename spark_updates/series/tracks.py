"""Chooses the figures by which a series is judged."""

from collections import Counter
from collections.abc import Sequence
from math import isfinite
from statistics import median

from spark_updates.model.drops import Track
from spark_updates.model.record import replace
from spark_updates.model.runs import Metric, Phase, Run, Series

_HEADLINE_FIRST = (Phase.STEP, Phase.OVERALL, Phase.DECODE, Phase.NETWORK, Phase.PREFILL)
_PER_TOKEN = (Phase.OVERALL, Phase.DECODE)
_LONGEST_DRAFT = 17


def judged_tracks(series: Series) -> list[Track]:
    """At most one per phase, the most telling first. Their levels are not fitted yet."""
    measured = {metric.phase for run in series.runs for metric in run.metrics} | {Phase.STEP}  # that may be worked out
    tracks = [track for phase in _HEADLINE_FIRST if phase in measured and (track := track_of(series, phase))]
    if any(track.metric.phase is Phase.STEP for track in tracks) and track_of(series, Phase.ACCEPTANCE):
        # Under speculation, tokens per second also move with the prompts. Only a step's time is the machine's.
        tracks = [track for track in tracks if track.metric.phase not in _PER_TOKEN]
    if any(run.rate_limited for run in series.runs):
        tracks = [
            track for track in tracks if not (track.metric.phase is Phase.OVERALL and track.metric.higher_is_better)
        ]
    return tracks


def track_of(series: Series, phase: Phase) -> Track | None:
    figures = [(run, _figures(run, phase)) for run in series.runs]
    judged = [metric for _, metrics in figures if (metric := _first_in(metrics, phase))]
    if not judged:
        return None
    commonest = Counter(metric.name for metric in judged).most_common(1)[0][0]
    first = next(metric for metric in judged if metric.name == commonest)
    found = [
        (run, metric.value)
        for run, metrics in figures
        for metric in metrics
        if metric.name == first.name and metric.value > 0 and isfinite(metric.value)
    ]
    if not found:
        return None
    runs, values = zip(*found, strict=True)
    return Track(replace(series, runs=runs), first, values, values)


def token_speed_track(series: Series) -> Track | None:
    """What the user watches: tokens per second, or failing that the time per token."""
    return next((track for phase in _PER_TOKEN if (track := track_of(series, phase))), None)


def _first_in(metrics: Sequence[Metric], phase: Phase) -> Metric | None:
    for metric in metrics:
        if metric.phase is phase:
            return metric
    return None


def _figures(run: Run, phase: Phase) -> Sequence[Metric]:
    step = _derived_step_time(run) if phase is Phase.STEP else None
    return (*run.metrics, step) if step else run.metrics


def _derived_step_time(run: Run) -> Metric | None:
    """A step yields one acceptance length of tokens, so tok/s and that length give its time."""
    if len(run.metrics) < 2 or run.metric(Phase.STEP) or not (accepted := run.metric(Phase.ACCEPTANCE)):
        return None
    speed = run.metric(Phase.DECODE) or run.metric(Phase.OVERALL)
    is_length = accepted.unit != "%" and "rate" not in accepted.name and 1 <= accepted.value <= _LONGEST_DRAFT
    if not (is_length and speed and speed.higher_is_better and speed.value > 0):
        return None
    return Metric("derived_step_ms", 1000 * accepted.value / speed.value, "ms", False, Phase.STEP)


def speed_ratio(track: Track, before: float, after: float) -> float:
    """Above 1 if it got faster, whichever way the metric points."""
    return after / before if track.metric.higher_is_better else before / after


def loss_at(track: Track, split: int) -> float:
    """The share of speed lost from the runs before `split` to the rest."""
    return 1 - speed_ratio(track, median(track.values[:split]), median(track.values[split:]))
