"""What each experiment did to each hypothesis, whether the user states it or the logs and notes show it."""

from collections.abc import Iterator, Sequence
from math import log

from spark_updates.blame import priors
from spark_updates.blame.history import Arrival, History, change_weight
from spark_updates.blame.hypotheses import Suspicion
from spark_updates.model.component import Category, TakesEffect
from spark_updates.model.drops import Drop
from spark_updates.model.experiment import SETTINGS, Act, Deed, Experiment, Origin, Reset
from spark_updates.model.hypothesis import Cause, Hypothesis, Symptom, Trial
from spark_updates.model.record import replace
from spark_updates.model.settings import settings_moved
from spark_updates.model.timeline import Activation
from spark_updates.series.tracks import speed_ratio
from spark_updates.timeline.reversals import Sequel, is_same_thing, sequel
from spark_updates.timeline.run_changes import told_change

_OUTWEIGHS = 10  # a category names its leading suspect when the others together have less than a tenth of its odds


def reset_of(hypothesis: Hypothesis) -> Reset:
    """The one that undoing it includes."""
    needs_boot = hypothesis.change is None or hypothesis.change.component.takes_effect is TakesEffect.AT_BOOT
    return Reset.REBOOT if hypothesis.cause is Cause.CHANGE and needs_boot else Reset.RESTART


def named_by(name: str, suspicion: Suspicion) -> list[Hypothesis]:
    """The suspects that an id or a category may mean, likeliest first."""
    odds = suspicion.odds
    found = sorted((item for item in odds if item.id and name in (item.id, item.category)), key=odds.__getitem__)[::-1]
    is_plain = found and (name == found[0].id or odds[found[0]] > _OUTWEIGHS * sum(odds[item] for item in found[1:]))
    return found[:1] if is_plain else found


def stated_trial(experiment: Experiment, suspicion: Suspicion, earlier: Sequence[Trial]) -> Trial | None:
    """None if its id means no suspect, or several."""
    if experiment.id in tuple(Reset):
        reset = Reset(experiment.id)
        # A reboot loads whatever a rollback left waiting for one.
        waiting = (item for trial in earlier for item, chance in trial.undone.items() if chance < 1 and trial.by)
        return Trial(experiment, reset, dict.fromkeys(waiting, 1.0) if reset.includes(Reset.REBOOT) else {})
    found = named_by(experiment.id, suspicion) or _admit(experiment.id, suspicion)
    if len(found) != 1:
        return None
    undone = dict.fromkeys(_taken_along(found[0], suspicion), 1.0)
    return Trial(replace(experiment, id=found[0].id), reset_of(found[0]), undone)


def trials_in_runs(symptom: Symptom, history: History, suspicion: Suspicion) -> list[Trial]:
    """From the first slow run to the recovery. Each kind of experiment counts once."""
    drop = symptom.drop
    assert drop is not None
    gaps = range(drop.first_bad_run, drop.recovered_run or len(history.runs) - 1)
    eventful = {*history.by_gap, *history.running.deeds, *history.running.rebooted.nonzero()[0].tolist(), *gaps[-1:]}
    trials = [*_reboot_before_the_runs(symptom, history)]
    for gap in sorted(eventful.intersection(gaps)):
        if (fast := gap + 1 == drop.recovered_run) or _is_still_slow(drop, gap + 1):
            trials.append(_trial_in(gap, fast, history, suspicion))
    if symptom.relapse:
        again = symptom.relapse.first_bad_run - 1
        reset = max((Reset.RESTART, history.running.reset_in(again), trials[-1].reset), key=tuple(Reset).index)
        trials.append(Trial(Experiment(reset, False, Origin.LOGS, symptom.relapse.first_bad), reset))
    return list({(trial.experiment.id, trial.fast): trial for trial in trials}.values())


def _admit(name: str, suspicion: Suspicion, deed: Deed | None = None) -> list[Hypothesis]:
    """The user undid something that no record makes a suspect."""
    changes = suspicion.history.machine.timeline.changes
    words = deed.words if deed else ""
    logged = next((change for change in reversed(changes) if name in (change.id, change.category)), None)
    if name == SETTINGS:
        hypothesis, odds = Hypothesis(Cause.SETTINGS, words=words, observed=True), priors.TOLD_WEIGHT
    elif logged:
        hypothesis = Hypothesis(Cause.CHANGE, logged, gap=suspicion.gap)
        odds = change_weight(logged) * priors.AGAINST_THE_RECORDS
    elif name in tuple(Category) or deed:
        change = told_change(Category(name), (deed and deed.name) or None) if name else None
        hypothesis, odds = Hypothesis(Cause.CHANGE, change, words=words, observed=True), priors.TOLD_WEIGHT
    else:
        return []
    suspicion.odds[hypothesis] = odds
    return [hypothesis]


