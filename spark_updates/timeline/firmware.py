"""Firmware flashes, which dpkg never sees, as changes among the others."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from datetime import datetime

from spark_updates.model.component import Category
from spark_updates.model.machine import FirmwareState, FirmwareUpdate
from spark_updates.model.record import replace
from spark_updates.model.timeline import Activation, Change, Update
from spark_updates.timeline.updates import SITTING_PAUSE

_REASON = "Firmware sets clocks, power and fans; it is flashed during the next boot."
_NO_BEARING = "It is Secure Boot's list of keys or a peripheral's firmware, and takes no part in GPU work."
_BYSTANDER = re.compile(r"\b(?:dbx?|ca|kek|secure boot|dock|mouse|keyboard|receiver|webcam|touchpad)\b", re.IGNORECASE)
_ACTIVATION = {
    FirmwareState.FLASHED: Activation.UNKNOWN,
    FirmwareState.STAGED: Activation.WAITING,
    FirmwareState.FAILED: Activation.FAILED,
}


def with_firmware(updates: list[Update], firmware: Iterable[FirmwareUpdate]) -> list[Update]:
    """A flash joins the update it follows, as the DGX Dashboard runs apt and then fwupd."""
    updates = list(updates)
    for time, flash in _distinct(firmware):
        change = _change(flash, time)
        index = bisect_right(updates, time + SITTING_PAUSE, key=lambda update: update.start)
        if index and time <= updates[index - 1].end + SITTING_PAUSE:
            host = updates[index - 1]
            changes = sorted((*host.changes, change), key=lambda item: list(Category).index(item.category))
            updates[index - 1] = replace(
                host, start=min(host.start, time), end=max(host.end, time), changes=tuple(changes)
            )
        else:
            updates.insert(index, Update(time, time, (change,)))
    return updates


def _distinct(firmware: Iterable[FirmwareUpdate]) -> list[tuple[datetime, FirmwareUpdate]]:
    """A saved record may say "staged" of a flash that a later one knows to be done."""
    flashes: dict[object, tuple[datetime, FirmwareUpdate]] = {}
    for flash in sorted(firmware, key=lambda flash: list(FirmwareState).index(flash.state)):
        if flash.time and flash.state in _ACTIVATION:
            flashes.setdefault((flash.device, flash.old_version, flash.new_version), (flash.time, flash))
    return sorted(flashes.values(), key=lambda item: (item[0], item[1].device))


def _change(flash: FirmwareUpdate, time: datetime) -> Change:
    is_bystander = _BYSTANDER.search(flash.device) is not None
    return Change(
        category=Category.FIRMWARE,
        name=flash.device if "firmware" in flash.device.lower() else f"{flash.device} firmware",
        move=f"{flash.old_version or '?'} -> {flash.new_version or '?'}",
        reason=_NO_BEARING if is_bystander else _REASON,
        old_version=flash.old_version,
        new_version=flash.new_version,
        packages=(),
        installed_at=time,
        activation=_ACTIVATION[flash.state],
        bears_on_gpu=not is_bystander,
    )
