"""`ollama ps`, where a model is split between the processor and the GPU.

NAME          ID              SIZE     PROCESSOR          UNTIL
small:8b      365c0bd3c000    9.1 GB   11%/89% CPU/GPU    4 minutes from now
"""

import re

from spark_updates.knowledge.engines import OLLAMA
from spark_updates.model.evidence import Evidence
from spark_updates.model.runs import EngineSetup
from spark_updates.model.settings import ON_THE_CPU
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions

_ROW = re.compile(r"\s*(\S{1,200}) +[0-9a-f]{12} +[0-9.]{1,6} [GM]B +(?:([0-9]{1,2})%/[0-9]{1,2}% CPU/GPU|100% [GC]PU)")
_VERSION = re.compile(r"(?<![\w.])v?([0-9]{1,2}\.[0-9]{1,3}\.[0-9]{1,3})(?![\w.]\w)")


def read(document: Document, options: ReadOptions) -> Evidence:
    """Ollama chooses the split, so beside two of its versions it is their doing and no setting."""
    rows = [(number, row) for number, line in enumerate(document.lines, 1) if (row := _ROW.match(line))]
    evidence = Evidence()
    is_a_setting = len(set(_VERSION.findall(document.text))) < 2 and len({row[1] for _, row in rows}) == 1
    for number, row in rows:
        if is_a_setting:
            share = f"{row[2] or (100 if row[0].endswith('100% CPU') else 0)}%"
            evidence.setups.append(EngineSetup(document.name, number, OLLAMA, flags={ON_THE_CPU: share}))
        if row[2]:
            said = f"{row[2]}% of {row[1]} is on the CPU"
            evidence.warnings.append(f"{document.name}, line {number}: {said}, which slows all of it.")
    return evidence
