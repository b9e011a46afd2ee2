"""One line of a text table to its cells."""

import csv
import re
from collections.abc import Sequence

SEPARATORS = ("\t", ";", ",", "|", "│", "┃")
ALIGNED, SPACE = "  ", " "

_BARS = re.compile("[│┃]")
_FILLER = re.compile(r"\s*+(?:#(?![\w/]+[!?]?[,;\t])|```|sep=.$|[-=+|,;:\"\s─-╿]*+$)")
_ALIGNED_CELL = re.compile(r"\S++(?: \S++)*+")
_WORD = re.compile(r"\S++(?:(?<=\d) (?:\d\d?:\d\d\S*+|(?:tok|tokens|t)/s\b|ms\b)| \(\S++)?")
_MOST_LINES_IN_A_CELL = 20


def is_filler(line: str) -> bool:
    """Empty rows, comments, code fences and rules."""
    return not line[:1].isdigit() and _FILLER.match(line) is not None


def split(record: str, separator: str) -> list[str]:
    if separator in (ALIGNED, SPACE):
        return (_ALIGNED_CELL if separator == ALIGNED else _WORD).findall(record)
    if separator in "│┃":
        cells = _BARS.split(record.strip().strip("│┃"))
    elif '"' in record:
        try:
            cells = next(csv.reader([record], delimiter=separator, skipinitialspace=True))
        except csv.Error:
            cells = [record]
    else:
        cells = record.split(separator)
    return list(map(str.strip, cells))


def record_at(lines: Sequence[str], index: int, separator: str) -> tuple[str, int]:
    """The row that starts on this line, and the index after it: a quoted cell may hold line breaks."""
    line = lines[index]
    if line.count('"') % 2 and (line.startswith('"') or f'{separator}"' in line or f'{separator} "' in line):
        for last in range(index + 1, min(index + _MOST_LINES_IN_A_CELL, len(lines))):
            if lines[last].count('"') % 2:
                closes = lines[last].rstrip().endswith('"') or f'"{separator}' in lines[last]
                return (" ".join(lines[index : last + 1]), last + 1) if closes else (line, index + 1)
    return line, index + 1


def under_header(line: str, header: str) -> list[str]:
    """In an aligned table, empty cells show only by position. A line that does not line up stays one cell."""
    spans = [match.span() for match in _ALIGNED_CELL.finditer(header)]
    cells, column = [""] * len(spans), 0
    for cell in _ALIGNED_CELL.finditer(line):
        if cell.end() <= spans[0][0]:  # a row number, as pandas prints it
            continue
        while column < len(spans) and spans[column][1] <= cell.start():
            column += 1
        runs_on = column + 1 < len(spans) and cell.end() > spans[column + 1][0]
        if column == len(spans) or cell.end() <= spans[column][0] or runs_on or cells[column]:
            return [line]
        cells[column] = cell[0]
    return cells if sum(map(bool, cells)) > 1 else [line]
