"""Everything measured and weighed, before any verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from spark_updates.blame import priors
from spark_updates.blame.causes import Causes, find_causes
from spark_updates.blame.drops import Fit, FittedDrop, fit_track
from spark_updates.blame.gaps import Gaps
from spark_updates.blame.question import Question
from spark_updates.blame.series import group_series
from spark_updates.blame.tracks import judged_tracks
from spark_updates.blame.weighing import Weighed, Weighing, weigh
from spark_updates.model.component import Category
from spark_updates.model.evidence import Evidence
from spark_updates.model.machine import Fact
from spark_updates.model.runs import Phase, Run, Series
from spark_updates.model.timeline import Timeline

_MOST_WEIGHED = 8
_EARLIER_DROP = 0.75


@dataclass(frozen=True, slots=True)
class Inquiry:
    evidence: Evidence
    timeline: Timeline
    question: Question
    series: Sequence[Series]
    fits: Sequence[Fit]
    findings: Sequence[FittedDrop]  # most important first
    weighing: Weighing | None  # of the first finding
    remembered: Causes | None  # the one gap between --good and --bad, when no dated drop says better
    later_drops: Sequence[Weighing] = ()  # of the same track, and real

    @property
    def causes(self) -> Causes | None:
        return self.remembered or (self.weighing.finding.causes if self.weighing else None)

    @property
    def last_run_time(self) -> datetime | None:
        return max((run.time for run in self.evidence.runs if run.time), default=None)

    @property
    def may_be_spark(self) -> bool:
        """Not with another GPU, nor on an x86 processor."""
        if gpu := self.question.gpu:
            return gpu.name == "GB10"
        facts = self.evidence.facts
        risky = (change for change in self.timeline.changes if change.category is not Category.ROUTINE)
        architectures = {
            facts.get(Fact.ARCHITECTURE),
            *(change.packages[0].arch for change in risky if change.packages),
        }
        return "GB10" in facts.get(Fact.GPU, "GB10") and "amd64" not in architectures

    @property
    def ranked(self) -> list[Weighed]:
        if self.remembered is None:
            return self.weighing.ranked if self.weighing else []
        total = float(self.remembered.totals()[0])
        items = [Weighed(cause, 0, cause.weight * cause.shares[0] / total) for cause in self.remembered.recorded]
        return sorted(items, key=lambda item: item.score)[::-1]


def inquire(evidence: Evidence, timeline: Timeline, question: Question) -> Inquiry:
    series = group_series(evidence.runs)
    fits = [fit for one in series for fit in _fits(one, evidence, timeline)]
    findings = sorted(_one_per_event(fits), key=lambda finding: -_importance(finding, finding.drop.probability))
    weighings = [weigh(finding, fits) for finding in findings[:_MOST_WEIGHED]]
    weighing = max(weighings, key=lambda item: _standing(item, weighings), default=None)
    if weighing:
        findings.sort(key=lambda finding: finding is not weighing.finding)
    remembered = None
    if (question.good or question.bad) and not (weighing and _speaks_for_itself(weighing)):
        remembered = _remembered(evidence, timeline, question)
    later = _later_drops(weighing, weighings) if weighing else []
    return Inquiry(evidence, timeline, question, series, fits, findings, weighing, remembered, later)


def _fits(series: Series, evidence: Evidence, timeline: Timeline) -> list[Fit]:
    fits = []
    known: dict[tuple[Run, ...], Causes] = {}
    for track in judged_tracks(series) if len(series.runs) > 1 else ():
        runs = track.series.runs
        if len(runs) < 2:
            continue
        if runs not in known or track.metric.phase is Phase.NETWORK:
            network = track.metric.phase is Phase.NETWORK
            known[runs] = find_causes(runs, Gaps.between(runs), timeline, _in_container(runs, evidence), network)
        fits.append(fit_track(track, known[runs]))
    return fits


def _in_container(runs: Sequence[Run], evidence: Evidence) -> bool | None:
    """The runs' own word comes first. Sources that disagree settle nothing."""
    said = {True if "image" in run.software else run.in_container for run in runs} - {None}
    said = said or {setup.in_container for setup in evidence.setups} - {None}
    return said.pop() if len(said) == 1 else None


def _one_per_event(fits: Sequence[Fit]) -> list[FittedDrop]:
    """When several phases of a series slow together, its most telling one stands for them."""
    events: dict[tuple[str, Run], FittedDrop] = {}
    for fit in fits:
        for finding in fit.findings:
            key = fit.track.series.name, fit.track.series.runs[finding.drop.first_bad_run]
            kept = events.setdefault(key, finding)
            if kept.drop.probability < priors.POSSIBLE < finding.drop.probability:
                events[key] = finding
    return list(events.values())


def _importance(finding: FittedDrop, probability: float) -> float:
    """A lasting drop matters more than one that passed, and a one-run dip least."""
    drop = finding.drop
    lasting = 1.0 if not drop.recovered else 0.45 if finding.slow_runs > 1 else 0.3
    is_first_token = drop.track.metric.phase is Phase.PREFILL and not drop.track.metric.higher_is_better
    return float(probability**2 * min(drop.slowdown, 0.5) ** 0.5 * lasting * (0.6 if is_first_token else 1))


def _standing(weighing: Weighing, among: Sequence[Weighing]) -> float:
    """People ask about the latest drop, so an earlier one leads only if it is far deeper."""
    return _importance(weighing.finding, weighing.probability) * (_EARLIER_DROP if _later_drops(weighing, among) else 1)


def _later_drops(weighing: Weighing, among: Sequence[Weighing]) -> list[Weighing]:
    real = (other for other in among if other.probability >= priors.DROP_IS_REAL)
    return [other for other in real if _follows(other.finding, weighing.finding)]


def _follows(later: FittedDrop, earlier: FittedDrop) -> bool:
    """It is a step of its own, and lasted."""
    is_apart = later.drop.first_bad_run > earlier.drop.first_bad_run + 1 and not later.gradual
    return later.drop.track is earlier.drop.track and is_apart and later.slow_runs > 1 and not later.drop.recovered


def _speaks_for_itself(weighing: Weighing) -> bool:
    drop = weighing.finding.drop
    is_placed = bool(drop.last_good and drop.first_bad) or any(item.cause.observed for item in weighing.ranked[:1])
    return is_placed and weighing.probability >= priors.POSSIBLE


def _remembered(evidence: Evidence, timeline: Timeline, question: Question) -> Causes:
    memory = Run("memory", "memory", "", 0, ())
    runs = [replace(memory, time=question.good), replace(memory, time=question.bad or question.now)]
    return find_causes(runs, Gaps.between(runs), timeline, _in_container(evidence.runs, evidence), False)
