"""The only place that gives a verdict and a confidence."""

from collections import defaultdict
from collections.abc import Iterator

from spark_updates.blame import priors
from spark_updates.blame.trials import reset_of
from spark_updates.model.blame import Calm, Check, Confidence, Decision, Doubt, Posterior, Verdict
from spark_updates.model.component import Category
from spark_updates.model.experiment import Reset
from spark_updates.model.hypothesis import Cause, Hypothesis, Restraint, Sign

_CALM_VERDICTS = {
    Calm.COMPARISON: Verdict.SETTINGS,
    Calm.FEWER_DRAFTS: Verdict.SETTINGS,
    Calm.LIGHTER_LOAD: Verdict.SETTINGS,
    Calm.UNLIKE_RUNS: Verdict.SETTINGS,
    Calm.STEADY: Verdict.NO_DROP,
    Calm.AS_REMEMBERED: Verdict.NO_DROP,
    Calm.AT_CEILING: Verdict.HARDWARE_LIMIT,
}
_CAUSE_VERDICTS = {
    Cause.CHANGE: Verdict.UPDATE,
    Cause.HALF_LOADED: Verdict.UPDATE,
    Cause.SETTINGS: Verdict.SETTINGS,
    Cause.UNSEEN: Verdict.INCONCLUSIVE,
}
_CATEGORY_VERDICTS: dict[Category | None, Verdict] = {
    Category.ENGINE: Verdict.ENGINE,
    Category.ROUTINE: Verdict.INCONCLUSIVE,
}


def decide(evidence: Posterior | Check) -> Decision:
    if isinstance(evidence, Check):
        verdict = _CALM_VERDICTS.get(evidence.found, Verdict.INCONCLUSIVE)
        return Decision(verdict, Confidence.LIKELY if evidence.is_clear else Confidence.POSSIBLE)
    posterior, is_over = evidence, evidence.cure is not None
    # While it is still slow, the question is what it is if it lasts.
    chances = {item: chance for item, chance in posterior.chances.items() if is_over or not item.is_fleeting}
    lasts = sum(chances.values())
    shares: dict[Verdict, float] = defaultdict(float)
    for hypothesis, chance in chances.items():
        shares[_verdict_for(hypothesis, posterior)] += chance
    verdict, share = max(shares.items(), key=lambda item: item[1])
    leader = next(item for item in chances if _verdict_for(item, posterior) is verdict)
    doubts = frozenset(_doubts(posterior, leader, verdict))
    if lasts < (priors.DROP_IS_REAL_IF_CHEAP if _is_cheap(leader) else priors.DROP_IS_REAL):
        return Decision(Verdict.INCONCLUSIVE, Confidence.POSSIBLE, doubts=doubts | {Doubt.MAY_BE_NOISE})
    # Nothing but a cure or a reading shows a state, and nothing but a date or a cure ties an update to a drop.
    is_shown = is_over or (posterior.symptom.held_back if verdict is Verdict.STATE else Doubt.UNDATED not in doubts)
    if share / lasts < priors.POSSIBLE or not is_shown or verdict is Verdict.INCONCLUSIVE:
        return Decision(Verdict.INCONCLUSIVE, Confidence.POSSIBLE, doubts=doubts)
    is_sure = (share if verdict is Verdict.STATE else chances[leader]) >= priors.LIKELY and not doubts
    return Decision(verdict, Confidence.LIKELY if is_sure else Confidence.POSSIBLE, leader, doubts)


def _verdict_for(hypothesis: Hypothesis, posterior: Posterior) -> Verdict:
    is_cured = any(trial.fast and hypothesis in trial.undone for trial in posterior.trials)
    if hypothesis.cause is Cause.CHANGE and not (is_cured and hypothesis.category is Category.ROUTINE):
        return _CATEGORY_VERDICTS.get(hypothesis.category, Verdict.UPDATE)
    return _CAUSE_VERDICTS.get(hypothesis.cause, Verdict.STATE)


def _is_cheap(hypothesis: Hypothesis) -> bool:
    change = hypothesis.change
    return change.component.minutes_to_undo <= priors.CHEAP_MINUTES if change else hypothesis.cause is Cause.SETTINGS


def _doubts(posterior: Posterior, leader: Hypothesis, verdict: Verdict) -> Iterator[Doubt]:
    symptom, cure = posterior.symptom, posterior.cure
    is_undone = cure is not None and leader in cure.undone
    held_back, drop = symptom.held_back, symptom.drop
    if held_back and verdict is Verdict.STATE:
        is_alone = held_back.samples == 1 and not drop and held_back.by is not Restraint.STUCK
        yield from [Doubt.ONE_RUN] if is_alone or held_back.by is Restraint.WAS_STUCK else []
        return
    if drop and len(drop.slow_runs) == 1 and not posterior.was_slow_after(Reset.MEASURE):
        yield Doubt.ONE_RUN
    if (
        leader not in posterior.dated
        and verdict is not Verdict.STATE
        and not (is_undone and cure and not cure.is_in_runs)
    ):
        yield Doubt.UNDATED
    if cure is None:
        if symptom.sign in (Sign.MEMORY, Sign.TOLD):
            yield Doubt.MEMORY
        if (symptom.fault or symptom.failed_runs) and leader.cause is not Cause.HALF_LOADED:
            yield Doubt.INDIRECT
    elif is_undone:
        if reset_of(leader) is Reset.REBOOT and not posterior.was_slow_after(Reset.REBOOT):
            yield Doubt.REBOOT_MAY_BE_THE_CURE
    elif cure.reset is Reset.MEASURE or leader in cure.superseded or (drop and drop.pattern):
        yield Doubt.INDIRECT
