"""Why a steady series may not mean that all is well."""

from datetime import timedelta
from statistics import median

from spark_updates.blame import priors
from spark_updates.blame.drops import Fit
from spark_updates.blame.inquiry import Inquiry
from spark_updates.blame.tracks import loss_at, speed_ratio, track_of
from spark_updates.model.blame import Step, Track
from spark_updates.model.component import Category
from spark_updates.model.timeline import Activation
from spark_updates.model.wording import percent

_ONE_SITTING = timedelta(hours=6)
_NEWEST_SERIES = 6


def find_blind_spot(inquiry: Inquiry, fit: Fit) -> tuple[str, Step] | None:
    """A sentence, and the step that would settle it."""
    return _reversed(fit) or _slower_since(inquiry, fit) or _unmeasured(inquiry)


def undated_gain(track: Track) -> float | None:
    """One so large that it may be a drop, read backwards."""
    gained = 0 if track.series.dated else -loss_at(track, len(track.values) // 2)
    return gained if gained > priors.PLAIN_TO_SEE else None


def _reversed(fit: Fit) -> tuple[str, Step] | None:
    if not (gained := undated_gain(fit.track)):
        return None
    label = Step("If the faster runs are the earlier ones, put them first, or label them `before` and `after`.")
    return f"But they have no dates, and the last are {percent(gained)} faster than the first.", label


def _slower_since(inquiry: Inquiry, fit: Fit) -> tuple[str, Step] | None:
    """Another workload took this one's place."""
    track, end = fit.track, fit.track.series.runs[-1].time
    for series in inquiry.series[-_NEWEST_SERIES:] if track.series.dated else ():
        other, start = track_of(series, track.metric.phase) if track.metric.phase else None, series.runs[0].time
        if other and other.metric.name == track.metric.name and start and end and start - end > _ONE_SITTING:
            loss = 1 - speed_ratio(track, track.levels[-1], median(other.values))
            if loss > priors.PLAIN_TO_SEE:
                again = Step(f"To tell whether the machine changed, run {track.series.name} again.")
                return f"Newer runs are {percent(loss)} slower, but of another model or workload.", again
    return None


def _unmeasured(inquiry: Inquiry) -> tuple[str, Step] | None:
    last = inquiry.last_run_time
    if last is None or not all(series.dated for series in inquiry.series):
        return None
    since = [
        change
        for change in inquiry.timeline.changes
        if change.category in (Category.DRIVER, Category.KERNEL)
        and change.activation in (Activation.AT_BOOT, Activation.UNKNOWN)
        and (change.active_at or change.installed_at or last) > last
    ]
    if not since:
        return None
    return f"But nothing was measured since {since[-1].title}.", Step("Run the same benchmark again now.")
