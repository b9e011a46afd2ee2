"""Reads the tables found in a text, which may be all of a file or a small part of a paste."""

from collections.abc import Iterable

from spark_updates.model.errors import InputError, NotEvidenceError
from spark_updates.model.evidence import Evidence
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions
from spark_updates.readers.tables.grid import Grid, joined, names_time_or_metric
from spark_updates.readers.tables.measures import measure_named
from spark_updates.readers.tables.reshape import has_a_metric_to_each_row
from spark_updates.readers.tables.roles import Role
from spark_updates.readers.tables.runs import read_grid

_MOST_TITLE_LINES = 3
_MOST_TITLE_WORDS = 6
_MOST_TABLES = 50  # in a post
_MOST_ROWS = 200


def read_grids(grids: Iterable[Grid], document: Document, options: ReadOptions) -> Evidence:
    """Only a table that is the whole file can fail it: a paste holds all sorts of tables."""
    evidence = Evidence()
    tables = joined(grids)
    if len(tables) <= _MOST_TABLES and not options.table.columns:
        tables = [grid for grid in tables if not _is_left_to_words(grid, document)]
    alone = len(tables) == 1 and _is_whole_file(tables[0], document)
    for grid in tables:
        try:
            evidence.absorb(read_grid(grid, options, alone=alone))
        except InputError as error:
            if alone:
                raise
            if isinstance(error, NotEvidenceError) or not (grid.rows and names_time_or_metric(grid.header)):
                continue
            evidence.warnings.append(str(error))
        document.claim(grid.lines)
    return evidence


def _is_left_to_words(grid: Grid, document: Document) -> bool:
    """`model | v0.5 | v0.7` needs the words around it for its unit, and for whose versions those are."""
    if Role.TIME in grid.roles or not 0 < len(grid.rows) <= _MOST_ROWS:
        return False
    from spark_updates.readers.prose.cells import has_a_column_to_each_side, has_several_speeds, tables_in

    has_own_units = not any(map(measure_named, grid.header)) and has_several_speeds(grid.rows[0].cells)
    if not (has_own_units or has_a_column_to_each_side(grid.header)) or has_a_metric_to_each_row(grid):
        return False
    return any(grid.rows[0].line in table.lines for table in tables_in(document))


def _is_whole_file(grid: Grid, document: Document) -> bool:
    is_plain = len(grid.rows) + len(grid.damaged) > 1 or Role.TIME in grid.roles
    is_a_sentence = any(len(name.split()) > _MOST_TITLE_WORDS for name in grid.header)  # with a comma in it
    if document.claimed or is_a_sentence or not is_plain:
        return False
    own = set(grid.lines)
    others = sum(
        1
        for number, line in enumerate(document.lines, 1)
        if number not in own and line.strip(' \t,;|+-="') and not line.startswith(("#", "```"))
    )
    return others <= min(_MOST_TITLE_LINES, len(grid.rows) - 1) or others == 0
