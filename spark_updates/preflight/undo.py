"""The commands that hold a change back or roll it back. They are printed, never run."""

import shlex
from collections.abc import Iterable, Sequence

from spark_updates.collect.case import Case
from spark_updates.model.component import Category
from spark_updates.model.machine import Fact
from spark_updates.model.names import is_package_name
from spark_updates.model.packages import Action
from spark_updates.model.pending import Finding, Level, Undo
from spark_updates.model.record import replace
from spark_updates.model.step import Step
from spark_updates.model.timeline import Activation, Change
from spark_updates.preflight.inventory import Inventory
from spark_updates.preflight.old_kernel import PIN_FILE, UNPIN, boot_step, pin_command, previous_kernel
from spark_updates.preflight.rollback import Rollback, spelled
from spark_updates.preflight.transition import Transition

# Each depends on the others' exact version.
_CONTAINER_TOOLKIT = {
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
    "libnvidia-container-tools",
    "libnvidia-container1",
}
_SPARK_UPDATER = "dgx-spark-ota-update-meta"  # it depends on the kernel and driver of each DGX OS release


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
    release = _kernel_before(change, packages, case)
    if release and release == case.evidence.facts.get(Fact.KERNEL):
        return Step(f"Kernel {release} is running now; the next boot may pick the newer one again.")
    return boot_step(release, packages)


def lasting_remedy(change: Change, case: Case) -> list[Step]:
    """For a change whose undoing was the cure: the hold that keeps it away, then how to lift that."""
    if change.category is Category.ENGINE or not change.packages:
        return []
    packages = Inventory.now(case.evidence, case.timeline)
    names = names_to_hold(change, packages, case)
    release = _kernel_before(change, packages, case) if _brings_a_kernel(change) else None
    pin = pin_command(release) if release and boot_step(release, packages).commands else None
    holds = _hold_steps(f"To keep kernel {release}, pin it and hold" if pin else "To keep it, hold", names, packages)
    if pin is None:
        pinned = holds and change.category is Category.DRIVER and case.machine and case.machine.readable(PIN_FILE[1:])
        return [holds[0], replace(holds[1], commands=(*holds[1].commands, UNPIN))] if pinned else holds
    hold, lift = holds or (Step(f"To keep kernel {release}, pin it."), Step(""))
    return [
        Step(hold.text, (pin, *hold.commands)),
        Step("That blocks fixes too, so undo it later.", (UNPIN, *lift.commands)),
    ]


def pending_undo(change: Change, move: Transition, case: Case) -> Undo:
    """For a change that is still to come: how to skip it, and the way back if it is installed."""
    if change.category is Category.ROUTINE:
        return Undo()
    names = names_to_hold(change, move.before, case, pending=True)
    holds = _hold_steps("To skip this change, hold", names, move.before)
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


def _kernel_before(change: Change, packages: Inventory, case: Case) -> str | None:
    boots = [boot for boot in case.timeline.boots if change.installed_at and boot.time < change.installed_at]
    return previous_kernel(change, packages, boots[-1].kernel if boots else None)


def _brings_a_kernel(change: Change) -> bool:
    """A new one is installed beside the old, unless it replaces it under the same name."""
    lead = change.packages[0]
    in_place = lead.action is not Action.INSTALL and (change.kernel_releases or not lead.name.startswith("linux-"))
    added = any(event.action is Action.INSTALL and event.name.startswith("linux-image-") for event in change.packages)
    return change.category is Category.KERNEL and (added or not in_place)


def _then(change: Change) -> str:
    return ", then reboot" if change.category.needs_boot else ""


def names_to_hold(change: Change, packages: Inventory, case: Case, pending: bool = False) -> list[str]:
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
    if has_modules and names and _SPARK_UPDATER in packages.versions:
        names.append(_SPARK_UPDATER)
    # Given a name that it does not know, apt-mark holds the rest and then fails.
    known = (name for name in names if not packages.whole or name.partition(":")[0] in packages.versions)
    return list(dict.fromkeys(known))


def _hold_steps(opening: str, names: Sequence[str], packages: Inventory) -> list[Step]:
    if not names or not all(is_package_name(part) for name in names for part in name.split(":", 1)):
        return []
    these = "these together" if len(names) > 1 else "this package"
    caution = " The DGX Dashboard may override a hold." if packages.matching("dgx-*") else ""
    return [
        Step(f"{opening} {these}.{caution}", (_apt_mark("hold", names),)),
        Step("A hold blocks fixes too, so lift it later.", (_apt_mark("unhold", names),)),
    ]


def _apt_mark(verb: str, names: Iterable[str]) -> str:
    return shlex.join(["sudo", "apt-mark", verb, *names])
