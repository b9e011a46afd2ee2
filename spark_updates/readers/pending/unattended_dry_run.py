"""`unattended-upgrade --dry-run`: the dpkg commands that it would run and, with -v, its list of names.

    Option --dry-run given, *not* performing real actions
    Packages that will be upgraded: libc6 tzdata
    /usr/bin/dpkg --status-fd 10 --unpack /var/cache/apt/archives/tzdata_2026c-1_all.deb

Its log has the same list, after a time, for runs that really happened. Those are no plan.
"""

import re
from urllib.parse import unquote

from spark_updates.model.evidence import Evidence
from spark_updates.model.names import is_package_name
from spark_updates.model.packages import Action, PackageEvent
from spark_updates.model.pending import Plan, PlanKind
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions

_STAMP = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d++ [A-Z]++ ")
_FILE = re.compile(r"(?:\d++-)?([a-z0-9][a-z0-9+.-]++)_([^_]++)_([a-z0-9]++)\.deb")
_START, _LIST = "Starting unattended upgrades script", "Packages that will be upgraded:"
_NOTHING = "No packages found that can be upgraded unattended"
_REMARKS = ("Allowed origins are", "Initial blacklist", "Initial whitelist", "Writing dpkg log", "All upgrades")


def read(document: Document, options: ReadOptions) -> Evidence:
    events: dict[str, PackageEvent] | None = None
    is_dry = has_list = has_unnamed = False
    for number, raw in enumerate(document.unclaimed_lines(), 1):
        words = " ".join(raw.split())
        line = _STAMP.sub("", words, 1)
        is_to_come = is_dry or line == words
        if line == _START:
            events, is_dry = None, False
        elif line.startswith("Option --dry-run given"):
            is_dry = True
        elif line.startswith((_LIST, _NOTHING)) and is_to_come:
            has_list = True
            names = filter(is_package_name, (word.partition(":")[0] for word in line.partition(":")[2].split()))
            events = {name: _upgrade(name, None, None, document.name, number) for name in names}
        elif line.partition(" ")[0].endswith("/dpkg") and " --status-fd " in line:
            for found in filter(None, (_FILE.fullmatch(word.rpartition("/")[2]) for word in line.split())):
                events = events or {}
                events[found[1]] = _upgrade(found[1], unquote(found[2]), found[3], document.name, number)
            has_unnamed = has_unnamed or "--recursive" in line  # past a few files, apt names only their folder
        elif not line.startswith(_REMARKS):
            continue
        document.claim([number])
    if has_unnamed and not has_list:
        cause = "it names only some of its packages. Add -v to --dry-run, and 2>&1 to save it"
        return Evidence(plans=[Plan(document.name, (), error=cause)])
    if events is None:
        return Evidence()
    return Evidence(plans=[Plan(document.name, tuple(events.values()), PlanKind.UPGRADABLE, unattended=True)])


def _upgrade(name: str, version: str | None, arch: str | None, source: str, number: int) -> PackageEvent:
    """Neither the list nor dpkg's command says what is installed now."""
    return PackageEvent(name, arch, Action.UPGRADE, None, version, source=source, line=number)
