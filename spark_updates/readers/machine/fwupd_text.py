"""`fwupdmgr get-history` and `get-updates`, in English. The times are in UTC, though nothing says so.

├─UEFI Device Firmware:
│ │   Device ID:          0123456789abcdef0123456789abcdef01234567
│ │   Previous version:   1.2
│ │   Update State:       Success
│ │   Last modified:      2026-07-27 17:35
│ └─System Update:
│       New version:      1.3
"""

import re
from datetime import UTC

from spark_updates.model.evidence import Evidence
from spark_updates.model.machine import FirmwareState
from spark_updates.model.record import Struct, field
from spark_updates.readers.dates import parse_date
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions
from spark_updates.readers.machine.firmware import Entry, firmware_evidence

_TREE = "│├└─|`-? \t"  # a terminal with no Unicode shows question marks
_FIELD = re.compile(r"([A-Z][A-Za-z ]{1,24}): +(\S.*)")
_LABELS = ("Device ID", "Previous version", "Current version", "New version", "Update State", "Last modified")
_GUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class _Device(Struct):
    name: str | None
    fields: dict[str, str] = field(default_factory=dict)
    guids: list[str] = field(default_factory=list)


def read(document: Document, options: ReadOptions) -> Evidence:
    devices: list[_Device] = []
    above = ""
    for number, line in enumerate(document.lines, 1):
        text = line.strip(_TREE)
        label, value = found.groups() if (found := _FIELD.match(text)) else ("", text)
        if label == "Device ID" or (label == "Previous version" and (not devices or label in devices[-1].fields)):
            devices.append(_Device(above.removesuffix(":") if above.endswith(":") else None))
        if devices and label in _LABELS:
            devices[-1].fields.setdefault(label, value)
        if devices and label in ("GUID", "GUIDs", "") and (guid := _GUID.match(value)):
            devices[-1].guids.append(guid[0])
        if devices and (label in _LABELS or (line.startswith("│") and not line.rstrip().endswith("│"))):
            document.claim([number])
        above = text or above
    return firmware_evidence(filter(None, map(_entry, devices)), document.name)


def _entry(device: _Device) -> Entry | None:
    fields, new = device.fields, device.fields.get("New version")
    if "Previous version" in fields:
        stamp = parse_date(fields.get("Last modified", ""))
        time = stamp.utc(UTC) if stamp else None
        return Entry(device.name, device.guids, fields["Previous version"], new, fields.get("Update State"), time)
    if "Current version" in fields and new:
        return Entry(device.name, device.guids, fields["Current version"], new, FirmwareState.OFFERED)
    return None
