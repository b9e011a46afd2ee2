"""An environment's `conda-meta/history`, as conda, mamba and micromamba write it.

==> 2026-07-05 19:00:00 <==
# cmd: conda update -p /home/me/serve pytorch
-conda-forge/linux-aarch64::pytorch-2.9.0-cuda130_py312_0
+conda-forge/linux-aarch64::pytorch-2.9.0-cpu_generic_py312_0
"""

import re
from datetime import datetime, tzinfo

from spark_updates.knowledge.package_rules import load_python_rules
from spark_updates.model.evidence import Evidence
from spark_updates.model.record import Struct, field
from spark_updates.model.stack import Distribution
from spark_updates.readers.clock import to_utc
from spark_updates.readers.document import Document
from spark_updates.readers.environments.moves import change_of, paired
from spark_updates.readers.environments.way_back import UNNAMED
from spark_updates.readers.format import ReadOptions, unreadable_lines

_HEADING = re.compile(r"==> ([0-9]{4}-[0-9-]{5} [0-9:]{8}) <==")
_PACKAGE = re.compile(r"([-+])(?:\S{1,500}::)?([\w.+-]{1,200})-([\w.+!]{1,80})-([\w.+]{1,120})", re.ASCII)
_TOOL = re.compile(r"# cmd: (?:\S{0,500}/)?(micromamba|mamba|conda)\b")
_PREFIX = re.compile(r" (?:-p|--prefix)[ =](/\S{1,500})")


class _Block(Struct):
    line: int
    time: datetime
    tool: str = "conda"
    sides: dict[str, list[Distribution]] = field(default_factory=lambda: {"-": [], "+": []})


def read(document: Document, options: ReadOptions) -> Evidence:
    path = document.source.path
    if path and path.absolute().parent.name == "conda-meta":
        return read_history(document, str(path.absolute().parent.parent), options.zone)
    named = (_PREFIX.search(line) for line in document.lines if line.lstrip().startswith("# cmd:"))
    return read_history(document, next((found[1] for found in named if found), UNNAMED), options.zone)


def read_history(document: Document, place: str, zone: tzinfo) -> Evidence:
    blocks, damaged = _blocks(document, zone)
    rules = load_python_rules()
    moves = (paired(block.sides["-"], block.sides["+"], document.name, block.line) for block in blocks)
    return Evidence(
        changes=[change_of(together, place, rules) for together in moves if together],
        warnings=[unreadable_lines(document.source, "conda's history", damaged)] if damaged else [],
    )


def _blocks(document: Document, zone: tzinfo) -> tuple[list[_Block], list[int]]:
    blocks, damaged = [], []
    block = None
    for number, line in enumerate(map(str.strip, document.unclaimed_lines()), 1):
        if heading := _HEADING.fullmatch(line):
            try:
                blocks.append(block := _Block(number, to_utc(datetime.fromisoformat(heading[1]), zone)))
            except ValueError:
                block = None
                damaged.append(number)
        elif block and (package := _PACKAGE.fullmatch(line)):
            sign, name, version, build = package.groups()
            block.sides[sign].append(Distribution(name.lower(), version, block.time, block.tool, build))
        elif block and line.startswith("# "):
            block.tool = tool[1] if (tool := _TOOL.match(line)) else block.tool
        elif block and line.startswith(("+", "-")) and "::" in line:
            damaged.append(number)
        elif line:
            block = None
            continue
        document.claim([number] if line else [])
    return blocks, damaged
