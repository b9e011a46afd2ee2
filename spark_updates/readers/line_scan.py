"""One pass over a text of any size, in which each line format takes its own lines."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache

import polars as pl

from spark_updates.readers.format import LineFormat, reader_of
from spark_updates.sources import limits

_WORKERS = 2
_WORTH_A_THREAD = limits.MIB


@dataclass
class _Taken:
    """What the formats made of one chunk."""

    rows: dict[LineFormat, pl.DataFrame] = field(default_factory=dict)
    resembling: dict[LineFormat, pl.Series] = field(default_factory=dict)
    claimed: list[pl.Series] = field(default_factory=list)
    has_other_text: bool = False


class LineScan:
    def __init__(self, formats: Sequence[LineFormat], keep_text: bool) -> None:
        self._formats = tuple(formats)
        self._seen: set[LineFormat] = set()
        self.rows: dict[LineFormat, list[pl.DataFrame]] = defaultdict(list)
        self.resembling: dict[LineFormat, list[pl.Series]] = defaultdict(list)
        self.claimed: list[pl.Series] = []
        self.chunks: list[bytes] | None = [] if keep_text else None  # None too once there is too much to keep
        self.has_other_text = False

    def read(self, chunks: Iterable[bytes]) -> None:
        """One thread reads the next chunk, this one splits it, and others take it apart."""
        next_line, size = 1, 0
        under_way: deque[Future[_Taken]] = deque()
        with ExitStack() as stack:
            workers = None
            for chunk in _read_ahead(iter(chunks), stack):
                size += len(chunk)
                if size > limits.DOCUMENT_BYTES:
                    self.chunks = None
                if self.chunks is not None:
                    self.chunks.append(chunk)
                if not self._seen and not _holds_a_marker(chunk, self._formats):
                    next_line += chunk.count(b"\n")
                    self.has_other_text |= bool(chunk) and not chunk.isspace()
                    continue
                lines = _lines(chunk, next_line)
                next_line += lines.height
                self._notice_formats(lines["text"])
                formats = [item for item in self._formats if item in self._seen]
                if not workers and len(chunk) < _WORTH_A_THREAD:
                    self._add(_take(lines, formats, self.has_other_text))
                    continue
                workers = workers or stack.enter_context(ThreadPoolExecutor(_WORKERS))
                if len(under_way) == _WORKERS:
                    self._add(under_way.popleft().result())
                under_way.append(workers.submit(_take, lines, formats, self.has_other_text))
            for taken in under_way:
                self._add(taken.result())

    def _notice_formats(self, texts: pl.Series) -> None:
        """A format is present once a line with one of its markers is one of its own."""
        unseen = [item for item in self._formats if item not in self._seen]
        marked = texts.filter(texts.str.contains(_any_marker(unseen))) if unseen else texts.clear()
        for item in unseen if len(marked) else ():
            candidates = marked.filter(marked.str.contains(_any_marker([item])))
            if len(candidates) and candidates.str.contains(reader_of(item).LINE).any():
                self._seen.add(item)

    def _add(self, taken: _Taken) -> None:
        for item, rows in taken.rows.items():
            self.rows[item].append(rows)
        for item, numbers in taken.resembling.items():
            if item in self.rows:
                self.resembling[item].append(numbers)
        self.claimed += taken.claimed if self.chunks is not None else []
        self.has_other_text |= taken.has_other_text


def _read_ahead(chunks: Iterator[bytes], stack: ExitStack) -> Iterator[bytes]:
    chunk, reader = next(chunks, None), None
    while chunk is not None:
        if not reader and len(chunk) >= _WORTH_A_THREAD:
            reader = stack.enter_context(ThreadPoolExecutor(1))
        coming = reader.submit(next, chunks, None) if reader else None
        yield chunk
        chunk = coming.result() if coming else next(chunks, None)


def _holds_a_marker(chunk: bytes, formats: tuple[LineFormat, ...]) -> bool:
    """Most small files hold none, and are then spared polars, which costs more than all the rest of reading them."""
    return any(map(chunk.__contains__, _encoded_markers(formats)))


@cache
def _encoded_markers(formats: tuple[LineFormat, ...]) -> list[bytes]:
    return [marker.encode() for item in formats for marker in item.markers]


def _take(lines: pl.DataFrame, formats: Sequence[LineFormat], has_other_text: bool) -> _Taken:
    taken = _Taken(has_other_text=has_other_text)
    for item in formats:
        reader = reader_of(item)
        is_own = lines["text"].str.contains(reader.LINE)
        if is_own.any():
            own, lines = lines.filter(is_own).rechunk(), lines.filter(~is_own)
            taken.rows[item] = reader.scan(own)
            taken.claimed.append(own["line"])
        if lines.is_empty():
            return taken
        if resembles := getattr(reader, "RESEMBLES", None):
            taken.resembling[item] = lines["line"].filter(lines["text"].str.contains(resembles))
    taken.has_other_text = has_other_text or lines["text"].str.contains(r"\S").any()
    return taken


def _lines(chunk: bytes, first_number: int) -> pl.DataFrame:
    # polars would unpack text that happens to open like a zlib stream.
    safe = b" " + chunk if chunk.startswith((b"x\x01", b"x^", b"\x1f")) else chunk
    return pl.read_lines(safe, name="text", row_index_name="line", row_index_offset=first_number)


def _any_marker(formats: Iterable[LineFormat]) -> str:
    """polars finds a choice of words three times faster as a regular expression than with `contains_any`."""
    return "|".join(pl.escape_regex(marker) for item in formats for marker in item.markers)
