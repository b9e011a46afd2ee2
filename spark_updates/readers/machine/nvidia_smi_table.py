"""The table that `nvidia-smi` prints. It shows no clock.

Tue Jul 28 09:15:02 2026
+------------------------------------------------------------------------+
| NVIDIA-SMI 580.173.02     Driver Version: 580.173.02   CUDA Version: 13.0 |
|   0  NVIDIA GB10            On  | 0000000F:01:00.0 Off |            N/A |
| N/A   78C    P0     42W /  N/A  | Not Supported        |  96%   Default |
"""

import re

from spark_updates.model.evidence import Evidence
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions
from spark_updates.readers.machine.readings import reading, with_facts

_TITLE = re.compile(r"\| ?NVIDIA-SMI \S+ (?:Driver|KMD) Version: (\S+)")
_GPU = re.compile(r"\| ?\d{1,2} ([^|]+) (?:On|Off|N/A|TCC|WDDM) ?\| ?\w{4,8}:\w\w:")
_FIGURES = re.compile(r"\| ?(?:\d+%|N/A|ERR!) (\S+) (?:P\d+|N/A|ERR!) (\S+) / [^|]+\|[^|]+\| ?(\S+) \S")
_BORDER = re.compile(r"[+|][-=—–+|\\]{10,}")
_LONGEST_ROW = 300


def read(document: Document, options: ReadOptions) -> Evidence:
    gpus: list[dict[str, str]] = []
    table: dict[str, str] = {}
    above, inside = "", False
    for number, line in enumerate(document.lines, 1):
        row = " ".join(line[:_LONGEST_ROW].split())
        if title := _TITLE.match(row):
            table, inside = {"timestamp": above, "driver_version": title[1]}, True
            gpus.append(dict(table))
        elif gpu := _GPU.match(row):
            _current(gpus, table, "name")["name"], inside = gpu[1], True
        elif figures := _FIGURES.match(row):
            names = ("temperature.gpu", "power.draw", "utilization.gpu")
            _current(gpus, table, names[0]).update(zip(names, figures.groups(), strict=True))
            inside = True
        elif row and not _BORDER.match(row):
            inside = inside and row.startswith("|") and not _starts_other_table(row, document.lines[number - 2])
            table, above = table if inside else {}, row
        if inside and row:
            document.claim([number])
    return with_facts([reading(fields, options.zone, document.name) for fields in gpus])


def _current(gpus: list[dict[str, str]], table: dict[str, str], field: str) -> dict[str, str]:
    """The GPU that this field belongs to: a new one when the last already has it, or has its figures."""
    if not gpus or field in gpus[-1] or "temperature.gpu" in gpus[-1]:
        gpus.append(dict(table))
    return gpus[-1]


def _starts_other_table(row: str, line_above: str) -> bool:
    """After a blank line, nvidia-smi goes on with a border; a Markdown table opens with its columns."""
    return not line_above.strip() and row.count("|") > 2
