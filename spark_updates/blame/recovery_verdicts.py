"""Verdicts for a drop that passed: by itself, or with a cure."""

from spark_updates.blame import priors, steps
from spark_updates.blame.inquiry import Inquiry
from spark_updates.blame.notes import ToldRollback
from spark_updates.blame.suspects import undoing
from spark_updates.blame.weighing import Weighed, Weighing
from spark_updates.model.blame import Blame, Confidence, Step, Verdict
from spark_updates.model.component import Category
from spark_updates.model.wording import counted, listed, percent

_IF_IT_RETURNS = f"If it returns: save {steps.SNAPSHOT}, reboot"
_REBOOT_MAY_BE_THE_CURE = "The reboot that came with the rollback may have been the cure instead."


def recovered(inquiry: Inquiry) -> Blame | None:
    weighing = inquiry.weighing
    if weighing is None or not weighing.finding.drop.recovered or weighing.probability < priors.POSSIBLE:
        return None
    if inquiry.remembered and weighing.finding.drop.first_bad:
        return None
    leader = next(iter(weighing.ranked), None)
    if leader and leader.cured_by and leader.score > weighing.unrecorded:
        return _cured(inquiry, weighing, leader)
    finding = weighing.finding
    drop = finding.drop
    assert drop.recovered_run is not None
    if told := finding.told_rollbacks.get(drop.recovered_run):
        return _cured_as_told(inquiry, weighing, told)
    unplugged = finding.causes.runs[drop.recovered_run].after_unplug
    rebooted = finding.causes.running.rebooted[drop.recovered_run - 1]
    if unplugged:
        story = ["Removing the power cured it, which points to a stuck power state."]
    elif inquiry.may_be_spark:
        story = [f"Possibly a stuck power state{', which a boot cleared' if rebooted else ''}."]
    else:
        story = ["Possibly heat, another job on the GPU, or a state that a restart cleared."]
    if drop.first_bad is None:
        story += [] if inquiry.remembered else ["The runs carry no dates, so no update can be tied to it."]
    else:
        story.insert(0, f"{_lost(inquiry, weighing)}, for {counted(finding.slow_runs, 'run')}.")
        gap = drop.recovered_run - 1
        arrivals = (cause.change for cause in finding.causes.by_gap.get(gap, ()) if cause.belongs_to(gap))
        if cures := [change.title for change in arrivals if change and change.category is not Category.ROUTINE]:
            story.append(f"{listed(cures, most=2)} came with the recovery, and may be the cure.")
    logs = " in the logs" if inquiry.timeline.updates else " known"
    return Blame(
        Verdict.STATE,
        Confidence.LIKELY if unplugged or (rebooted and finding.slow_runs > 1) else Confidence.POSSIBLE,
        f"Slowed, then recovered, with no rollback{logs}. Don't roll anything back.",
        tuple(story),
        next_steps=(Step(_IF_IT_RETURNS + (", and then unplug from the wall." if inquiry.may_be_spark else ".")),),
    )


def _cured(inquiry: Inquiry, weighing: Weighing, leader: Weighed) -> Blame:
    assert leader.cured_by is not None
    change, cure = leader.cause.change, leader.cured_by.cause.change
    lost = _lost(inquiry, weighing)
    if change is None or cure is None:
        summary = f"{lost} with different settings ({leader.cause.difference}), and recovered when they were put back."
        return Blame(Verdict.SETTINGS, Confidence.LIKELY, summary, next_steps=(Step("Keep the earlier settings."),))
    # An engine is swapped without a reboot, so nothing else can have done the curing.
    proven = leader.cured_by.undoes and (weighing.failed_reboots > 0 or not change.category.needs_boot)
    is_strong = proven and leader.score >= priors.LIKELY and weighing.is_dated(leader)
    confidence = Confidence.LIKELY if is_strong else Confidence.POSSIBLE
    if leader.cured_by.undoes:
        ending = f"after {undoing(leader, inquiry.question)}"
        advice = [Step(f"Stay on {change.old_version}, and report it: `--format forum` writes the post.")]
        story = [] if proven else [_REBOOT_MAY_BE_THE_CURE]
        if not weighing.is_dated(leader):
            story.insert(0, "The runs carry no dates: this holds if the slow ones came between the two.")
        if not proven:
            advice.append(Step(f"To be sure, go to {change.new_version} once more and measure."))
    else:
        ending, story = (
            f"with {cure.new_version}",
            ["The newer version may be the cure, or the restart that came with it."],
        )
        advice = [Step(f"Stay on {cure.new_version}. There is nothing to roll back.")]
    summary = f"{lost}, {confidence.adverb} because of {change.title}, and recovered {ending}."
    return Blame(_verdict_for(leader), confidence, summary, tuple(story), tuple(advice))


def _cured_as_told(inquiry: Inquiry, weighing: Weighing, told: ToldRollback) -> Blame:
    """Only the user's note says that something was rolled back."""
    change = next((item.cause.change for item in weighing.ranked if item.told_cure), None)
    lost = _lost(inquiry, weighing)
    because = f", possibly because of {change.title}," if change else ""
    story = [f'The first fast run is marked "{told.note}", but no log shows that rollback.']
    is_engine = change.category is Category.ENGINE if change else told.named == {Category.ENGINE}
    if not (is_engine or weighing.failed_reboots):
        story.append(_REBOOT_MAY_BE_THE_CURE)
    asks = () if inquiry.timeline.updates or is_engine else (steps.ADD_PACKAGE_LOG,)
    return Blame(
        Verdict.ENGINE if is_engine else Verdict.UPDATE,
        Confidence.POSSIBLE,
        f"{lost}{because} and recovered after your rollback.",
        tuple(story),
        (Step("Stay on the old version, and report it: `--format forum` writes the post."), *asks),
    )


def _verdict_for(item: Weighed) -> Verdict:
    return Verdict.ENGINE if item.cause.category is Category.ENGINE else Verdict.UPDATE


def _lost(inquiry: Inquiry, weighing: Weighing) -> str:
    drop = weighing.finding.drop
    when = inquiry.question.between(drop.last_good, drop.first_bad) if drop.last_good and drop.first_bad else ""
    return f"It lost {percent(drop.slowdown)} {when}".rstrip()
