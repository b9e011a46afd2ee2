"""The next experiment: the first step of the sequence that is expected to settle the case in the fewest minutes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from spark_updates.blame import priors
from spark_updates.blame.hypotheses import Suspicion
from spark_updates.blame.likelihoods import cures
from spark_updates.blame.trials import named_by, reset_of, stated_trial
from spark_updates.model.blame import Posterior, Proposal
from spark_updates.model.component import Category
from spark_updates.model.experiment import Experiment, Origin, Reset
from spark_updates.model.hypothesis import Cause, Hypothesis
from spark_updates.model.record import Struct

_MOST_UNDOINGS = 5
_NEGLIGIBLE = 0.002

Alive = frozenset[Hypothesis]


class _Option(Struct, frozen=True):
    id: str
    minutes: int
    reset: Reset
    undoes: Hypothesis | None
    cures: Alive


def plan(posterior: Posterior, suspicion: Suspicion) -> Proposal | None:
    """None when it is settled, or nothing is left worth trying."""
    chances, cure = posterior.chances, posterior.cure
    # However unlikely, a state that a reboot clears stays in play until a reboot has failed.
    needs_control = posterior.reboot_may_cure and (cure is None or cure.reset.includes(Reset.REBOOT))
    alive = frozenset(
        item for item, chance in chances.items() if chance > _NEGLIGIBLE or (needs_control and _is_control(item))
    )
    options = list(_options(posterior, suspicion, alive))

    def mass(hypotheses: Alive) -> float:
        return sum(chances[item] for item in hypotheses)

    @cache
    def best(alive: Alive, put_back: int | None) -> tuple[float, _Option | None]:
        """`put_back` is None until something has cured it, and then the minutes it takes to make it slow again."""
        if put_back is not None and _is_settled(alive, chances):
            return 0, None
        costs = []
        for option in options:
            fast, slow = alive & option.cures, alive - option.cures
            chance = mass(fast) / mass(alive)
            is_control = option.id == Reset.REBOOT and chance and _is_confounded(_leading(slow, chances), alive)
            if (chance >= priors.WORTH_TRYING or is_control) if put_back is None else (fast and slow):
                after_fast = best(fast, _minutes_to_put_back(option.undoes))[0]
                after_slow = best(slow, None if put_back is None else 0)[0] if slow else 0
                minutes = option.minutes + priors.MINUTES_TO_COME_BACK + (put_back or 0)
                costs.append((minutes + chance * after_fast + (1 - chance) * after_slow, option))
        return min(costs, key=lambda cost: cost[0], default=(0, None))

    if cure and not cure.undone:  # it is well again, and nobody should make it slow to learn which state it was
        return None
    _, option = best(alive, None if cure is None else max(map(_minutes_to_put_back, cure.undone)))
    if cure is None and sum(chances[item] for item in alive if item.is_fleeting) > 1 - priors.DROP_IS_REAL:
        option = next((item for item in options if item.id == Reset.MEASURE), option)
    if option is None:
        return None
    target = option.undoes
    is_plain = target and target.category and named_by(target.category, suspicion) == [target]
    return Proposal(
        option.id,
        option.minutes,
        option.reset,
        target,
        if_fast=_leading(alive & option.cures, chances),
        if_slow=_leading(alive - option.cures, chances),
        alias=target.category if target and target.category and is_plain else option.id,
        begun_by=suspicion.logged_rollbacks.get(target) if target and not cure else None,
    )


def _options(posterior: Posterior, suspicion: Suspicion, alive: Alive) -> Iterator[_Option]:
    trials = posterior.trials
    # More runs are no repeat of the runs that there are.
    done = [trial for trial in trials if not (trial.is_in_runs and trial.experiment.id == Reset.MEASURE)]
    failed = [trial.reset for trial in done if not trial.fast]
    is_doubtful = any(item.cause is Cause.NOISE and posterior.chances[item] >= priors.WORTH_TRYING for item in alive)
    resets = [reset for reset in Reset if not any(other.includes(reset) for other in failed)]
    resets += [Reset.MEASURE] if is_doubtful and failed else []
    tried = {trial.experiment.id for trial in done}
    suspects = [item for item in posterior.chances if item in alive and item.id and item.id not in tried]
    targets = [item for item in suspects if item.category is not Category.ROUTINE]
    # Nobody undoes routine packages while anything else is worth trying.
    others = (item for item in alive if item in targets or priors.CLEARED_BY.get(item.cause) in resets)
    if all(posterior.chances[item] < priors.WORTH_TRYING for item in others) or posterior.cure:
        targets = suspects
    targets = targets[:_MOST_UNDOINGS]
    undone = [] if posterior.cure else [item for item, by in suspicion.logged_rollbacks.items() if by.active_at]
    for name, minutes, target in (
        *((reset.value, priors.MINUTES[reset], None) for reset in resets),
        *(
            (item.id, priors.MINUTES[Reset.MEASURE] if item in undone else _minutes_to_undo(item), item)
            for item in targets
        ),
    ):
        trial = stated_trial(Experiment(name, True, Origin.FLAG), suspicion, trials)
        if trial and name not in tried:
            cured = frozenset(item for item in alive if cures(item, trial) > 0.5)
            yield _Option(name, minutes, trial.reset, target, cured)


def _leading(alive: Alive, chances: Mapping[Hypothesis, float]) -> list[Hypothesis]:
    least = priors.WORTH_TRYING * sum(chances[item] for item in alive)
    return [item for item, chance in chances.items() if item in alive and chance >= least]


def _is_control(hypothesis: Hypothesis) -> bool:
    return hypothesis.cause is Cause.BOOT_STATE


def _is_settled(alive: Alive, chances: Mapping[Hypothesis, float]) -> bool:
    """All states are one answer, since the cure is the same."""
    answers: dict[Hypothesis | None, float] = defaultdict(float)
    for item in alive:
        answers[item if item.cause in (Cause.CHANGE, Cause.SETTINGS) else None] += chances[item]
    leader = max(answers, key=answers.__getitem__)
    is_clear = answers[leader] >= priors.SETTLED * sum(answers.values())
    return is_clear and not (leader and _is_confounded([leader], alive))


def _is_confounded(suspects: Iterable[Hypothesis], alive: Alive) -> bool:
    """Undoing one of them includes a reboot, which could be the cure."""
    return any(reset_of(item) is Reset.REBOOT for item in suspects) and any(map(_is_control, alive))


def _minutes_to_undo(hypothesis: Hypothesis) -> int:
    return hypothesis.change.component.minutes_to_undo if hypothesis.change else priors.MINUTES_FOR_SETTINGS


def _minutes_to_put_back(undone: Hypothesis | None) -> int:
    """Beyond the restart or reboot, which the next experiment has anyway."""
    return max(0, _minutes_to_undo(undone) - priors.MINUTES[reset_of(undone)]) if undone else 0
