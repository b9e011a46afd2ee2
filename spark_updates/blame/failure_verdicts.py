"""The verdict for when the latest runs gave no speed at all."""

from spark_updates.blame import steps
from spark_updates.blame.causes import change_weight
from spark_updates.blame.inquiry import Inquiry
from spark_updates.model.blame import Blame, Confidence, Step, Suspect, Verdict
from spark_updates.model.component import Category
from spark_updates.model.runs import Run
from spark_updates.model.timeline import Activation, Change
from spark_updates.model.wording import counted

_UNDER_THE_GPU = (Category.DRIVER, Category.KERNEL, Category.KERNEL_MODULE, Category.CONTAINER)
_LEADING_SCORE = 0.6


def stopped_working(inquiry: Inquiry) -> Blame | None:
    """Where failures also lie among the good runs, as an idle server's zeros do, the last ones mean nothing."""
    failed = inquiry.evidence.failed_runs
    if not failed:
        return None
    by_time = all(run.time for run in failed)
    good = [run for run in inquiry.evidence.runs if run.time or not by_time]
    # Without times, only the lines of one file give an order.
    if not good or not (by_time or len({run.source for run in (*failed, *good)}) == 1):
        return None

    def place(run: Run) -> float:
        return run.time.timestamp() if run.time and by_time else run.line

    last_good, first_failed = max(good, key=place), min(failed, key=place)
    if place(first_failed) <= place(last_good):
        return None
    since = f", since {inquiry.question.day(first_failed.time)}" if first_failed.time else ""
    summary = f"The last {'run' if len(failed) == 1 else counted(len(failed), 'run')} gave no speed at all{since}."
    look = Step("Read the engine's own error, and add it with the output of this.", ("nvidia-smi",))
    changes = _between(inquiry, last_good, first_failed)
    if not changes:
        asks = () if inquiry.timeline.updates else (steps.ADD_PACKAGE_LOG,)
        return Blame(Verdict.INCONCLUSIVE, Confidence.POSSIBLE, summary, next_steps=(look, *asks))
    reason = "It came between the last run that worked and the first that failed."
    total = sum(change_weight(change, False) for change in changes)
    return Blame(
        Verdict.UPDATE,
        Confidence.POSSIBLE,
        f"{summary} Possibly because of {changes[0].title}.",
        ("A server that was simply down, or out of memory, looks the same.",),
        (look, *([steps.REBOOT] if changes[0].activation is not Activation.AT_BOOT else [])),
        suspects=tuple(
            Suspect(change, (reason, change.reason), _LEADING_SCORE * change_weight(change, False) / total)
            for change in changes
        ),
    )


def _between(inquiry: Inquiry, good: Run, failed: Run) -> list[Change]:
    """A driver breaks new GPU work as soon as it is installed; the rest, when they take effect."""
    start, end = good.time, failed.time
    if start is None or end is None:
        return []

    def came_between(change: Change) -> bool:
        at_once = change.category is Category.DRIVER or change.activation is Activation.UNKNOWN
        moments = (change.active_at, change.installed_at if at_once else None)
        return any(moment and start < moment < end for moment in moments)

    changes = (c for c in inquiry.timeline.changes if c.category in _UNDER_THE_GPU and came_between(c))
    return sorted(changes, key=lambda change: -change_weight(change, False))
