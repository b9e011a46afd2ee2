"""What the readers of fwupd's records share."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime

from spark_updates.model.evidence import Evidence
from spark_updates.model.machine import FirmwareState, FirmwareUpdate
from spark_updates.model.record import Struct
from spark_updates.readers.machine.boots import clock_was_set

# A Spark may call all three "UEFI Device Firmware".
_SPARK_DEVICES = {
    "b488217b-3895-4fc0-b1bf-ab7005a2d45a": "SoC firmware",
    "3d13c989-e6a8-4ead-95ee-921f09868f65": "Embedded controller",
    "dd1a238a-5f8e-46bd-9401-a88da99c5a96": "USB-C power controller",
}
_STATES_BY_SPELLING = {
    FirmwareState.STAGED: ("1", "pending", "4", "needs reboot"),
    FirmwareState.FLASHED: ("2", "success"),
    FirmwareState.FAILED: ("3", "failed", "5", "failed transient", "transient failure"),
    FirmwareState.OFFERED: ("offered",),
}
_STATES = {spelling: state for state, spellings in _STATES_BY_SPELLING.items() for spelling in spellings}
_PACKED_VERSION = re.compile(r"0x[0-9a-fA-F]{1,8}|[1-9][0-9]{7,8}")


class Entry(Struct, frozen=True):
    """One device, as fwupd spells it."""

    name: str | None
    guids: Sequence[str]
    old_version: str | None
    new_version: str | None
    state: str | None  # fwupd's number or word for it, or "offered"
    time: datetime | None = None


def firmware_evidence(entries: Iterable[Entry], source: str) -> Evidence:
    evidence = Evidence()
    for entry in entries:
        guids = [guid.lower() for guid in entry.guids]
        guid = next((guid for guid in guids if guid in _SPARK_DEVICES), guids[0] if guids else None)
        device = _SPARK_DEVICES.get(guid or "") or entry.name or "Unnamed device"
        old, new = (
            _unpacked(version) if version and guid in _SPARK_DEVICES else version
            for version in (entry.old_version, entry.new_version)
        )
        time = entry.time if entry.time and clock_was_set(entry.time) else None
        if state := _STATES.get((entry.state or "").lower().replace("-", " ")):
            evidence.firmware.append(FirmwareUpdate(device, old, new, time, state, guid, source))
            if time is None and state is not FirmwareState.OFFERED:
                evidence.warnings.append(f"{source}: fwupd gives no time for {device} {new or old}, so it has no date.")
        elif new:
            evidence.warnings.append(f"{source}: left out {device} {new}: fwupd does not say whether it was flashed.")
    return evidence


def _unpacked(version: str) -> str:
    """NVIDIA writes 0x03000508 as 3.5.8."""
    if not _PACKED_VERSION.fullmatch(version):
        return version
    number = int(version, 0)
    return f"{number >> 24}.{number >> 8 & 0xFFFF}.{number & 0xFF}"
