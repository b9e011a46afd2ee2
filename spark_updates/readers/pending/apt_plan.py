"""`apt-get -s`, and what apt prints before it asks whether to go on.

    The following packages will be upgraded:                 (apt 3: "Upgrading:")
      libc6
    1 upgraded, 0 newly installed, 0 to remove and 0 not upgraded.
    Inst libc6 [2.39-0ubuntu8.7] (2.39-0ubuntu8.8 Ubuntu:24.04/noble-updates [arm64])
    Remv gawk [1:5.2.1-2build3]

Only a simulation has the last two lines, and they alone are never translated. As in dpkg.log, a downgrade looks like
an upgrade there until its versions are compared.
"""

import re

from spark_updates.model.evidence import Evidence
from spark_updates.model.packages import Action, PackageEvent
from spark_updates.model.pending import Plan, PlanKind
from spark_updates.model.record import Struct, field
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions, unreadable_lines

_STEP = re.compile(
    r"(Inst|Remv|Purg|Conf) ++([^\s:\[(]++)(?::(\S++))?(?: ++\[(\d[^\s\]]*+)\])?"
    r"(?: ++\((\d[^\s)]*+) ([^\[]*+)(?:\[([\w-]++)\])?)?(?= *+(?:$|[\[)]|broken))"
)
_STEP_START = ("Inst ", "Remv ", "Purg ")
# With -V each name has its versions. A star marks a purge.
_NAME = re.compile(r"([a-z0-9][a-z0-9+.-]++)(?::([a-z0-9]++))?\*?(?: \((?:(\d\S*+) => )?(\d[^\s)]*+)\))?(?: ++|$)")
_REASON = re.compile(r" \(due to [^()]*+\)")
_SUMMARY = re.compile(r"\d{1,6} (?:upgraded|to upgrade), \d{1,6} (?:newly installed|to newly install), |Upgrading: \d")
_UNMET = "The following packages have unmet dependencies"
_NOT_COUNTED = re.compile(r"and \d{1,6} not |Not Upgrading")
_HEADINGS: dict[str, Action | str] = {
    "The following packages will be upgraded:": Action.UPGRADE,
    "Upgrading:": Action.UPGRADE,
    "The following NEW packages will be installed:": Action.INSTALL,
    "The following NEW packages will be installed": Action.INSTALL,  # British English
    "Installing:": Action.INSTALL,
    "Installing dependencies:": Action.INSTALL,
    "The following packages will be REMOVED:": Action.REMOVE,
    "The following packages will be REMOVED": Action.REMOVE,
    "REMOVING:": Action.REMOVE,
    "The following packages will be DOWNGRADED:": Action.DOWNGRADE,
    "DOWNGRADING:": Action.DOWNGRADE,
    "The following packages have been kept back:": "kept back",
    "Not upgrading:": "kept back",
    "The following upgrades have been deferred due to phasing:": "phased",
    "Not upgrading yet due to phasing:": "phased",
    "The following held packages will be changed:": "held",
    "Changing held packages:": "held",
}


class _Draft(Struct):
    """One call of apt."""

    steps: dict[tuple[str, str | None], PackageEvent] = field(default_factory=dict)
    named: list[PackageEvent] = field(default_factory=list)
    lists: dict[str, list[str]] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)
    headings: set[str] = field(default_factory=set)
    announced: int | None = None
    resolving: bool = False  # `apt update` reads the package lists too, and its errors are no plan's
    error: str | None = None

    def ends_before(self, line: str) -> bool:
        opens = line in _HEADINGS or line.startswith("Reading package lists") or _SUMMARY.match(line) is not None
        return opens and bool(self.announced is not None or self.steps or self.error or line in self.headings)

    def plan(self, source: str) -> Plan | None:
        stepped = {name for name, _ in self.steps}
        # The lists make up for a simulation that was cut off.
        events = (*self.steps.values(), *(event for event in self.named if event.name not in stepped))
        if not (events or self.lists or self.error) and self.announced is None:
            return None
        kind = PlanKind.SIMULATION if self.steps or self.announced == 0 else PlanKind.PROMPT
        kept_back, phased, held = (tuple(self.lists.get(key, ())) for key in ("kept back", "phased", "held"))
        return Plan(
            source,
            events,
            kind,
            kept_back,
            phased,
            held,
            self.announced,
            self.error,
            origins=tuple(self.origins.items()),
        )


