"""The ranked suspects and the cleared changes, each with its reasons."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from spark_updates.blame import priors
from spark_updates.blame.causes import HOST_ONLY, Causes, change_weight
from spark_updates.blame.inquiry import Inquiry
from spark_updates.blame.question import Question
from spark_updates.blame.weighing import Weighed
from spark_updates.model.blame import Suspect
from spark_updates.model.component import Category
from spark_updates.model.timeline import Activation, Change
from spark_updates.model.wording import counted, percent

_MOST_SUSPECTS = 20
_LOOK_BACK = timedelta(days=priors.DAYS_REMEMBERED)
_SCORE_OF_AN_EARLIER_CHANGE = 0.02


def list_suspects(inquiry: Inquiry) -> tuple[list[Suspect], list[Suspect]]:
    causes = inquiry.causes
    if causes is None:
        return [], []
    gap = 0 if inquiry.remembered or not inquiry.weighing else inquiry.weighing.finding.drop.first_bad_run - 1
    suspects = {
        change: Suspect(change, tuple(_reasons(item, change, causes, inquiry)), item.score)
        for item in reversed(inquiry.ranked[:_MOST_SUSPECTS])
        if (change := item.cause.change)
    }
    ranked = list(reversed(suspects.values()))
    disproved = [] if inquiry.remembered or not inquiry.weighing else inquiry.weighing.disproved
    cleared = {
        item.cause.change: f"It was still slow after {undoing(item, inquiry.question)}."
        for item in disproved
        if item.cause.change
    }
    for change, suspect in _of_later_drops(inquiry, ranked).items():
        if change not in suspects and change not in cleared:
            suspects[change] = suspect
            ranked.append(suspect)
    nearby = [change for change in _nearby_changes(inquiry, causes) if change not in suspects and change not in cleared]
    if all(change.category is Category.ROUTINE for change in suspects) and (last := _last_before(nearby, causes, gap)):
        reason = "It came before the last fast run, so it matters only if nothing had been restarted since."
        ranked.append(
            Suspect(
                last, (reason,), _SCORE_OF_AN_EARLIER_CHANGE * (inquiry.weighing.unrecorded if inquiry.weighing else 1)
            )
        )
        nearby.remove(last)
    # What the timing seems to accuse comes first, since that is what a user would roll back.
    start, end = causes.gaps.start(gap), causes.gaps.end(gap)
    for change in sorted(nearby, key=lambda change: _distance(change, start, end)):
        if why := _clearing(change, causes, gap, inquiry):
            cleared[change] = why
    return sorted(ranked, key=lambda suspect: -round(suspect.score, 9)), [
        Suspect(change, (why,)) for change, why in cleared.items()
    ]


def _of_later_drops(inquiry: Inquiry, ranked: list[Suspect]) -> dict[Change, Suspect]:
    """These came after the drop that the verdict is about, but a drop of their own keeps them from being cleared."""
    risky = (suspect.score for suspect in ranked if suspect.change.category is not Category.ROUTINE)
    room = min(risky, default=1.0) / 2
    found = {}
    for weighing in () if inquiry.remembered else inquiry.later_drops:
        drop = weighing.finding.drop
        for item in weighing.ranked:
            if drop.first_bad and (change := item.cause.change) and item.cause.is_risky_change:
                seen = f"{percent(drop.slowdown)}, first seen on {inquiry.question.day(drop.first_bad)}"
                reason = f"It does not explain this drop, but came just before a later one of {seen}."
                found[change] = Suspect(change, (reason, change.reason), item.score * room)
    return found


def undoing(item: Weighed, question: Question) -> str:
    """`the rollback on Jul 10`."""
    sequel = item.survived or item.cured_by
    assert sequel is not None
    change = sequel.cause.change
    if change is None:
        return "the settings were put back"
    if change.category is Category.KERNEL and change.kernel_releases:
        return f"booting {change.kernel_releases[0]}"
    if change.installed_at is None:
        return f"going back to {change.new_version}"
    return f"the rollback on {question.day(change.installed_at)}"


def _reasons(item: Weighed, change: Change, causes: Causes, inquiry: Inquiry) -> Iterator[str]:
    question = inquiry.question
    if item.cured_by and item.cured_by.undoes:
        helped = " A plain reboot had not helped." if inquiry.weighing and inquiry.weighing.failed_reboots else ""
        yield f"It was fast again after {undoing(item, question)}.{helped}"
    elif item.cured_by and item.cured_by.cause.change:
        yield f"It was fast again once {item.cured_by.cause.change.new_version} replaced it."
    elif item.survived:
        yield f"It was still slow after {undoing(item, question)}, but no reboot is on record since."
    elif item.told_cure:
        yield f'It was fast again in the run marked "{item.told_cure}".'
    elif item.told_in_vain:
        yield f'It was still slow in the run marked "{item.told_in_vain}".'
    yield _timing(item, change, causes, inquiry)
    if change.category in HOST_ONLY and causes.in_container is None:
        yield "It cannot matter if the engine runs in a container."
    elif change.category is not Category.ENGINE:
        yield change.reason


def _timing(item: Weighed, change: Change, causes: Causes, inquiry: Inquiry) -> str:
    day = inquiry.question.day
    window = "the dates you gave" if inquiry.remembered else "the last fast run and the first slow one"
    if inquiry.weighing and not inquiry.remembered and item.gap != inquiry.weighing.finding.drop.first_bad_run - 1:
        window = "two runs near the drop"
    if item.cause.observed or change.installed_at is None:
        return f"What was running changed between {window}."
    start, installed = causes.gaps.start(item.gap), day(change.installed_at)
    if not causes.gaps.is_bounded(item.gap) or start is None:
        return (
            f"Installed {installed}; it counts once booted."
            if change.activation is Activation.UNKNOWN
            else f"Installed {installed}."
        )
    if change.activation is Activation.AT_BOOT and change.active_at:
        return f"Installed {installed} and first booted {day(change.active_at)}, between {window}."
    if change.activation is Activation.WAITING:
        return f"Installed {installed}, between {window}, but there has been no boot since."
    if change.installed_at < start:
        return f"Installed {installed}, before the drop. It counts if the next boot came only then."
    return f"Installed {installed}, between {window}."


def _nearby_changes(inquiry: Inquiry, causes: Causes) -> list[Change]:
    changes = [c for c in inquiry.timeline.changes if c.category is not Category.ROUTINE and c.installed_at]
    if not changes:
        return []
    last = causes.gaps.end(len(causes.gaps) - 1)
    first = (causes.gaps.start(0) or last or changes[-1].installed_at or inquiry.question.now) - _LOOK_BACK
    return [c for c in changes if c.installed_at and first <= c.installed_at and not (last and last < c.installed_at)]


def _last_before(changes: list[Change], causes: Causes, gap: int) -> Change | None:
    start = causes.gaps.start(gap)
    earlier = [
        change
        for change in changes
        if start
        and change.activation in (Activation.AT_ONCE, Activation.UNKNOWN)
        and (change.installed_at or start) < start
        and not (causes.in_container and change.category in HOST_ONLY)
        and not causes.running.rules_out(change, gap)
    ]
    return max(earlier, key=lambda change: (change.installed_at, change_weight(change, False)), default=None)


def _distance(change: Change, start: datetime | None, end: datetime | None) -> timedelta:
    time = change.installed_at
    assert time is not None
    return max(timedelta(), (start or time) - time, time - (end or time))


def _clearing(change: Change, causes: Causes, gap: int, inquiry: Inquiry) -> str | None:
    if causes.in_container and change.category in HOST_ONLY:
        return "The engine runs in a container, which has its own."
    if change.activation is Activation.FAILED:
        return "It failed to install, and the old version stayed."
    if change.activation is Activation.REPLACED:
        return "Another version replaced it before it ever ran."
    if change.activation is Activation.WAITING:
        unused = "It has never been booted." if inquiry.timeline.boots else "The older kernel is still running."
        return unused if change.category is Category.KERNEL else "It still waits for a boot."
    start, end = causes.gaps.start(gap), causes.gaps.end(gap)
    began = change.active_at or change.installed_at
    assert began is not None
    if end and began >= end:
        return f"It took effect on {inquiry.question.day(began)}, after the drop."
    running_since = change.active_at or change.active_by
    if start and running_since and running_since < start:
        fast = [run for run in causes.runs[: gap + 1] if run.time and run.time > running_since and run.metrics]
        return (
            f"{counted(len(fast), 'run')} with it came before the drop."
            if fast
            else "It was in effect before the drop."
        )
    if causes.running.rules_out(change, gap):
        return f"The fast and the slow runs both ran {causes.running.versions[change.category][gap]}."
    return None
