"""Shares one drop's probability among its possible causes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from spark_updates.blame import priors
from spark_updates.blame.causes import Cause
from spark_updates.blame.drops import Fit, FittedDrop
from spark_updates.blame.reversals import Sequel, is_undone_next, sequels, unplaced_rollback
from spark_updates.model.component import Category
from spark_updates.model.runs import Phase

_NEVER_RECOVERS_UNAIDED = 0.004  # a guilty version that stays in place while the speed comes back
_OUTSIDE_ANOTHER_DROP = 0.1
_MOST_SIBLINGS = 3  # series on one machine are far from independent


@dataclass(slots=True)
class Weighed:
    cause: Cause
    gap: int
    score: float = 0.0
    cured_by: Sequel | None = None  # the recovery came with this
    survived: Sequel | None = None  # it was undone, and the speed stayed low
    told_cure: str | None = None  # the note on the first fast run, which tells of a rollback that no log shows
    told_in_vain: str | None = None  # such a note on a run that was still slow


@dataclass(slots=True)
class Weighing:
    finding: FittedDrop
    probability: float  # that the drop is real, with the other series counted
    ranked: list[Weighed] = field(default_factory=list)
    disproved: list[Weighed] = field(default_factory=list)
    unrecorded: float = 0.0
    backing: list[FittedDrop] = field(default_factory=list)
    steady: list[Fit] = field(default_factory=list)  # like series that span the drop and show none

    @property
    def failed_reboots(self) -> int:
        """Reboots after which it was still slow."""
        drop = self.finding.drop
        return int(self.finding.causes.running.rebooted[drop.first_bad_run :][: self.finding.slow_runs - 1].sum())

    @property
    def earlier_lapses(self) -> tuple[int, ...]:
        """Runs as slow as the drop's, without its leading suspect, if there are enough that it may be one more."""
        finding, lapses = self.finding, self.finding.slow_before
        if not self.ranked or finding.slow_runs > len(lapses):
            return ()
        # Slow with it, fast without it and slow with it again is the best evidence there is.
        arrivals = finding.causes.by_gap.get(lapses[0] - 1, ())
        return () if any(cause.category is self.ranked[0].cause.category for cause in arrivals) else lapses

    @property
    def unplugged_in_vain(self) -> bool:
        first = self.finding.drop.first_bad_run
        return any(run.after_unplug for run in self.finding.causes.runs[first : first + self.finding.slow_runs])

    def is_dated(self, item: Weighed) -> bool:
        return item.cause.observed or self.finding.causes.gaps.is_bounded(item.gap)


def weigh(finding: FittedDrop, fits: Sequence[Fit]) -> Weighing:
    result = Weighing(finding, finding.drop.probability)
    _consult_other_series(result, fits)
    causes = finding.causes
    totals, unrecorded = causes.totals(), causes.unrecorded()
    found: dict[Cause, Weighed] = {}
    for gap, chance in sorted(finding.chances.items(), key=lambda item: -item[1]):
        result.unrecorded += chance * float(unrecorded[gap] / totals[gap])
        for cause in causes.by_gap.get(gap, ()):
            found.setdefault(cause, Weighed(cause, gap)).score += (
                chance * cause.weight * cause.shares[gap] / totals[gap]
            )
    for item in found.values():
        item.score *= _later_runs_fit(item, finding) * _other_series_fit(item, result)
    result.unrecorded *= _state_fit(result) * _window_left(result)
    scale = result.probability / (result.unrecorded + sum(item.score for item in found.values()))
    result.unrecorded = float(result.unrecorded * scale)
    for item in found.values():
        item.score = float(item.score * scale)
        (result.ranked if item.score else result.disproved).append(item)
    # Of equals, the later is the one that is still installed.
    result.ranked.reverse()
    result.ranked.sort(key=lambda item: -round(item.score, 9))
    return result


def _later_runs_fit(item: Weighed, finding: FittedDrop) -> float:
    """How well the runs after the drop suit this cause."""
    recovered = finding.drop.recovered_run
    last_slow_gap = finding.drop.first_bad_run + finding.slow_runs - 1
    fit = 1.0
    for sequel in sequels(finding.causes, item.cause, item.gap, last_slow_gap):
        if recovered is not None and sequel.gap == last_slow_gap:
            item.cured_by = sequel
        elif sequel.undoes and finding.still_slow.get(sequel.gap + 1):
            item.survived = sequel
            # With no boot on record, the old version may simply not have been loaded yet.
            if sequel.is_certain:
                return 0.0
            item.cured_by = sequel if recovered is not None else None
            fit = priors.UNCONFIRMED_ROLLBACK_FAILS
    if not item.survived and (in_vain := _told_in_vain(item, finding)):
        item.told_in_vain, fit = in_vain, priors.UNCONFIRMED_ROLLBACK_FAILS
    if recovered is None:
        return fit
    item.cured_by = item.cured_by or unplaced_rollback(finding.causes, item.cause, last_slow_gap)
    if item.cured_by:
        return fit * (priors.ROLLBACK_CURES if item.cured_by.undoes else priors.NEXT_VERSION_CURES)
    told = finding.told_rollbacks.get(recovered)
    if told and told.may_be_of(item.cause.category) and not _logs_show_a_rollback(finding, last_slow_gap):
        item.told_cure = told.note
        return fit * priors.ROLLBACK_CURES
    return _NEVER_RECOVERS_UNAIDED


