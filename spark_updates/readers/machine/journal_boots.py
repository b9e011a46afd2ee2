"""`journalctl --list-boots`: as systemd 250 and older print it, as a table, and as JSON.

-1 0a1b2c3d4e5f60718293a4b5c6d7e8f9 Thu 2026-07-23 18:20:01 UTC—Mon 2026-07-27 17:38:40 UTC
  0 f9e8d7c6b5a4938271605f4e3d2c1b0a Mon 2026-07-27 19:40:02 CEST Tue 2026-07-28 11:00:00 CEST
[{"index":0,"boot_id":"f9e8d7c6b5a4938271605f4e3d2c1b0a","first_entry":1785174002000000,"last_entry":...}]
"""

import re

from spark_updates.model.evidence import Evidence
from spark_updates.model.machine import Boot
from spark_updates.readers.dates import parse_date
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions, unreadable_lines
from spark_updates.readers.json_values import as_text, find_json, objects
from spark_updates.readers.machine.boots import from_epoch, trusted_boots

_ROW = re.compile(r"^[ \t`]*+-?\d{1,6}[ \t]++([0-9a-f]{32})[ \t]++(.*)", re.MULTILINE)
_FIRST_ENTRY = re.compile(r"(?:\S{2,6} )?(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) ([A-Za-z]{3,5}|[+-]\d\d(?:\d\d)?)\b")
_HEADER = re.compile(r"^[ \t]*+IDX[ \t]++BOOT ID\b", re.MULTILINE)


def read(document: Document, options: ReadOptions) -> Evidence:
    boots, broken, unknown_zones = _from_json(document), [], set()
    document.claim(document.line_at(header.start()) for header in _HEADER.finditer(document.text))
    for row in _ROW.finditer(document.text):
        number, entry = document.line_at(row.start()), _FIRST_ENTRY.match(row[2])
        wall = parse_date(entry[1]) if entry else None
        if not entry or not wall:
            if boots:  # on its own, the line may be a checksum
                broken.append(number)
            continue
        document.claim([number])
        stamp = wall
        # An abbreviation can name several zones, so the machine's own is tried first.
        if options.zone.tzname(wall.value) != entry[2]:
            stamp = parse_date(f"{entry[1]} {entry[2]}") or wall
            if stamp.zone_assumed:
                unknown_zones.add(entry[2])
        boots.append(Boot(stamp.utc(options.zone), boot_id=row[1], source=document.name))
    evidence = trusted_boots(boots, document.name)
    evidence.warnings += [
        f"{document.name}: {name} does not name one zone, so its boots are read as {options.zone}. Name it with --tz."
        for name in sorted(unknown_zones)
    ]
    if broken:
        evidence.warnings.append(unreadable_lines(document.source, "a list of boots", broken))
    return evidence


def _from_json(document: Document) -> list[Boot]:
    boots = []
    for block in find_json(document) if "first_entry" in document.text else ():
        found = [
            Boot(time, boot_id=as_text(item["boot_id"]), source=document.name)
            for item in objects(block.value)
            if "boot_id" in item and (time := from_epoch(item.get("first_entry"), per_second=1_000_000))
        ]
        if found:
            document.claim(block.lines)
        boots += found
    return boots
