"""`nvidia-smi --query-gpu=... --format=csv`, with any fields.

    timestamp, name, utilization.gpu [%], clocks.current.sm [MHz], power.draw [W], memory.used [MiB]
    2026/07/28 09:15:02.118, NVIDIA GB10, 96 %, 611 MHz, 13.20 W, [N/A]

With `noheader`, the fields are taken from the command line above the rows.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import tzinfo

from spark_updates.model.evidence import Evidence
from spark_updates.model.machine import GpuReading
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions, unreadable_lines
from spark_updates.readers.machine.readings import reading, says_something, with_facts

# One unknown field fails the whole query, so these are the spellings that old drivers and new both take.
_FIELDS = (
    "timestamp,name,driver_version,utilization.gpu,clocks.sm,clocks.applications.gr,power.draw,temperature.gpu,"
    "clocks_throttle_reasons.active,pcie.link.gen.current,pcie.link.width.current"
)
QUERY_ARGUMENTS = ("nvidia-smi", f"--query-gpu={_FIELDS}", "--format=csv")

_COLUMN = re.compile(r"([A-Za-z][\w.]{0,100})(?: \[[\w%/]{1,10}\])?")
_OWN_FIELD = re.compile(
    r"\w+\.[\w.]+|timestamp|index|count|pstate|hostname|compute_cap|(?:gpu_)?(?:name|serial|uuid|bus_id)"
    r"|(?:driver|kmd|vbios)_version|(?:display|persistence|addressing|compute)_(?:mode|active|attached)"
)
_MEASURE = re.compile(r"(?:clocks\w*|utilization|power|temperature|pcie|memory)\.")
_SPEED = re.compile(r"tok|tps|throughput", re.IGNORECASE)
_QUERY = re.compile(r"--query-gpu[= ][\"']?([\w.,]+)")
_VALUE_WITH_UNIT = re.compile(r"^(?:[0-9.]+ (?:%|MHz|W|MiB)$|[0-9]{4}/[0-9]{2}/[0-9]{2} )")
_VALUE = re.compile(
    r"[0-9][0-9.]*+(?: ?[\w%/]{1,5})?|0x[0-9A-Fa-f]+|(?:Not )?(?:Active|Supported)|Enabled|Disabled|\[[^\]]*\]|N/A"
)

_Row = tuple[int, dict[str, str] | None]  # a line's number and its values: none in a header, None in a damaged row


def parse_query_csv(text: str, zone: tzinfo) -> list[GpuReading]:
    """The output of QUERY_ARGUMENTS, once or repeated: a reading for each GPU each time."""
    readings = (reading(fields, zone, "nvidia-smi") for _, fields in _rows(text.split("\n")) if fields)
    return list(filter(says_something, readings))


def read(document: Document, options: ReadOptions) -> Evidence:
    rows = list(_rows(document.unclaimed_lines()))
    document.claim(number for number, _ in rows)
    evidence = with_facts([reading(fields, options.zone, document.name) for _, fields in rows if fields])
    if broken := [number for number, fields in rows if fields is None]:
        evidence.warnings.append(unreadable_lines(document.source, "nvidia-smi CSV", broken))
    return evidence


def _rows(lines: Sequence[str]) -> Iterator[_Row]:
    names: list[str] = []
    started = False
    for number, line in enumerate(lines, 1):
        if not names and "." not in line and "driver_version" not in line:
            continue
        cells = _cells(line)
        if query := _QUERY.search(line):
            names, started = _header(query[1].split(",")) or [], False
        elif header := _header(cells):
            names, started = header, True
            yield number, {}
        elif len(cells) == len(names) and _fits(names, cells):
            started = True
            yield number, dict(zip(names, cells, strict=True))
        elif started and names and len(cells) > 1 and any(_VALUE_WITH_UNIT.search(cell) for cell in cells):
            yield number, None
        elif line.strip(" #`\\") and (started or "--format" not in line):
            names = []


def _cells(line: str) -> list[str]:
    """A log that has been through a spreadsheet may have quotes, other separators and decimal commas."""
    line = line.strip()
    separator = ";" if ";" in line else "\t" if "\t" in line else ","
    return [cell.strip(' "').replace(",", ".") for cell in line.removesuffix(separator).split(separator)]


def _header(cells: list[str]) -> list[str] | None:
    """A table that also has columns of the user's own is left to the table reader."""
    if not _COLUMN.fullmatch(cells[0]):
        return None
    names = [found[1].lower() for cell in cells if (found := _COLUMN.fullmatch(cell))]
    foreign = [name for name in names if not _OWN_FIELD.fullmatch(name)]
    is_query = any(_MEASURE.match(name) or name == "driver_version" for name in names)
    # Drivers add fields, so a long header may hold a few that are unknown.
    is_own = len(names) == len(cells) and 20 * len(foreign) <= len(names) and not any(map(_SPEED.search, names))
    return names if is_query and is_own else None


def _fits(names: Sequence[str], cells: Sequence[str]) -> bool:
    """Tells a row from prose that happens to have as many commas."""
    pairs = zip(names, cells, strict=True)
    measures = (cell for name, cell in pairs if _MEASURE.match(name) or name == "driver_version")
    return all(_VALUE.fullmatch(cell) for cell in measures)
