"""The commands that hold a change back or roll it back. They are printed, never run."""

import shlex
from collections.abc import Iterable, Sequence

from spark_updates.collect.case import Case
from spark_updates.model.component import Category
from spark_updates.model.machine import Fact
from spark_updates.model.names import is_package_name
from spark_updates.model.packages import Action
from spark_updates.model.pending import Finding, Level, Undo
from spark_updates.model.step import Step
from spark_updates.model.timeline import Activation, Change
from spark_updates.preflight.driver_checks import Transition
from spark_updates.preflight.inventory import Inventory
from spark_updates.preflight.old_kernel import boot_step, previous_kernel
from spark_updates.preflight.rollback import Rollback, spelled

# Each depends on the others' exact version.
_CONTAINER_TOOLKIT = {
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
    "libnvidia-container-tools",
    "libnvidia-container1",
}


def way_back(change: Change, case: Case) -> Step | None:
    """For a change that has happened. None for one that apt and fwupd know nothing of."""
    if change.category is Category.ENGINE or change.activation is Activation.FAILED:
        return None
    if not change.packages:
        advice = "As a last resort, downgrade the firmware. That works only where its maker still offers the old one."
        return Step(advice, ("fwupdmgr downgrade",))
    packages = Inventory.now(case.evidence, case.timeline)
    if not _brings_a_kernel(change):
        return Rollback.of(change, packages, case).checked_step(_then(change))
    boots = [boot for boot in case.timeline.boots if change.installed_at and boot.time < change.installed_at]
    release = previous_kernel(change, packages, boots[-1].kernel if boots else None)
    if release and release == case.evidence.facts.get(Fact.KERNEL):
        return Step(f"Kernel {release} is running now; the next boot may pick the newer one again.")
    return boot_step(release, packages)


def lasting_remedy(change: Change, case: Case) -> list[Step]:
    """For a change whose undoing was the cure: the hold that keeps it away, then how to lift that."""
    if change.category is Category.ENGINE or not change.packages:
        return []
    opening = "Set GRUB_DEFAULT to that kernel's entry, and hold" if _brings_a_kernel(change) else "To keep it, hold"
    return _hold_steps(opening, _names_to_hold(change, Inventory.now(case.evidence, case.timeline), case))


def pending_undo(change: Change, move: Transition, case: Case) -> Undo:
    """For a change that is still to come: how to skip it, and the way back if it is installed."""
    if change.category is Category.ROUTINE:
        return Undo()
    holds = _hold_steps("To skip this change, hold", _names_to_hold(change, move.before, case, pending=True))
    anchor = change.packages[0].name
    if not _brings_a_kernel(change):
        rollback = Rollback.of(change, move.before, case)
        back = rollback.foreseen_step(_then(change))
        old = change.old_version or rollback.restore.get(anchor)
        summary = f"To undo, go back to {old}." if old else "To undo, reverse it."
        return Undo(Finding(Level.NOTE, summary if back.commands else back.text, anchor), (*holds, back))
    release = previous_kernel(change, move.before, move.running_kernel)
    back = boot_step(release, move.after)
    if not back.commands:
        return Undo(Finding(Level.NOTE, back.text, anchor), (*holds, back))
    summary = f"To undo, boot {release}. Don't autoremove it yet."
    return Undo(Finding(Level.OK, summary, anchor), (*holds, Step(summary, back.commands)))


def _brings_a_kernel(change: Change) -> bool:
    """A new one is installed beside the old, unless it replaces it under the same name."""
    lead = change.packages[0]
    in_place = lead.action is not Action.INSTALL and (change.kernel_releases or not lead.name.startswith("linux-"))
    added = any(event.action is Action.INSTALL and event.name.startswith("linux-image-") for event in change.packages)
    return change.category is Category.KERNEL and (added or not in_place)


def _then(change: Change) -> str:
    return ", then reboot" if change.category.needs_boot else ""


def _names_to_hold(change: Change, packages: Inventory, case: Case, pending: bool = False) -> list[str]:
    """The kernel and module metapackages do not depend on each other: holding one alone boots without a GPU."""
    stays = (event for event in change.packages if event.action is not Action.INSTALL and not event.config_only)
    names = [spelled(event, case) for event in stays]
    if pending and not names and change.category is Category.KERNEL:
        return []  # it was asked for by name, and no hold on what is installed would stop that
    has_modules = change.category in (Category.DRIVER, Category.KERNEL, Category.KERNEL_MODULE)
    if change.category is Category.DRIVER and pending:
        names += packages.driver_parts
    if not _CONTAINER_TOOLKIT.isdisjoint(names):
        names += sorted(_CONTAINER_TOOLKIT & packages.versions.keys())
    if change.category is Category.KERNEL or (has_modules and any(name.startswith("linux-modules-") for name in names)):
        arrived = {event.name for event in change.packages if event.action is Action.INSTALL}
        together = (*packages.kernel_metapackages, *packages.module_metapackages)
        names += [name for name in together if name not in arrived]
    return list(dict.fromkeys(names))


def _hold_steps(opening: str, names: Sequence[str]) -> list[Step]:
    if not names or not all(is_package_name(part) for name in names for part in name.split(":", 1)):
        return []
    return [
        Step(f"{opening} {'these together' if len(names) > 1 else 'this package'}.", (_apt_mark("hold", names),)),
        Step("A hold blocks fixes too, so lift it later.", (_apt_mark("unhold", names),)),
    ]


def _apt_mark(verb: str, names: Iterable[str]) -> str:
    return shlex.join(["sudo", "apt-mark", verb, *names])
