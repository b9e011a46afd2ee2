"""Verdicts for a drop that lasts, measured or remembered."""

from collections.abc import Iterator
from datetime import timedelta

from spark_updates.blame import priors, steps
from spark_updates.blame.causes import CLIENT
from spark_updates.blame.inquiry import Inquiry
from spark_updates.blame.notes import told_own_change
from spark_updates.blame.running import fell_back_to_cpu
from spark_updates.blame.weighing import Weighed, Weighing
from spark_updates.model.blame import Blame, Confidence, Step, Verdict
from spark_updates.model.component import Category
from spark_updates.model.runs import Phase
from spark_updates.model.wording import counted, figure, listed, percent

_LONGEST_QUIET = timedelta(days=priors.DAYS_REMEMBERED)  # after that, a named log may simply be an old one
_PARTS: dict[Phase | None, str] = {Phase.PREFILL: " at prefill", Phase.NETWORK: " on the network"}


def remembered(inquiry: Inquiry) -> Blame | None:
    if inquiry.remembered is None:
        return None
    question = inquiry.question
    bad = question.bad or question.now
    window = question.between(question.good, bad) if question.good else f"before {question.day(bad)}"
    caveat = "This rests on remembered dates, so it is a lead and not a finding."
    first = () if inquiry.weighing else (steps.measuring(inquiry),)
    cures = (*first, *steps.cheap_cures(inquiry))
    leader = next(iter(inquiry.ranked), None)
    if leader and leader.cause.change and _update_share(inquiry) >= priors.POSSIBLE and leader.cause.is_risky_change:
        summary = f"If it slowed {window}, possibly because of {leader.cause.change.title}."
        return Blame(Verdict.UPDATE, Confidence.POSSIBLE, summary, (caveat,), (*cures, *steps.rollbacks(inquiry)))
    if not inquiry.timeline.updates:
        summary = f"Can't tell what changed {window}: there is no package history."
        return Blame(Verdict.INCONCLUSIVE, Confidence.POSSIBLE, summary, next_steps=(steps.ADD_PACKAGE_LOG, *cures))
    summary = f"No update that took effect {window} is a good explanation."
    return Blame(Verdict.INCONCLUSIVE, Confidence.POSSIBLE, summary, (caveat,), cures)


def lasting(inquiry: Inquiry) -> Blame | None:
    weighing = inquiry.weighing
    if weighing is None or weighing.probability < priors.WORTH_MENTIONING:
        return None
    finding, drop = weighing.finding, weighing.finding.drop
    if drop.recovered:
        return None
    slower = f"{percent(drop.slowdown)} slower{_PARTS.get(drop.track.metric.phase, '')} {_since(inquiry)}".rstrip()
    story = tuple(_caveats(weighing))
    leader = next(iter(weighing.ranked), None)
    first = (steps.MEASURE_AGAIN,) if finding.slow_runs == 1 else ()
    is_slight = finding.slow_runs == 1 and drop.slowdown < priors.SINGLE_RUN_SLOWDOWN and not weighing.backing
    if leader and leader.cause.change is None and leader.score > weighing.probability / 3:
        summary = f"{slower}, and the settings differ: {leader.cause.difference}."
        again = Step("Put the earlier settings back and measure again.")
        return Blame(Verdict.SETTINGS, _confidence(weighing, leader), summary, story, (again,))
    if (
        leader
        and leader.cause.change
        and leader.cause.change.category is Category.ENGINE
        and weighing.probability >= priors.DROP_IS_REAL
    ):
        # Trying the old engine costs minutes, not an evening, so a slight drop is enough to suggest it.
        confidence = Confidence.POSSIBLE if is_slight else _confidence(weighing, leader)
        summary = f"{slower}, {confidence.adverb} because of the {leader.cause.change.title}."
        return Blame(Verdict.ENGINE, confidence, summary, story, (*first, *steps.rollbacks(inquiry)))
    if is_slight or weighing.probability < priors.DROP_IS_REAL:
        summary = f"Maybe {slower}, but that is too close to the noise to blame anything."
        again = Step("Run the same benchmark two or three more times. If they are as slow, the drop is real.")
        return Blame(Verdict.INCONCLUSIVE, Confidence.POSSIBLE, summary, story, (again,))
    cures = (*first, *steps.cheap_cures(inquiry))
    if leader and leader.cause.change and _is_placed(weighing, leader) and _update_share(inquiry) >= priors.POSSIBLE:
        confidence = _confidence(weighing, leader)
        summary = f"{slower}, {confidence.adverb} because of {leader.cause.change.title}."
        return Blame(Verdict.UPDATE, confidence, summary, story, (*cures, *steps.rollbacks(inquiry)))
    return _unexplained(inquiry, weighing, slower, story, cures)


