"""Which of the measured drops is the one asked about, and what the other series say of it."""

from collections.abc import Sequence

from spark_updates.blame import priors
from spark_updates.blame.courses import Course
from spark_updates.blame.history import History
from spark_updates.model.drops import Drop
from spark_updates.model.hypothesis import Sign, Symptom
from spark_updates.model.record import replace
from spark_updates.model.runs import Phase, Run
from spark_updates.series.priors import SINGLE_RUN_SLOWDOWN
from spark_updates.timeline.reversals import brings_back

_MOST_WEIGHED = 8
_PER_TOKEN = {Phase.OVERALL, Phase.DECODE, Phase.STEP}


def measured_drops(courses: Sequence[Course]) -> list[Drop]:
    """The most important first. When several phases of a series slow together, its most telling one stands for them."""
    events: dict[tuple[str, Run], Drop] = {}
    for drop in (drop for course in courses for drop in _drops_of(course)):
        series = drop.track.series
        kept = events.setdefault((series.name, series.runs[drop.first_bad_run]), drop)
        if kept.probability < priors.POSSIBLE < drop.probability:
            events[series.name, series.runs[drop.first_bad_run]] = drop
    return sorted(events.values(), key=lambda drop: -importance(drop, drop.probability))


def leading_drop(drops: Sequence[Drop], courses: Sequence[Course]) -> Symptom | None:
    def standing(drop: Drop) -> float:
        later = (other for other in lasting_drops_beside(drop, drops) if other.first_bad_run > drop.first_bad_run + 1)
        is_earlier = any(len(other.slow_runs) > 1 for other in later)
        return importance(drop, symptoms[drop].probability) * (priors.EARLIER_DROP if is_earlier else 1)

    symptoms = {drop: as_symptom(drop, courses) for drop in drops[:_MOST_WEIGHED]}
    if not symptoms:
        return None
    drop = max(symptoms, key=standing)
    event = [other for other in symptoms[drop].backing if other.track.metric.name == drop.track.metric.name]
    if len(event) > priors.MOST_OTHER_SERIES:  # of many that fell together, a typical one and not the worst
        return as_symptom(sorted([drop, *event], key=lambda other: other.slowdown)[(len(event) + 1) // 2], courses)
    if first := _relapse_of(drop, course_of(drop, courses)):
        return replace(as_symptom(first, courses), relapse=drop, probability=1.0)
    return symptoms[drop]


def lasting_drops_beside(drop: Drop, among: Sequence[Drop]) -> list[Drop]:
    others = (other for other in among if other.track is drop.track and other is not drop)
    return [item for item in others if item.probability >= priors.DROP_IS_REAL and not (item.gradual or item.recovered)]


def course_of(drop: Drop, courses: Sequence[Course]) -> Course:
    return next(course for course in courses if course.track is drop.track)


def as_symptom(drop: Drop, courses: Sequence[Course]) -> Symptom:
    backing, steady = _other_series(drop, courses)
    votes = min(len(backing), priors.MOST_OTHER_SERIES) - min(len(steady), priors.MOST_OTHER_SERIES)
    odds = drop.probability / max(1e-6, 1 - drop.probability) * priors.ODDS_PER_OTHER_SERIES**votes
    probability = odds / (1 + odds)
    if is_labelled(drop, course_of(drop, courses).history):
        probability = max(probability, priors.LABELLED_DROP_IS_REAL)
    elif len(drop.slow_runs) == 1 and drop.slowdown < SINGLE_RUN_SLOWDOWN and not backing:
        probability *= priors.SLIGHT_RUN_IS_REAL
    against = [course.track.series for course in steady] if len(steady) > len(backing) else []
    return Symptom(Sign.DROP, drop.last_good, drop.first_bad, probability, drop, backing=backing, steady=against)


def is_labelled(drop: Drop, history: History) -> bool:
    """Undated runs, with another version or setting written beside the slower ones."""
    differs = any(item.observed for item in history.by_gap.get(drop.first_bad_run - 1, ()))
    return differs and not drop.track.series.dated and drop.slowdown >= priors.LABELLED_DROP_SIZE


def _drops_of(course: Course) -> Sequence[Drop]:
    faint = course.fit.faint
    return [faint] if faint and is_labelled(faint, course.history) else course.fit.drops


def importance(drop: Drop, probability: float) -> float:
    passed = priors.PASSED_DROP if len(drop.slow_runs) > 1 else priors.PASSED_RUN
    metric = drop.track.metric
    phase = priors.FIRST_TOKEN_DROP if metric.phase is Phase.PREFILL and not metric.higher_is_better else 1
    return float(probability**2 * min(drop.slowdown, 0.5) ** 0.5 * phase * (passed if drop.recovered else 1))


def _relapse_of(drop: Drop, course: Course) -> Drop | None:
    """Going back to the suspect version once more confirms the earlier drop; it is no new case."""
    earlier = [other for other in course.fit.drops if other.first_bad_run < drop.first_bad_run]
    if not earlier or (earlier[-1].recovered_run or 0) - 1 not in course.cures:
        return None
    first, again = (
        [item.change for item in course.history.by_gap.get(one.first_bad_run - 1, ()) if not item.is_routine]
        for one in (earlier[-1], drop)
    )
    return earlier[-1] if any(old and new and brings_back(old, new) for old in first for new in again) else None


def _other_series(drop: Drop, courses: Sequence[Course]) -> tuple[list[Drop], list[Course]]:
    """Their drops at the same time, and the like ones that span this drop and show none."""
    start, end = drop.last_good, drop.first_bad
    until = drop.track.series.runs[drop.slow_runs[-1]].time
    backing: list[Drop] = []
    steady: list[Course] = []
    for course in courses:
        series = course.track.series
        if not (start and end and until and series.dated) or series.name == drop.track.series.name:
            continue
        windows = ((other, other.last_good, other.first_bad) for other in course.fit.drops)
        overlapping = [other for other, since, by in windows if since and by and since < end and start < by]
        backing += [other for other in overlapping if other.probability >= priors.POSSIBLE]
        phases = {course.track.metric.phase, drop.track.metric.phase}
        if not overlapping and (len(phases) == 1 or phases <= _PER_TOKEN):
            room = (end - start) / 20  # the tests of one sitting are minutes apart
            times = [run.time for run in series.runs if run.time]
            if times[0] <= start + room and any(end - room <= time <= until + room for time in times):
                steady.append(course)
    return backing, steady