def _told_in_vain(item: Weighed, finding: FittedDrop) -> str | None:
    """A note that names nothing cannot speak against one suspect."""
    after_the_first = (told for run, told in finding.told_rollbacks.items() if finding.still_slow.get(run))
    return next((told.note for told in after_the_first if item.cause.category in told.named), None)


def _logs_show_a_rollback(finding: FittedDrop, gap: int) -> bool:
    return is_undone_next(finding.causes, finding.drop.first_bad_run - 1, gap)


def _state_fit(result: Weighing) -> float:
    """The same for a cause that no log shows. Some of those, such as a changed flag, outlast any reboot."""
    finding = result.finding
    survives = (1 - priors.BOOT_CURES_STATE) ** min(result.failed_reboots, 3)
    if result.unplugged_in_vain:
        survives = 1 - priors.UNPLUGGING_CURES_STATE
    recovered = finding.drop.recovered_run
    if recovered is None:
        return (1 + survives) / 2
    if finding.causes.runs[recovered].after_unplug:
        return priors.UNPLUGGING_CURES_STATE
    with_boot = finding.causes.running.rebooted[recovered - 1]
    return survives * (priors.BOOT_CURES_STATE if with_boot else priors.STATE_PASSES_BY_ITSELF)


def _consult_other_series(result: Weighing, fits: Sequence[Fit]) -> None:
    drop = result.finding.drop
    start, end = drop.last_good, drop.first_bad
    if start is None or end is None:
        return
    for fit in fits:
        runs = fit.track.series.runs
        if fit.track.series.name == drop.track.series.name or not fit.track.series.dated:
            continue
        overlapping = [
            other
            for other in fit.findings
            if other.drop.last_good
            and other.drop.first_bad
            and other.drop.last_good < end
            and start < other.drop.first_bad
        ]
        if overlapping:
            result.backing += [other for other in overlapping if other.drop.probability >= priors.POSSIBLE]
        elif _same_work(fit, result.finding) and runs[0].time and runs[-1].time:
            # Tests of one sitting are minutes apart, so the ends are given a little room.
            room = (end - start) / 20
            during = [run for run in runs if run.time and end - room <= run.time <= _slow_until(result.finding) + room]
            if runs[0].time <= start + room and during:
                result.steady.append(fit)
    odds = result.probability / max(1e-6, 1 - result.probability)
    odds *= 2.0 ** min(len(result.backing), _MOST_SIBLINGS) * 0.5 ** min(len(result.steady), _MOST_SIBLINGS)
    result.probability = odds / (1 + odds)
    if result.backing:
        result.steady = result.steady if len(result.steady) > len(result.backing) else []


def _slow_until(finding: FittedDrop) -> datetime:
    last_slow = finding.causes.runs[finding.drop.first_bad_run + finding.slow_runs - 1]
    assert last_slow.time is not None
    return last_slow.time


def _same_work(fit: Fit, finding: FittedDrop) -> bool:
    phases = {fit.track.metric.phase, finding.drop.track.metric.phase}
    return len(phases) == 1 or phases <= {Phase.OVERALL, Phase.DECODE, Phase.STEP}


def _other_series_fit(item: Weighed, result: Weighing) -> float:
    if item.cause.category in (None, Category.ENGINE):
        # An engine explains another series' drop only if that series shows it changing too.
        unexplained = any(not _has_observed(other, item.cause.category) for other in result.backing)
        return priors.SPARES_ANOTHER_WORKLOAD if unexplained else 1.0
    fit = priors.SPARES_ANOTHER_WORKLOAD if result.steady else 1.0
    if not item.cause.observed and any(not _could_explain(other, item.cause) for other in result.backing):
        fit *= _OUTSIDE_ANOTHER_DROP
    return fit


def _has_observed(finding: FittedDrop, category: Category | None) -> bool:
    causes = (cause for gap in finding.chances for cause in finding.causes.by_gap.get(gap, ()))
    return any(cause.observed and cause.category is category for cause in causes)


def _could_explain(finding: FittedDrop, cause: Cause) -> bool:
    likely_gaps = (gap for gap, chance in finding.chances.items() if chance > 0.1)
    return any(other.change is cause.change for gap in likely_gaps for other in finding.causes.by_gap.get(gap, ()))


def _window_left(result: Weighing) -> float:
    """An unrecorded cause must also fall within every other drop's window."""
    drops = [finding.drop for finding in (result.finding, *result.backing)]
    spans = [(drop.last_good, drop.first_bad) for drop in drops if drop.last_good and drop.first_bad]
    if len(spans) < 2 or spans[0][0] == spans[0][1]:
        return 1.0
    shared = min(end for _, end in spans) - max(start for start, _ in spans)
    return max(_OUTSIDE_ANOTHER_DROP, shared / (spans[0][1] - spans[0][0]))
