"""What later became of a cause: undone, or followed by a newer version."""

from collections.abc import Iterator
from dataclasses import dataclass

from spark_updates.blame.causes import Cause, Causes
from spark_updates.blame.running import settings_difference
from spark_updates.model.component import Category
from spark_updates.model.packages import Action
from spark_updates.model.timeline import Activation, Change
from spark_updates.timeline.versions import compare_versions


@dataclass(frozen=True, slots=True)
class Sequel:
    gap: int
    cause: Cause
    undoes: bool  # else it is a newer version of the same thing

    @property
    def is_certain(self) -> bool:
        """It is known to have been running afterwards."""
        change = self.cause.change
        settled = change is None or change.activation in (Activation.AT_ONCE, Activation.AT_BOOT)
        return self.cause.observed or (settled and len(self.cause.shares) == 1)


def sequels(causes: Causes, cause: Cause, gap: int, last_gap: int) -> Iterator[Sequel]:
    """Those after `gap`, in order, up to `last_gap` or the first that undoes it."""
    # Routine changes are many and slow to open, so only one that came with the last gap is looked into.
    first_gap = max(last_gap, gap + 1) if cause.category is Category.ROUTINE else gap + 1
    for later in range(first_gap, min(last_gap + 1, len(causes.gaps))):
        for other in causes.by_gap.get(later, ()):
            if other is cause or other.category is not cause.category:
                continue
            placed = other.observed or (other.belongs_to(later) and causes.gaps.is_bounded(later))
            if placed and (undoes := _undoes(causes, other, cause, gap, later)) is not None:
                yield Sequel(later, other, undoes)
                if undoes:
                    return


def unplaced_rollback(causes: Causes, cause: Cause, gap: int) -> Sequel | None:
    """One in the logs that may have come in `gap`, between runs that have no dates."""
    first = cause.change
    if causes.gaps.is_bounded(gap) or not cause.is_risky_change or first is None or first.installed_at is None:
        return None
    for other in causes.by_gap.get(gap, ()):
        second = other.change
        is_later = second and second.installed_at and second.installed_at > first.installed_at
        if is_later and other.category is cause.category and _undoes(causes, other, cause, gap, gap):
            return Sequel(gap, other, undoes=True)
    return None


def is_undone_next(causes: Causes, gap: int, later: int) -> bool:
    """Something took effect in `gap` and was rolled back in `later`."""
    risky = [cause for cause in causes.by_gap.get(gap, ()) if cause.category is not Category.ROUTINE]
    return any(unplaced_rollback(causes, cause, later) for cause in risky) or any(
        sequel.undoes and sequel.gap == later for cause in risky for sequel in sequels(causes, cause, gap, later)
    )


def _undoes(causes: Causes, other: Cause, cause: Cause, gap: int, later: int) -> bool | None:
    """None when the two are not about the same thing."""
    first, second = cause.change, other.change
    if first is None or second is None:
        return not settings_difference(causes.runs[gap], causes.runs[later + 1])
    if first is second:
        return None
    if first.category is Category.ROUTINE:
        return _takes_packages_back(second, first) or None
    if first.category is Category.ENGINE:
        return second.new_version == first.old_version if first.name == second.name else None
    if _takes_packages_back(second, first):
        return True
    if first.name != second.name or not first.new_version or not second.new_version:
        return None
    old, new, newest = _versions(first, second)
    went_up = old is None or compare_versions(old, new) < 0
    order = compare_versions(newest, new)
    return None if order == 0 else (order < 0) == went_up


def _versions(first: Change, second: Change) -> tuple[str | None, str, str]:
    """Spelled alike: a change seen only in the runs has a bare version where a package has a full one."""
    assert first.new_version and second.new_version
    if first.kernel_releases and second.kernel_releases and first.kernel_releases != second.kernel_releases:
        return None if first.packages else first.old_version, first.kernel_releases[0], second.kernel_releases[0]
    return first.old_version, first.new_version, second.new_version


def _takes_packages_back(second: Change, first: Change) -> bool:
    if first.category is Category.KERNEL:
        return False  # kernels lie side by side, so only a boot takes one back
    moved = {event.name: event for event in first.packages}
    return any(
        (event.action is Action.DOWNGRADE and earlier.action is Action.UPGRADE)
        or (event.action is Action.REMOVE and earlier.action is Action.INSTALL and second.new_version is None)
        for event in second.packages
        if (earlier := moved.get(event.name))
    )
