"""`dpkg -l`, whole or filtered through grep.

    ii  libc6:arm64               2.39-0ubuntu8.8              arm64  GNU C Library: Shared libraries
    hi  nvidia-driver-580-open    580.173.02-0ubuntu0.24.04.1  arm64  NVIDIA driver (open kernel) metapackage

The first letter is what was asked for, and the second what is so.
"""

import re

from spark_updates.model.evidence import Evidence
from spark_updates.model.packages import InstalledPackage
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions
from spark_updates.readers.pending.installed import by_name

_ROW = re.compile(
    r"\s*+([uihrp])([ncHUFWti])R?\s++([a-z0-9][a-z0-9+.-]++)(?::([a-z0-9-]++))?\s++(\d[\w.+~:-]*+|<none>)"
    r"(?:\s++(all|amd64|arm64|armel|armhf|i386|ppc64el|riscv64|s390x))?(?:\s|$)"
)
_HEADER = ("Desired=Unknown", "| Status=Not", "|/ Err?=", "||/ Name", "+++-==")
_STATES = {
    "i": "installed",
    "H": "half-installed",
    "U": "unpacked",
    "F": "half-configured",
    "W": "triggers-awaited",
    "t": "triggers-pending",
}


def read(document: Document, options: ReadOptions) -> Evidence:
    packages: list[InstalledPackage] = []
    for number, line in enumerate(document.unclaimed_lines(), 1):
        row = _ROW.match(line)
        if row and _is_row(row):
            document.claim([number])
            if row[2] in _STATES:
                arch = row[6] or row[4]
                packages.append(InstalledPackage(row[3], row[5], arch, held=row[1] == "h", state=_STATES[row[2]]))
        elif line.lstrip().startswith(_HEADER):
            document.claim([number])
    return Evidence(installed=by_name(packages))


def _is_row(row: re.Match[str]) -> bool:
    """Without the architecture column, prose such as "it took 5.2 s" or "hi all 2 questions" has the same shape."""
    return bool(row[6]) or (row[1] + row[2] in ("ii", "hi", "rc", "iU", "iF", "iH") and "-" in row[5])
