"""`ollama ps`, where a model is split between the processor and the GPU.

NAME          ID              SIZE     PROCESSOR          UNTIL
small:8b      365c0bd3c000    9.1 GB   11%/89% CPU/GPU    4 minutes from now
"""

import re

from spark_updates.model.evidence import Evidence
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions

_ROW = re.compile(r"\s*(\S{1,200}) +[0-9a-f]{12} +[0-9.]{1,6} [GM]B +(?:([0-9]{1,2})%/[0-9]{1,2}% CPU/GPU|100% [GC]PU)")


def read(document: Document, options: ReadOptions) -> Evidence:
    """A model too large for the GPU is split by design, so alone a split is only worth a word."""
    rows = [(number, row) for number, line in enumerate(document.lines, 1) if (row := _ROW.match(line))]
    evidence = Evidence()
    for number, row in rows:
        if row[2]:
            said = f"{row[2]}% of {row[1]} is on the CPU"
            evidence.warnings.append(f"{document.name}, line {number}: {said}, which slows all of it.")
    return evidence
