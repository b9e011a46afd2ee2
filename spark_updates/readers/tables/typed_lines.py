"""Speeds as people type them, one or several to a line.

• vLLM: Gemma3-27b (FP8): 7.0 tokens/s        2026-07-20 107 tok/s        before: 107 tok/s, after: 60 tok/s
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

import polars as pl

from spark_updates.model.errors import InputError
from spark_updates.model.evidence import Evidence
from spark_updates.readers.document import TOKEN_RATE_UNIT, Document
from spark_updates.readers.format import ReadOptions, TableHints
from spark_updates.readers.tables.grid import Grid, Row
from spark_updates.readers.tables.runs import read_grid
from spark_updates.readers.tables.typed_labels import Label, read_label

# In `2026 tok/s: 107` the unit names the figure after it.
_SPEED = re.compile(
    rf"(?<![^\s:=~≈*>→])[~≈]?(\d[\d.,]{{0,15}}(?: ?± ?[\d.,]{{1,9}})?) ?{TOKEN_RATE_UNIT}(?! ?[:=] ?\d)", re.IGNORECASE
)
_UNIT_FIRST = re.compile(rf"(?<!\S)({TOKEN_RATE_UNIT}): {{1,40}}(\d[\d.,]{{0,15}})\s*$", re.IGNORECASE)
_BULLET = re.compile(r"^\s*(?:[-*+•·◦▪■‣–]|\d\d?[.)](?! \w+ \d{4}))\s+|^\s*\[ | \]\s*$")
_ARROW = re.compile(r"[-=]{1,2}>|→")
_REMARK = re.compile(r" ?\([^()]*\)")
_LOG_LINE = r"\b(?:INFO|DEBUG|WARNING|ERROR)\b|Avg \w+ throughput"
_LONGEST_LINE = 200
_MOST_HEADING_WORDS = 6
# A blank line may lie between two lines of one list.
_NEARBY = 2
_IDENTITY = ("date", "model", "note", "engine", "driver", "kernel")
_SPEEDS = {"decode": "decode tok/s", "prefill": "prefill tok/s"}

Speed = tuple[int, Label, str]  # line, label and figure


def read(document: Document, options: ReadOptions) -> Evidence:
    lines = document.unclaimed_lines()
    speeds = _comparable(list(_speeds(lines, options.now)))
    evidence = Evidence()
    hints = TableHints(day_first=options.table.day_first, decimal_comma=options.table.decimal_comma)
    for engine, grid in _grids(speeds).items():
        try:
            found = read_grid(grid, document.source, replace(options, table=hints), alone=False)
        except InputError as error:
            found = Evidence(warnings=[str(error)])
        evidence.runs += [replace(run, tool=engine) for run in found.runs]
        evidence.warnings += found.warnings
    document.claim(line for line, _, _ in speeds)
    return evidence


def _speeds(lines: list[str], now: datetime) -> Iterator[Speed]:
    text = pl.Series(lines, dtype=pl.String)
    likely = text.str.contains(f"(?i-u)[0-9] ?{TOKEN_RATE_UNIT}|{TOKEN_RATE_UNIT}: +[0-9]").arg_true()
    found = text.gather(likely)
    heading: Label = {}
    last = -_NEARBY - 1
    for index in likely.filter((found.str.len_chars() <= _LONGEST_LINE) & ~found.str.contains(_LOG_LINE)):
        parts = _parts(_UNIT_FIRST.sub(r": \2 \1", _BULLET.sub("", lines[index])), now)
        if not parts:
            continue
        above = next((line for line in reversed(range(max(0, index - _NEARBY), index)) if lines[line].strip()), None)
        if above != last:
            heading = {} if above is None else _heading(lines[above], now)
        last = index
        yield from ((index + 1, heading | label, figure) for label, figure in parts)


def _heading(line: str, now: datetime) -> Label:
    """`Before the update:` or a model's name holds for the list below it."""
    if len(line) > _LONGEST_LINE or len(line.split()) > _MOST_HEADING_WORDS:
        return {}
    label = read_label(_BULLET.sub("", line).lstrip("# "), now) or {}
    return {key: value for key, value in label.items() if key != "setting"}


def _parts(line: str, now: datetime) -> list[tuple[Label, str]]:
    """Each figure with its words. Nothing if any of the line is prose."""
    pieces = _SPEED.split(line)
    words, figures = pieces[::2], pieces[1::2]
    if not figures:
        return []
    # Words follow their figures in "107 tok/s before, 60 tok/s after".
    if len(figures) > 1 and not words[0].strip() and words[-1].strip(" ."):
        del words[0]
    else:
        for position in range(1, len(figures)):
            if remark := _REMARK.match(words[position]):
                words[position - 1 : position + 1] = words[position - 1] + remark[0], words[position][remark.end() :]
        words[-2:] = [" ".join(words[-2:])]
    parts: list[tuple[Label, str]] = []
    for text, figure in zip(words, figures, strict=True):
        label = read_label(_ARROW.sub(" ", text), now)
        if label is None or ("setting" in label and not re.search(r"[:=(→>]| [-–—] ", text)):
            return []
        if parts:
            first = parts[0][0]
            kept = first if "phase" in label and "note" not in label else _lasting(first)
            label = kept | label
        parts.append((label, figure))
    if len(parts) == 2 and _ARROW.search(words[1]) and not any("note" in label for label, _ in parts):
        return [
            ({"note": note} | label, figure) for note, (label, figure) in zip(("before", "after"), parts, strict=True)
        ]
    return parts


def _lasting(label: Label) -> Label:
    return {key: value for key, value in label.items() if key in ("tool", "model", "phase", "test")}


def _comparable(speeds: Sequence[Speed]) -> list[Speed]:
    """Figures with no model, date or the like could be of anything, so they count only if they form one list."""
    nameless = [speed for speed in speeds if speed[1].keys().isdisjoint(_IDENTITY)]
    is_one_list = all(below[0] - above[0] <= _NEARBY for above, below in pairwise(nameless))
    if is_one_list and (len(nameless) > 1 or all(label.keys() - {"setting"} for _, label, _ in nameless)):
        return list(speeds)
    return [speed for speed in speeds if not speed[1].keys().isdisjoint(_IDENTITY)]


def _grids(speeds: Iterable[Speed]) -> dict[str, Grid]:
    """A table for each engine. A prefill and a decode speed that are said of the same thing are one run."""
    by_engine: dict[str, list[tuple[int, Label]]] = {}
    for line, label, figure in speeds:
        records = by_engine.setdefault(label.get("tool", "typed speeds"), [])
        column = _SPEEDS[label.get("phase", "decode")]
        record = {key: value for key, value in label.items() if key not in ("tool", "phase")}
        last_line, last = records[-1] if records else (0, {})
        is_same = {key: value for key, value in last.items() if key not in _SPEEDS.values()} == record
        if last and is_same and column not in last and line - last_line <= _NEARBY:
            last[column] = figure
        else:
            records.append((line, record | {column: figure}))
    grids = {}
    for engine, records in by_engine.items():
        header = list(dict.fromkeys(key for _, record in records for key in record))
        rows = [Row(line, [record.get(key, "") for key in header]) for line, record in records]
        grids[engine] = Grid("typed", header, rows, all_dated=False)
    return grids
