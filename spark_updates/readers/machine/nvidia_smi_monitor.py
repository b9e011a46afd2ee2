"""`nvidia-smi dmon`, where `sm` is the utilisation and `pclk` the clock.

# gpu    pwr  gtemp  mtemp     sm    mem    enc    dec    jpg    ofa   mclk   pclk
# Idx      W      C      C      %      %      %      %      %      %    MHz    MHz
    0     13     41      -     96      0      0      0      0      0      -    611
"""

import re

from spark_updates.model.evidence import Evidence
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions
from spark_updates.readers.machine.readings import reading, with_facts

_FIELDS = {"pwr": "power.draw", "gtemp": "temperature.gpu", "sm": "utilization.gpu", "pclk": "clocks.sm"}
_CELL = re.compile(r"[0-9:]+|-")


def read(document: Document, options: ReadOptions) -> Evidence:
    readings = []
    columns: list[str] = []
    for number, line in enumerate(document.lines, 1):
        cells = line.lstrip("# ").split()
        if "gpu" in cells[:3] and ("pclk" in cells or "gtemp" in cells):
            columns = cells
        elif len(cells) == len(columns) > 0 and all(map(_CELL.fullmatch, cells)):
            row = dict(zip(columns, cells, strict=True))
            fields = {field: row[column] for column, field in _FIELDS.items() if column in row}
            if "Date" in row and "Time" in row:
                fields["timestamp"] = f"{row['Date']} {row['Time']}"
            readings.append(reading(fields, options.zone, document.name))
        elif not (columns and "Idx" in cells[:3]):
            columns = [] if cells else columns
            continue
        document.claim([number])
    return with_facts(readings)