def read(document: Document, options: ReadOptions) -> Evidence:
    drafts = [_Draft()]
    broken: list[int] = []
    heading, indented = None, False
    for number, raw in enumerate(document.unclaimed_lines(), 1):
        line = " ".join(raw.split())
        if drafts[-1].ends_before(line):
            drafts.append(_Draft())
        draft = drafts[-1]
        if line in _HEADINGS:
            # apt 3's headings are words that anyone writes, so their lists must keep the indent.
            heading, indented = _HEADINGS[line], not line.startswith("The following")
            draft.headings.add(line)
        elif heading and (names := _names(line)) and (raw[0].isspace() or not indented):
            # A forum may strip the indent; where it is kept, a line without it is something else.
            indented = raw[0].isspace()
            _add_names(draft, heading, names, document.name, number)
        else:
            heading = heading if not line and not indented else None
            if not _add_line(draft, line, document.name, number):
                broken += [number] if line.startswith(_STEP_START) else []
                continue
        document.claim([number])
    plans = [plan for draft in drafts if (plan := draft.plan(document.name))]
    warnings = [unreadable_lines(document.source, "apt's plan", broken)] if broken and plans else []
    return Evidence(plans=plans, warnings=warnings)


def _names(line: str) -> list[re.Match[str]]:
    """Empty unless the line is nothing but package names."""
    text = _REASON.sub("", line)
    names: list[re.Match[str]] = []
    while name := _NAME.match(text, names[-1].end() if names else 0):
        names.append(name)
    return names if names and names[-1].end() == len(text) else []


def _add_names(draft: _Draft, heading: Action | str, names: list[re.Match[str]], source: str, number: int) -> None:
    for name, arch, old, new in (found.groups() for found in names):
        if isinstance(heading, Action):
            old, new = (new, None) if heading.removes else (old, new)
            draft.named.append(PackageEvent(name, arch, heading, old, new, source=source, line=number))
        else:
            draft.lists.setdefault(heading, []).append(name)


def _add_line(draft: _Draft, line: str, source: str, number: int) -> bool:
    if step := _STEP.match(line):
        return _add_step(draft, step, source, number)
    if _SUMMARY.match(line):
        draft.announced = sum(map(int, re.findall(r"\d{1,6}", _NOT_COUNTED.split(line)[0])))
    elif line.startswith(("Building dependency tree", "Calculating upgrade", "Solving dependencies", _UNMET)):
        draft.resolving = True
    elif line.startswith(("E: ", "Error: ")) and draft.resolving and draft.announced is None and not draft.steps:
        draft.error = draft.error or line.partition(" ")[2]
    else:
        return False
    return True


def _add_step(draft: _Draft, step: re.Match[str], source: str, number: int) -> bool:
    verb, name, foreign_arch, old, new, origins, arch = step.groups()
    if verb == "Conf":
        return True
    if verb == "Inst" and new:
        action = Action.UPGRADE if old else Action.INSTALL
    elif verb != "Inst":
        action, new = Action.REMOVE if verb == "Remv" else Action.PURGE, None
    else:
        return False
    if origins:
        draft.origins[name] = origins.strip(" )")
    config_only = verb == "Purg" and old is None
    event = PackageEvent(
        name, foreign_arch or arch, action, old, new, config_only=config_only, source=source, line=number
    )
    # To break a conflict, apt may remove a package and install it again.
    earlier = draft.steps.get((name, foreign_arch))
    if earlier is None or earlier.action.removes:
        draft.steps[name, foreign_arch] = event
    return True
