"""`fwupdmgr get-history --json` and `get-updates --json`.

    {"Devices": [{"Name": "System Firmware", "Version": "1.2", "Modified": 1785173700, "UpdateState": 2,
                  "Flags": ["historical"], "Releases": [{"Version": "1.3"}]}]}

In the history, the device's version is the old one.
"""

from typing import Any

from spark_updates.model.evidence import Evidence
from spark_updates.model.machine import FirmwareState
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions, unreadable_lines
from spark_updates.readers.json_values import as_number, as_text, find_damaged_json, find_json, member, objects
from spark_updates.readers.machine.boots import from_epoch
from spark_updates.readers.machine.firmware import Entry, firmware_evidence


def read(document: Document, options: ReadOptions) -> Evidence:
    entries: list[Entry] = []
    for block in find_json(document):
        if devices := [device for device in objects(member(block.value, "Devices")) if "Releases" in device]:
            document.claim(block.lines)
            entries += filter(None, map(_entry, devices))
    evidence = firmware_evidence(entries, document.name)
    damaged = [block for block in find_damaged_json(document) if '"Devices"' in block.text]
    if broken := [number for block in damaged for number in block.lines]:
        document.claim(broken)
        evidence.warnings.append(unreadable_lines(document.source, "fwupd's JSON", broken))
    return evidence


def _entry(device: dict[str, Any]) -> Entry | None:
    release = next(iter(objects(device["Releases"])), {})
    name, guids = as_text(device.get("Name")), _texts(device.get("Guid"))
    old, new = as_text(device.get("Version")), as_text(release.get("Version"))
    if _is_history(device, release):
        state, modified = as_text(device.get("UpdateState")) or "", as_number(device.get("Modified")) or 0
        return Entry(name, guids, old, new, state.removesuffix(".0"), from_epoch(int(modified)))
    is_offered = new not in (None, old) and "is-downgrade" not in _texts(release.get("Flags"))
    return Entry(name, guids, old, new, FirmwareState.OFFERED) if is_offered else None


def _is_history(device: dict[str, Any], release: dict[str, Any]) -> bool:
    """get-updates and get-devices have the same shape, and also say Success for a UEFI device."""
    if "historical" in _texts(device.get("Flags")):
        return True
    has_one_release = len(objects(device["Releases"])) == 1 and release.get("Version") != device.get("Version")
    return has_one_release and "Modified" in device and "is-upgrade" not in _texts(release.get("Flags"))


def _texts(value: object) -> list[str]:
    return [text for item in (value if isinstance(value, list) else [value]) if (text := as_text(item))]
