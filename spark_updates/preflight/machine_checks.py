"""Is the machine ready for an update? The checks on what earlier ones left behind."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from spark_updates.collect.case import Case
from spark_updates.model.errors import InputError
from spark_updates.model.evidence import Evidence
from spark_updates.model.machine import FirmwareState
from spark_updates.model.pending import Finding, Level
from spark_updates.model.wording import counted, listed
from spark_updates.preflight import settling
from spark_updates.preflight.advisories import pending_firmware
from spark_updates.preflight.transition import Transition
from spark_updates.sources.apt import lists_folder
from spark_updates.sources.limits import MIB
from spark_updates.sources.machine import BOOT_SPACE, MachineFiles

_STALE_LISTS = timedelta(days=7)
_USUAL_KERNEL_BYTES = 150 * MIB  # an image and its initramfs, when the installed ones cannot be measured
# Any one package of a kind does its work.
_LIFELINES = (
    (r"openssh-server|dropbear", "nobody could log in over ssh"),
    (r"grub-(?:pc|efi-[a-z0-9]+)|systemd-boot", "new kernels would not reach the boot menu"),
    (r"shim-signed", "the machine would not start under Secure Boot"),
    (r"nvidia-container-toolkit(?:-base)?", "containers would have no GPU"),
)


def machine_findings(case: Case, move: Transition) -> list[Finding]:
    return [
        *_lost_lifelines(move),
        *_unfinished_dpkg(case.evidence),
        *_reboot_pending(case.machine, move),
        *_boot_space(case.machine, move),
        *_firmware(case.evidence),
    ]


def lists_age(machine: MachineFiles, now: datetime) -> timedelta | None:
    """How long before now, or before a snapshot was taken, apt last looked. None when it has no lists."""
    try:
        folder = lists_folder() if machine.live else None
    except InputError:
        folder = None
    folder = folder or machine.path("var/lib/apt/lists")
    lists = [*folder.glob("*Release"), *folder.glob("*Packages*")]
    # A list carries the server's time; the folder and apt's stamp say when it was fetched. A copy's folder is new.
    stamps = [machine.path("var/lib/apt/periodic/update-success-stamp"), *([folder] if machine.live else [])]
    latest = max(_modified(path) for path in (*lists, *stamps))
    return timedelta(seconds=max(0, (machine.captured or now).timestamp() - latest)) if lists else None


def lists_finding(age: timedelta | None) -> Finding:
    if age is None:
        return Finding(Level.NOTE, "The age of apt's package lists is not known.")
    hours = age // timedelta(hours=1)
    words = counted(hours // 24, "day") if hours >= 48 else counted(hours, "hour") if hours else "under an hour"
    if age < _STALE_LISTS:
        return Finding(Level.NOTE, f"apt's package lists are {words} old.")
    message = f"apt's package lists are {words} old, so the real update will differ. Run `sudo apt update` first."
    return Finding(Level.WARN, message, already_so=True, settling=settling.FRESH_LISTS)


def _lost_lifelines(move: Transition) -> Iterator[Finding]:
    for kind, effect in _LIFELINES:
        gone = [name for name in move.gone if re.fullmatch(kind, name)]
        if gone and not any(re.fullmatch(kind, name) for name in move.after.versions):
            yield Finding(Level.WARN, f"The plan removes {gone[0]}, so {effect}.", settling=settling.WHY_REMOVED)


def _unfinished_dpkg(evidence: Evidence) -> Iterator[Finding]:
    if names := [f"{name} is {item.state}" for name, item in evidence.installed.items() if item.state != "installed"]:
        cures = ["`sudo dpkg --configure -a`"]
        if any(item.state == "half-installed" for item in evidence.installed.values()):
            cures.append("`sudo apt --fix-broken install`")  # only apt can unpack it again
        message = f"A dpkg run is unfinished: {listed(names, most=2)}. Run {listed(cures)} first."
        yield Finding(Level.WARN, message, settling=settling.DPKG_FINISHED)


def _reboot_pending(machine: MachineFiles | None, move: Transition) -> Iterator[Finding]:
    installed, loaded = move.before.driver_version, move.loaded_driver
    cause = None
    if machine and (machine.readable("run/reboot-required") or machine.readable("var/run/reboot-required")):
        names = machine.text("run/reboot-required.pkgs", "var/run/reboot-required.pkgs").split()
        cause = f" (for {listed(dict.fromkeys(names), most=2)})" if names else ""
    if move.before.whole and installed and loaded and installed != loaded:
        cause = f" (driver {installed} is installed, but {loaded} is loaded)"
    if cause is not None:
        message = f"A reboot is still pending{cause}. Reboot first, or two updates will share one boot."
        yield Finding(Level.WARN, message, already_so=True, settling=settling.REBOOT_PENDING)


def _boot_space(machine: MachineFiles | None, move: Transition) -> Iterator[Finding]:
    moving = [name for name in move.after.kernel_metapackages if name in move.touched]
    count = len(move.new_kernels) or int(bool(moving))
    if machine is None or not count:
        return
    try:
        free = int(machine.output(BOOT_SPACE).stdout.splitlines()[1].split()[3]) * 1024
    except (InputError, IndexError, ValueError):
        yield Finding(Level.NOTE, "The room in /boot could not be checked.")
        return
    image, initramfs = (
        max(machine.sizes(f"boot/{name}-*").values(), default=0) for name in ("vmlinu[xz]", "initrd.img")
    )
    # An initramfs is rebuilt beside the old one, so there must be room for one more.
    needed = count * (image + initramfs) + initramfs if initramfs else count * _USUAL_KERNEL_BYTES
    if free < needed:
        room = f"/boot has {free // MIB:,} MiB free, and the new kernel needs about {needed // MIB:,}."
        message = f"{room} Remove an old kernel first, or the install will stop half-way."
        yield Finding(Level.WARN, message, settling=settling.ROOM_IN_BOOT)


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0


def _firmware(evidence: Evidence) -> Iterator[Finding]:
    waiting = pending_firmware(evidence)
    if names := dict.fromkeys(f"{item.device} {item.new_version or ''}".strip() for item in waiting):
        staged = any(item.state is FirmwareState.STAGED for item in waiting)
        effect = (
            "The next boot flashes it" if staged else "The DGX Dashboard installs it with the packages; apt does not"
        )
        message = f"Firmware is pending: {listed(names, most=3)}. {effect}."
        yield Finding(Level.WARN, message, already_so=True, settling=settling.FIRMWARE_PENDING)
