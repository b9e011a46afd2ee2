"""Tables whose columns are what is compared: `model | v0.5 | v0.7`. Each cell is a figure, and its titles its words."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from spark_updates.readers.document import Document
from spark_updates.readers.markdown_tables import MarkdownTable, TableRow, find_tables
from spark_updates.readers.prose.mentions import Mention
from spark_updates.readers.prose.passage import MOST_CHARACTERS, Passage, label, plain
from spark_updates.readers.prose.units import SOME_SPEED, Unit
from spark_updates.readers.prose.vocabulary import Kind

_MOST_COLUMNS = 24
_MOST_LINES = 2000  # of a post
_GAP = re.compile(r"\t| {2,80}")
_TAGGED_ROW = re.compile(r"<table\b|<tr\b((?:(?!</?tr\b).){0,4000}+)</tr>", re.DOTALL)
_CELL_TAG = re.compile(r"<t[dh]\b[^<>]{0,200}>")
_SIDES = (Kind.VERSION, Kind.EARLIER, Kind.LATER)
_WORKED_OUT = re.compile(
    r"\b(?:change|delta|diff(?:erence)?|speed-?up|ratio|gain|slowdown|drop|std\w{0,4})\b|[Δ%]", re.I
)
_NO_SPEED = re.compile(
    r"mem|ram\b|accura|loss|power|temp|size|accept|clock|util|error|score|perplex|count|\bgb\b", re.I
)


def tables_in(document: Document) -> list[MarkdownTable]:
    """Those with pipes or tags, and those with tabs or aligned columns that have a column to each side."""
    marked = [table for table in (*find_tables(document), *_tagged(document)) if len(table.header) <= _MOST_COLUMNS]
    return [table for table in (*marked, *_aligned(document)) if document.claimed.isdisjoint(table.lines)]


def has_a_column_to_each_side(header: Sequence[str]) -> bool:
    """Before and after, main and PR, or v0.5 and v0.7."""
    if len(header) > _MOST_COLUMNS:
        return False
    titles = [label(name) for name in header]
    sides = {tuple(item.word for item in title.found if item.kind in _SIDES) for title in titles}
    return len(sides - {()}) > 1 and not any(title.has(Kind.FIGURE) for title in titles)


def has_several_speeds(cells: Sequence[str]) -> bool:
    firsts = (item for cell in cells[:_MOST_COLUMNS] for item in label(cell).found[:2] if item.kind is Kind.FIGURE)
    return sum(item.unit is not None and item.unit.is_speed for item in firsts) > 1


def read_cells(table: MarkdownTable, usual: Unit | None) -> Iterator[Passage]:
    """`usual` is the unit that the words above the table last used."""
    columns = [label(name, table.line) for name in table.header]
    units = [next((item.unit for item in column.found if item.unit), None) for column in columns]
    if any(item.word in ("gain", "speedup") for column in columns for item in column.found):
        usual = usual if usual and usual.is_speed else SOME_SPEED
    for row in table.rows:
        cells = [label(cell, row.line) for cell in row.cells[: len(columns)]]
        naming = [place for place, cell in enumerate(cells) if place == 0 or not (_value(cell) or units[place])]
        titles = [
            label(f"{columns[place].text} {cells[place].text}", row.line) if _value(cells[place]) else cells[place]
            for place in naming
        ]
        row_unit = next((item.unit for title in titles for item in title.found if item.kind is Kind.UNIT), units[0])
        is_work = any(title.has(Kind.MODEL, Kind.PREFILL, Kind.DECODE) for title in titles)
        is_other = any(_NO_SPEED.search(title.text) for title in titles) and not is_work
        for place, (column, cell) in enumerate(zip(columns, cells, strict=False)):
            if place in naming or not (figure := _value(cell)) or _WORKED_OUT.search(column.text):
                continue
            implied = [usual, SOME_SPEED if is_work else None] if column.has(*_SIDES) and not is_other else []
            stated = [unit for unit in (figure.unit, units[place], row_unit, *implied) if unit]
            if unit := min(stated, key=lambda unit: unit is SOME_SPEED, default=None):
                value = Mention(Kind.FIGURE, figure.text, 0, len(figure.text), figure.values, figure.spread, unit)
                yield Passage(row.line, figure.text, [value], is_short=True, titles=(column, *titles))


def _value(cell: Passage) -> Mention | None:
    """The number that it opens with, even if that was taken for a version."""
    first = next((item for item in cell.found if item.kind is not Kind.FILLER), None)
    return first if first and first.values and first.kind in (Kind.FIGURE, Kind.NUMBER, Kind.VERSION) else None


def _tagged(document: Document) -> Iterator[MarkdownTable]:
    """HTML, which the source of an issue may hold."""
    tables: list[list[TableRow]] = []
    for found in _TAGGED_ROW.finditer(document.text, 0, MOST_CHARACTERS):
        if found[1] is None:
            tables.append([])
        elif tables:
            cells = tuple(plain(cell) for cell in _CELL_TAG.split(found[1])[1:])
            tables[-1].append(TableRow(document.line_at(found.start()), cells))
    for header, *rows in filter(None, tables):
        yield MarkdownTable(header.line, header.cells, False, rows)


def _aligned(document: Document) -> Iterator[MarkdownTable]:
    lines = enumerate(document.lines[:_MOST_LINES], 1)
    rows = (TableRow(number, tuple(_GAP.split(line.strip())) if "|" not in line else ()) for number, line in lines)
    for width, group in groupby(rows, key=lambda row: len(row.cells)):
        if width > 2 and len(block := list(group)) > 1 and block[0].line not in document.claimed:
            header = block[0]
            is_titled = not header.cells[0][:1].isdigit() and sum(cell[:1].isdigit() for cell in block[1].cells) > 1
            if is_titled and has_a_column_to_each_side(header.cells):
                yield MarkdownTable(header.line, header.cells, False, block[1:])
