"""Markdown tables that no tool's reader took."""

from spark_updates.model.evidence import Evidence
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions
from spark_updates.readers.markdown_tables import MarkdownTable, find_tables
from spark_updates.readers.tables.grid import Grid, is_units, with_units
from spark_updates.readers.tables.in_text import read_grids


def read(document: Document, options: ReadOptions) -> Evidence:
    tables = [table for table in find_tables(document) if document.claimed.isdisjoint(table.lines)]
    return read_grids((_grid(table, document) for table in tables), document, options)


def _grid(table: MarkdownTable, document: Document) -> Grid:
    has_units = is_units(table.rows[0].cells)
    header = with_units(table.header, table.rows[0].cells) if has_units else table.header
    grid = Grid(document.source, "markdown-table", header)
    for row in table.rows[has_units:]:
        grid.add(row.line, row.cells)
    grid.lines = table.lines
    return grid
