"""What conda, mamba and micromamba print as they change an environment.

pytorch    2.9.0-cuda130_py312_0 --> 2.9.1-cpu_generic_py312_0
- pytorch  2.9.0  cuda130_py312_0      conda-forge  Cached
+ pytorch  2.9.1  cpu_generic_py312_0  conda-forge    50MB
"""

import re

from spark_updates.knowledge.package_rules import load_python_rules
from spark_updates.model.evidence import Evidence
from spark_updates.model.stack import Distribution
from spark_updates.readers.document import Document
from spark_updates.readers.environments.moves import change_of, paired
from spark_updates.readers.environments.way_back import UNNAMED
from spark_updates.readers.format import ReadOptions

_NAME, _VERSION, _BUILD = r"(\w[\w.+-]{0,200})", r"([0-9][\w.+!]{0,80})", r"([\w.+]{1,120})"
_ARROW = re.compile(rf"\s*+{_NAME}\s++(\S{{1,300}}) --> (\S{{1,300}})\s*", re.ASCII)
_SIDE = re.compile(rf"(?:^|-){_VERSION}-{_BUILD}$", re.ASCII)  # conda cuts a long one short with ~
_SIZE = r"(?:Cached|[0-9.]{1,8} ?[kMG]?B)"
_SIGNED = re.compile(rf"\s*+([-+]) {_NAME}\s++{_VERSION}\s++{_BUILD}\s++\S++\s++{_SIZE}\s*", re.ASCII)
_DONE = re.compile(r"Executing transaction|Transaction finished")
_OPENING = re.compile(r"Transaction\s*$|Collecting package metadata|The following (?:NEW )?packages will be")
_NOT_DONE = re.compile(r"DryRunExit|Dry run\.|CondaSystemExit|Aborted\.")


def read(document: Document, options: ReadOptions) -> Evidence:
    """A paste that stops at the plan is taken to have been carried out."""
    evidence, rules = Evidence(), load_python_rules()
    sides: dict[str, list[Distribution]] = {"-": [], "+": []}
    lines, first, last = document.unclaimed_lines(), 0, 0
    for number, line in enumerate(lines, 1):
        # People write "kernel 6.99.0-1001 --> 6.99.0-1002" too, but with no channel or build, and not inside a plan.
        is_condas = "::" in line or "_" in line or (first and line.startswith(" "))
        if row := _ARROW.fullmatch(line) if is_condas else None:
            if (old := _SIDE.search(row[2])) and (new := _SIDE.search(row[3])):
                for sign, side in (("-", old), ("+", new)):
                    sides[sign].append(Distribution(row[1].lower(), side[1], None, "conda", side[2]))
            elif "::" not in line:
                row = None
        elif row := _SIGNED.fullmatch(line):
            sides[row[1]].append(Distribution(row[2].lower(), row[3], None, "micromamba", row[4]))
        if row:
            document.claim([last := number])
        first = first or (number if row or _OPENING.match(line) else 0)
        is_dropped = _NOT_DONE.search(line)
        if (is_over := is_dropped or _DONE.search(line)) and first:
            document.claim(range(first, number + 1))  # or its sizes and versions would label the next speed
            first = 0
        if (is_over or number == len(lines)) and any(sides.values()):
            if is_dropped:
                evidence.warnings.append(f"{document.name}, line {number}: that install was not carried out.")
            else:
                evidence.changes.append(change_of(paired(sides["-"], sides["+"], document.name, last), UNNAMED, rules))
            sides = {"-": [], "+": []}
    return evidence