def _unexplained(
    inquiry: Inquiry, weighing: Weighing, slower: str, story: tuple[str, ...], cures: tuple[Step, ...]
) -> Blame:
    drop, timeline = weighing.finding.drop, inquiry.timeline
    asks: list[Step] = []
    if not timeline.updates:
        why, asks = "with no package history to compare it with", [steps.ADD_PACKAGE_LOG]
    elif drop.last_good is None or drop.first_bad is None:
        why, asks = "but the runs carry no dates, so no update can be tied to it", [steps.ADD_DATES]
    elif weighing.finding.gradual:
        why = "but gradually, which is not how an update shows"
    elif drop.first_bad < timeline.updates[0].start:
        why, asks = "before the package history begins", [steps.ADD_PACKAGE_LOG]
    elif inquiry.evidence.machine is None and drop.last_good - timeline.updates[-1].end > _LONGEST_QUIET:
        why = f"but the package history ends on {inquiry.question.day(timeline.updates[-1].end)}"
        asks = [steps.ADD_PACKAGE_LOG]
    else:
        why = "and no update is a good explanation"
    if inquiry.may_be_spark and not any(reading.sm_clock_mhz for reading in inquiry.evidence.gpu_readings):
        asks.append(steps.SAMPLE_THE_CLOCK)
    return Blame(Verdict.INCONCLUSIVE, Confidence.POSSIBLE, f"{slower}, {why}.", story, (*asks, *cures))


def _caveats(weighing: Weighing) -> Iterator[str]:
    finding = weighing.finding
    track = finding.drop.track
    if note := told_own_change(finding.causes.runs, finding.drop.first_bad_run):
        yield f'The first slow run is marked "{note}". Rule that out first.'
    if fell_back_to_cpu(*finding.causes.runs[finding.drop.first_bad_run - 1 :][:2]):
        yield "The engine now runs on the CPU. If you did not choose that, CUDA no longer starts: run `nvidia-smi`."
    if finding.fast_since:
        yield f"{counted(finding.fast_since, 'run')} since then reached the old speed, so it may come and go."
    if finding.gradual:
        yield f"In all it went from {figure(track.values[0])} to {figure(track.values[-1])} {track.metric.unit}."
    if lapses := weighing.earlier_lapses:
        yield f"It was as slow in {counted(len(lapses), 'earlier run')} and came back, so it may again."
    if finding.eased_to:
        yield f"It has since eased to {figure(finding.eased_to)} {track.metric.unit}, but not to normal."
    if names := dict.fromkeys(other.drop.track.series.name for other in weighing.backing):
        yield f"The same drop shows in {listed(names, most=2)}."
    if names := dict.fromkeys(fit.track.series.name for fit in weighing.steady):
        yield f"{listed(names, most=2)} did not slow, which speaks against a cause in the machine itself."


def _is_placed(weighing: Weighing, leader: Weighed) -> bool:
    return weighing.is_dated(leader) and leader.cause.is_risky_change and not weighing.finding.gradual


def _update_share(inquiry: Inquiry) -> float:
    """Given that the drop is real."""
    total = sum(item.score for item in inquiry.ranked if item.cause.is_risky_change)
    return total / inquiry.weighing.probability if inquiry.weighing and not inquiry.remembered else total


def _confidence(weighing: Weighing, leader: Weighed) -> Confidence:
    finding = weighing.finding
    # Clients seldom record the server's version, and the two are often updated together.
    is_client = leader.cause.change is not None and leader.cause.change.name == CLIENT
    has_doubts = weighing.steady or finding.eased_to or finding.gradual or weighing.earlier_lapses or is_client
    is_contradicted = leader.survived or leader.told_in_vain or finding.fast_since
    has_rival = leader.cause.change and told_own_change(finding.causes.runs, finding.drop.first_bad_run)
    is_strong = leader.score >= priors.LIKELY and leader.cause.belongs_to(leader.gap)
    return Confidence.LIKELY if is_strong and not (has_doubts or is_contradicted or has_rival) else Confidence.POSSIBLE


def _since(inquiry: Inquiry) -> str:
    assert inquiry.weighing is not None
    drop = inquiry.weighing.finding.drop
    return f"since {inquiry.question.day(drop.first_bad)}" if drop.first_bad else ""
