"""Will the kernel that the owner means be the one that starts? The checks on GRUB's default."""

from collections.abc import Iterator

from spark_updates.model.pending import Finding, Level, PlanKind
from spark_updates.preflight import settling
from spark_updates.preflight.old_kernel import pin_command
from spark_updates.preflight.transition import Transition


def boot_findings(move: Transition) -> Iterator[Finding]:
    before, after, menu = move.before, move.after, move.menu
    unlisted = move.plan.kind is PlanKind.UPGRADABLE and not move.touched.isdisjoint(after.kernel_metapackages)
    kernels_change = unlisted or before.kernels != after.kernels
    modules_change = not move.touched.isdisjoint((*before.prebuilt_modules, *before.driver_parts))
    if not (after.whole and after.kernels and (kernels_change or modules_change)):
        return
    now, then = menu.usual(before.kernels), menu.usual(after.kernels)
    if menu.doubt or then is None:
        cause = menu.doubt or f"{menu.setting} is not one of the kernels' entries"
        yield Finding(Level.NOTE, f"{cause}, so kernel {move.next_boots[0]} is assumed to boot next.")
    if now is None or then is None:
        return
    first = menu.first(after.kernels)
    if then.recovery:
        message = f"{menu.setting} starts recovery mode, which has no ssh."
        pin = settling.boot_default("Pin the kernel's ordinary entry before you reboot.", pin_command(then.release))
        yield Finding(Level.WARN, message, already_so=now.recovery, settling=pin)
    elif menu.counts_entries and then.release != first and (unlisted or now != then):
        other = "another" if unlisted else then.release
        message = f"{menu.setting} counts entries: it is kernel {now.release} today, and {other} after this update."
        works = now.release in after.kernels and (after.has_module_for(now.release) or not after.has_driver)
        meant = now.release if works else first
        pin = settling.boot_default(f"Pin {meant} by name, or set GRUB_DEFAULT=0 for the newest.", pin_command(meant))
        yield Finding(Level.WARN, message, settling=pin)
    elif now.release not in after.kernels and now.release != menu.first(before.kernels):
        message = f"The plan removes kernel {now.release}, which GRUB_DEFAULT chooses, so {then.release} would boot."
        yield Finding(Level.WARN, message, settling=settling.boot_default("If you need that kernel, answer no."))
    elif move.new_kernels and then.release not in move.new_kernels and then.release != first:
        yield Finding(Level.NOTE, f"GRUB_DEFAULT keeps booting {then.release}, so the new kernel will not run.")
    elif menu.named_kernel in after.kernels and menu.named_kernel != then.release:
        message = f"{menu.setting} matches no entry, so {then.release} boots in its place."
        pin = settling.boot_default("If you need that kernel, pin it again.", pin_command(menu.named_kernel or ""))
        yield Finding(Level.WARN, message, already_so=now == then, settling=pin)
