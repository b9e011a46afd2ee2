"""Reads the tables found in a text, which may be all of a file or a small part of a paste."""

from collections.abc import Iterable

from spark_updates.model.errors import InputError, NotEvidenceError
from spark_updates.model.evidence import Evidence
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions
from spark_updates.readers.tables.grid import Grid, joined, names_time_or_metric
from spark_updates.readers.tables.roles import Role, role_named
from spark_updates.readers.tables.runs import read_grid

_MOST_TITLE_LINES = 3


def read_grids(grids: Iterable[Grid], document: Document, options: ReadOptions) -> Evidence:
    """Only a table that is the whole file can fail it: a paste holds all sorts of tables."""
    evidence = Evidence()
    tables = joined(grids)
    alone = len(tables) == 1 and _is_whole_file(tables[0], document)
    for grid in tables:
        try:
            evidence.absorb(read_grid(grid, document.source, options, alone=alone))
        except NotEvidenceError:
            if alone:
                raise
            continue
        except InputError as error:
            if alone:
                raise
            if not (grid.rows and names_time_or_metric(grid.header)):
                continue
            evidence.warnings.append(str(error))
        document.claim(grid.lines)
    return evidence


def _is_whole_file(grid: Grid, document: Document) -> bool:
    is_plain = len(grid.rows) + len(grid.damaged) > 1 or Role.TIME in map(role_named, grid.header)
    if document.claimed or not is_plain:
        return False
    own = set(grid.lines)
    others = sum(
        1
        for number, line in enumerate(document.lines, 1)
        if number not in own and line.strip(' \t,;|+-="') and not line.startswith(("#", "```"))
    )
    return others <= min(_MOST_TITLE_LINES, len(grid.rows) - 1) or others == 0
