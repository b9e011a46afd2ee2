"""Refuses a workbook that would not fit in memory, before it is opened.

A sheet is held as a full rectangle, so two cells in opposite corners of a tiny file can ask for gigabytes.
"""

import zipfile
from xml.parsers import expat

from spark_updates.model.errors import LimitError
from spark_updates.sources import limits

_ADVICE = "Save the sheet with the results as CSV."
_MOST_CELLS = 5_000_000


def check_size(archive: zipfile.ZipFile, name: str) -> None:
    members = archive.infolist()
    if len(members) > limits.ARCHIVE_MEMBERS:
        raise LimitError(name, f"has more than the limit of {limits.ARCHIVE_MEMBERS:,} members", _ADVICE)
    # zipfile stops at the size a member declares and then fails its checksum, so reading it all proves that size.
    if sum(member.file_size for member in members) > limits.DOCUMENT_BYTES:
        raise LimitError(name, f"unpacks to more than the limit of {limits.DOCUMENT_BYTES >> 20} MiB", _ADVICE)
    extent = _Extent()
    for member in members:
        content = archive.read(member)
        if b"sheetData" in content or b"table-row" in content:
            parser = expat.ParserCreate()
            parser.StartElementHandler = extent.element
            parser.StartDoctypeDeclHandler = _refuse_entities
            parser.Parse(content, True)
    if extent.cells > _MOST_CELLS:
        raise LimitError(name, f"spans more than the limit of {_MOST_CELLS:,} cells", _ADVICE)


def _refuse_entities(*_: object) -> None:
    raise ValueError("a workbook has no document type")


class _Extent:
    """Follows the positions of the cells in xlsx and ods sheets."""

    def __init__(self) -> None:
        self._earlier = self._height = self._width = self._row = self._column = 0

    @property
    def cells(self) -> int:
        return self._earlier + self._height * self._width

    def element(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if tag in ("sheetData", "table"):
            self._earlier = self.cells
            self._height = self._width = self._row = self._column = 0
        elif tag in ("row", "table-row"):
            self._row = int(attributes.get("r") or self._row + int(attributes.get("table:number-rows-repeated", 1)))
            self._column = 0
        elif tag == "c" and "r" in attributes:
            letters = attributes["r"].rstrip("0123456789")
            self._row = int(attributes["r"][len(letters) :])
            self._column = sum((ord(letter) - 64) * 26**place for place, letter in enumerate(letters.upper()[:-9:-1]))
        elif tag in ("c", "table-cell", "covered-table-cell"):
            self._column += int(attributes.get("table:number-columns-repeated", 1))
        # Cells that only carry a style cost nothing, and fill whole sheets.
        if tag in ("v", "is", "f") or any(key.startswith("office:") for key in attributes):
            self._height, self._width = max(self._height, self._row), max(self._width, self._column)
