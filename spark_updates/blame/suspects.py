"""The ranked suspects and the cleared changes, each with its reasons."""

from collections.abc import Iterator
from datetime import timedelta

from spark_updates.blame import priors
from spark_updates.blame.history import History
from spark_updates.blame.hypotheses import Suspicion
from spark_updates.blame.symptom import Study
from spark_updates.model.blame import Posterior, Suspect
from spark_updates.model.component import Category, Scope
from spark_updates.model.hypothesis import Cause, Hypothesis
from spark_updates.model.notice import Reason, Why
from spark_updates.model.timeline import Activation, Change

_MOST_SUSPECTS = 20
_NEVER_RAN = {
    Activation.FAILED: Why.FAILED_TO_INSTALL,
    Activation.REPLACED: Why.REPLACED,
    Activation.WAITING: Why.NEVER_RAN,
}


def list_suspects(
    posterior: Posterior, suspicion: Suspicion, study: Study, asked: Hypothesis | None
) -> tuple[list[Suspect], list[Suspect]]:
    suspects: dict[Change, Suspect] = {}
    cleared: dict[Change, Suspect] = {}
    for hypothesis, chance in posterior.chances.items():
        change, outcomes = (
            hypothesis.change,
            tuple({r.why: r for r in reversed(posterior.reasons[hypothesis])}.values()),
        )
        if change is None or change in suspects or change in cleared:
            continue
        is_worth_naming = hypothesis not in suspicion.late or chance > priors.RESTART_PUT_OFF
        if chance < priors.POSSIBLE and (against := [r for r in outcomes if r.why is Why.SLOW_WITHOUT_IT]):
            cleared[change] = Suspect(change, (against[-1],))
        elif hypothesis is asked or (len(suspects) < _MOST_SUSPECTS and is_worth_naming):
            suspects[change] = Suspect(change, (*outcomes, *_timing(hypothesis, change, suspicion)), chance)
    experiments = {*suspicion.logged_rollbacks.values(), *(trial.by for trial in posterior.trials if trial.undone)}
    for change in _nearby(suspicion.history, suspicion.gap, study):
        if (
            change not in suspects
            and change not in experiments
            and (why := _clearing(change, suspicion.history, suspicion.gap))
        ):
            cleared.setdefault(change, Suspect(change, (why,)))
    return list(suspects.values()), list(cleared.values())


def _timing(hypothesis: Hypothesis, change: Change, suspicion: Suspicion) -> Iterator[Reason]:
    history = suspicion.history
    start = history.gaps.start(hypothesis.gap)
    if hypothesis.cause is Cause.HALF_LOADED:
        why = Why.HALF_LOADED
    elif hypothesis in suspicion.of_other_drops:
        why = Why.BEFORE_ANOTHER_DROP
    elif hypothesis.observed or change.installed_at is None:
        why = Why.TOLD if hypothesis.words or not change.old_version else Why.SEEN_CHANGING
    elif hypothesis in suspicion.late:
        why = Why.MAY_HAVE_RESTARTED_THEN
    elif start is None or not history.gaps.is_bounded(hypothesis.gap):
        why = Why.INSTALLED_SOMETIME
    elif not change.category.needs_boot and change.active_at and change.active_at > change.installed_at:
        why = Why.STARTED_THEN
    elif change.activation in (Activation.AT_BOOT, Activation.WAITING):
        why = Why.BOOTED_THEN if change.active_at else Why.NOT_BOOTED_SINCE
    else:
        why = Why.MAY_HAVE_BOOTED_THEN if (change.active_at or change.installed_at) < start else Why.INSTALLED_THEN
    yield Reason(why, drop=suspicion.of_other_drops.get(hypothesis))
    if change.component.scope is Scope.HOST_LIBRARY and history.in_container is None:
        yield Reason(Why.UNLESS_IN_CONTAINER)


def _nearby(history: History, gap: int, study: Study) -> list[Change]:
    """What the timing seems to accuse comes first, since that is what a user would roll back."""
    risky = (change for change in history.machine.timeline.changes if change.category is not Category.ROUTINE)
    times = {change: change.installed_at for change in risky if change.installed_at}
    gaps, last = history.gaps, history.gaps.end(len(history.gaps) - 1)
    first = gaps.start(0) or last or max(times.values(), default=study.question.now)
    first -= timedelta(days=priors.DAYS_REMEMBERED)
    start, end = gaps.start(gap), gaps.end(gap)
    near = {change: time for change, time in times.items() if first <= time <= (last or time)}
    distances = {c: max(timedelta(), (start or time) - time, time - (end or time)) for c, time in near.items()}
    return sorted(near, key=lambda change: distances[change].days)


def _clearing(change: Change, history: History, gap: int) -> Reason | None:
    if not history.can_reach(change):
        return Reason(Why.IN_CONTAINER)
    if change.activation in _NEVER_RAN:
        return Reason(_NEVER_RAN[change.activation])
    start, end = history.gaps.start(gap), history.gaps.end(gap)
    began, running_since = change.active_at or change.installed_at, change.active_at or change.active_by
    if end and began and began >= end:
        return Reason(Why.AFTER_THE_DROP)
    if start and running_since and running_since < start:
        fast_runs = sum(run.time > running_since for run in history.runs[: gap + 1] if run.time)
        return Reason(Why.BEFORE_THE_DROP, fast_runs)
    if history.running.rules_out(change, gap):
        return Reason(Why.SAME_VERSION, version=history.running.versions[change.category][gap])
    return None
