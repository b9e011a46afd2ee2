"""`apt list --upgradable` and `apt list --installed`.

    libc6/noble-updates,noble-security 2.39-0ubuntu8.8 arm64 [upgradable from: 2.39-0ubuntu8.7]
    gawk/noble,now 1:5.2.1-2build3 arm64 [installed,upgradable to: 1:5.2.1-2ubuntu0.1]

The bracket is translated, so the old version is whatever in it starts with a digit.
"""

import re

from spark_updates.model.evidence import Evidence
from spark_updates.model.packages import Action, InstalledPackage, PackageEvent
from spark_updates.model.pending import Plan, PlanKind
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions, unreadable_lines
from spark_updates.readers.pending.installed import by_name

_ROW = re.compile(r"\s*+([a-z0-9][a-z0-9+.-]++)/(\S++)\s++(\d\S*+)\s++([a-z][a-z0-9]++)\s++\[([^\]]{1,300})\]")
_ROW_START = re.compile(r"\s*+[a-z0-9][a-z0-9+.-]++/\S++\s++\d")
_VERSION = re.compile(r"\d[A-Za-z0-9.+~:-]*")
_PREAMBLE = ("Listing...", "WARNING: apt does not have a stable CLI")


def read(document: Document, options: ReadOptions) -> Evidence:
    events: dict[tuple[str, str], PackageEvent] = {}
    installed: list[InstalledPackage] = []
    suites: dict[str, str] = {}
    broken: list[int] = []
    has_other_text = False
    for number, line in enumerate(document.unclaimed_lines(), 1):
        row = _ROW.match(line)
        if row and "now" in row[2].split(","):
            if row[5].startswith("installed"):
                installed.append(InstalledPackage(row[1], row[3], row[4]))
        elif row and (old := _VERSION.search(row[5])):
            event = PackageEvent(row[1], row[4], Action.UPGRADE, old[0], row[3], source=document.name, line=number)
            events.setdefault((row[1], row[4]), event)
            suites[row[1]] = row[2]
        elif not line.lstrip().startswith(_PREAMBLE):
            has_other_text = has_other_text or bool(line.strip())
            broken += [number] if _ROW_START.match(line) else []
            continue
        document.claim([number])
    asked = "--upgrad" in document.text or not (has_other_text or installed)
    up_to_date = asked and not broken and "Listing..." in document.text
    plan = Plan(
        document.name,
        tuple(events.values()),
        PlanKind.UPGRADABLE,
        announced=len(events) + len(broken),
        origins=tuple(suites.items()),
    )
    return Evidence(
        plans=[plan] if events or up_to_date else [],
        installed=by_name(installed),
        warnings=[unreadable_lines(document.source, "apt list", broken)] if broken and events else [],
    )