def _taken_along(target: Hypothesis, suspicion: Suspicion) -> Iterator[Hypothesis]:
    """Going back before one version also takes away those that followed it."""
    yield target
    first = target.change
    for other in suspicion.odds:
        later = other.change if other.is_risky_change else None
        if first and later and is_same_thing(first, later) and sequel(first, later) is not Sequel.UNDOES:
            times = first.installed_at, later.installed_at
            if times[0] < times[1] if times[0] and times[1] else target.gap < other.gap:
                yield other


def _is_still_slow(drop: Drop, run: int) -> bool:
    """Clearly nearer the slow speed than the old one."""
    track = drop.track
    loss = log(speed_ratio(track, drop.after, drop.before))
    return all(log(speed_ratio(track, drop.after, figures[run])) < loss / 3 for figures in (track.levels, track.values))


def _reboot_before_the_runs(symptom: Symptom, history: History) -> Iterator[Trial]:
    """After the day it was first noticed."""
    noticed, measured = symptom.end, history.runs[0].time
    if noticed and measured and any(noticed < boot.time < measured for boot in history.machine.timeline.boots):
        yield Trial(Experiment(Reset.REBOOT, False, Origin.LOGS, measured), Reset.REBOOT)


def _trial_in(gap: int, fast: bool, history: History, suspicion: Suspicion) -> Trial:
    trial = Trial(Experiment("", fast, Origin.LOGS, history.runs[gap + 1].time), history.running.reset_in(gap))
    for arrival in history.by_gap.get(gap, ()):
        # Routine changes are many and slow to open, so only those that came with the recovery are looked into.
        if fast or (history.is_placed(arrival, gap) and not arrival.is_routine):
            trial = _with_arrival(trial, arrival, gap, history, suspicion)
    deeds = history.running.deeds.get(gap, ())
    for deed in deeds:
        trial = _with_deed(trial, deed, suspicion)
    if deeds and not trial.by:
        trial = replace(trial, experiment=replace(trial.experiment, origin=Origin.NOTE, words=deeds[0].words))
    name = next((item.id for item in trial.undone if item.id), trial.reset)
    return replace(trial, experiment=replace(trial.experiment, id=name))


def _with_arrival(trial: Trial, arrival: Arrival, gap: int, history: History, suspicion: Suspicion) -> Trial:
    change, is_placed = arrival.change, history.is_placed(arrival, gap)
    settled = change is None or change.activation in (Activation.AT_ONCE, Activation.AT_BOOT)
    has_run = trial.fast or arrival.observed or (settled and len(arrival.shares) == 1)
    if arrival.observed and not trial.reset.includes(Reset.RESTART):
        trial = replace(trial, reset=Reset.RESTART)
    for item in list(suspicion.odds):
        if change is None:
            is_back = item.settings and not settings_moved(history.runs[item.gap], history.runs[gap + 1])
            effect = Sequel.UNDOES if is_back else None
        else:
            effect = sequel(item.change, change) if item.change and _came_first(item, arrival, gap) else None
        if effect is Sequel.UNDOES:
            trial = replace(_undoing(trial, item, 1.0 if has_run else priors.UNLOADED_ROLLBACK_WORKS), by=change)
        elif effect and is_placed and not trial.undone:
            trial = replace(trial, superseded=trial.superseded | {item}, by=change if trial.fast else None)
    return trial


def _came_first(hypothesis: Hypothesis, arrival: Arrival, gap: int) -> bool:
    first, later = (item.change and item.change.installed_at for item in (hypothesis, arrival))
    return hypothesis.cause is Cause.CHANGE and (
        first < later if first and later and not arrival.observed else hypothesis.gap <= gap
    )


def _with_deed(trial: Trial, deed: Deed, suspicion: Suspicion) -> Trial:
    """A rollback that names nothing can be a cure, but cannot clear any one suspect."""
    name = SETTINGS if deed.act is Act.SETTING_RESTORED else deed.category or ""
    if deed.act not in (Act.ROLLBACK, Act.SETTING_RESTORED) or not (name or (trial.fast and not trial.undone)):
        return trial
    found = named_by(name, suspicion) if name else [item for item in suspicion.odds if item.is_risky_change]
    found = [item for item in found if item.change and item.change.name == deed.name] or found
    for item in found or (_admit(name, suspicion, deed) if trial.fast else ()):
        trial = _undoing(trial, item, 1.0 if name else priors.UNNAMED_ROLLBACK_WORKS)
    return trial


def _undoing(trial: Trial, hypothesis: Hypothesis, chance: float) -> Trial:
    includes = reset_of(hypothesis) if chance == 1 or trial.fast else Reset.MEASURE
    reset = trial.reset if trial.reset.includes(includes) else includes
    return replace(trial, reset=reset, undone={**trial.undone, hypothesis: chance})
