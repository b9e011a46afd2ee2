"""Refuses a workbook that would not fit in memory, before it is opened.

A sheet is held as a full rectangle, so two cells in opposite corners of a tiny file can ask for gigabytes.
So can one long text that many cells share.
"""

import zipfile
from xml.parsers import expat

from spark_updates.model.errors import LimitError
from spark_updates.sources import limits

_ADVICE = "Save the sheet with the results as CSV."
_MOST_CELLS = 2_000_000


def check_size(archive: zipfile.ZipFile, name: str) -> None:
    members = archive.infolist()
    if len(members) > limits.ARCHIVE_MEMBERS:
        raise LimitError(name, f"has more than the limit of {limits.ARCHIVE_MEMBERS:,} members", _ADVICE)
    # zipfile stops at the size a member declares and then fails its checksum, so reading it all proves that size.
    if sum(member.file_size for member in members) > limits.DOCUMENT_BYTES:
        raise LimitError(name, f"unpacks to more than the limit of {limits.DOCUMENT_BYTES >> 20} MiB", _ADVICE)
    size = _Size()
    for member in sorted(members, key=lambda member: "sharedstrings" not in member.filename.lower()):
        content = archive.read(member)
        if any(mark in content for mark in (b"sheetData", b"table-row", b"</si>", b":si>")):
            parser = expat.ParserCreate()
            parser.buffer_text = True
            parser.StartElementHandler, parser.CharacterDataHandler = size.element, size.text
            parser.StartDoctypeDeclHandler = _refuse_entities
            parser.Parse(content, True)
    if size.cells > _MOST_CELLS:
        raise LimitError(name, f"spans more than the limit of {_MOST_CELLS:,} cells", _ADVICE)
    if size.characters > limits.DOCUMENT_BYTES:
        raise LimitError(name, f"holds more than the limit of {limits.DOCUMENT_BYTES >> 20} MiB of text", _ADVICE)


def _refuse_entities(*_: object) -> None:
    raise ValueError("a workbook has no document type")


class _Size:
    """Follows the positions and texts of the cells in xlsx and ods sheets."""

    def __init__(self) -> None:
        self.characters = 0
        self._earlier = self._height = self._width = self._row = self._column = 0
        self._rows_repeated = self._repeated = 1
        self._shared: list[int] = []  # the lengths of xlsx's shared texts
        self._in_shared = self._refers = False

    @property
    def cells(self) -> int:
        return self._earlier + self._height * self._width

    def element(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if tag == "si":
            self._shared.append(0)
            self._in_shared = True
        elif tag in ("sheetData", "table"):
            self._earlier, self._in_shared = self.cells, False
            self._height = self._width = self._row = self._column = 0
        elif tag in ("row", "table-row"):
            self._rows_repeated = abs(int(attributes.get("table:number-rows-repeated", 1)))
            self._row, self._column = int(attributes.get("r") or self._row + self._rows_repeated), 0
        elif tag in ("c", "table-cell", "covered-table-cell"):
            self._cell(attributes)
        elif tag == "s":  # a run of spaces in ods
            self.characters += abs(int(attributes.get("text:c", 1))) * self._repeated
        # Cells that only carry a style cost nothing, and fill whole sheets.
        if tag in ("v", "is", "f") or (
            tag.endswith("table-cell") and any(key.startswith("office:") for key in attributes)
        ):
            self._height, self._width = max(self._height, self._row), max(self._width, self._column)

    def text(self, text: str) -> None:
        if self._in_shared:
            self._shared[-1] += len(text)
        elif self._refers and text.strip().isdecimal() and int(text) < len(self._shared):
            self.characters += self._shared[int(text)]
        else:
            self.characters += len(text.strip()) * self._repeated

    def _cell(self, attributes: dict[str, str]) -> None:
        across = abs(int(attributes.get("table:number-columns-repeated", 1)))
        self._column += across
        self._repeated, self._refers = across * self._rows_repeated, attributes.get("t") == "s"
        self.characters += len(attributes.get("office:string-value", "")) * self._repeated
        if place := attributes.get("r"):
            letters = place.rstrip("0123456789")
            self._row = int(place[len(letters) :])
            self._column = sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters.upper()[:-9:-1]))
