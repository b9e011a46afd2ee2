"""One pass over a text of any size, in which each line format takes its own lines."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache

import numpy as np
import polars as pl

from spark_updates.readers.format import LineFormat, reader_of
from spark_updates.sources import limits

_WORKERS = 2
_LARGE_CHUNK = limits.MIB
# A call of a reader's `scan` costs as much as 2,000 lines do, so sparse lines are saved up.
_BATCH_LINES = 20_000
# How uvicorn ends the line for a request, which fills the logs of vLLM and SGLang. No format needs to be tried on it.
_SERVED = 'HTTP/1.1" 200 OK'


class LineScan:
    def __init__(self, formats: Sequence[LineFormat], keep_text: bool) -> None:
        self._formats = tuple(formats)
        self._seen: set[LineFormat] = set()
        self._waiting: dict[LineFormat, pl.DataFrame] = {}
        self.rows: dict[LineFormat, list[pl.DataFrame]] = {}
        self.resembling: dict[LineFormat, list[pl.Series]] = defaultdict(list)
        self.claimed: list[pl.Series] = []
        self.chunks: list[bytes] | None = [] if keep_text else None  # None too once there is too much to keep
        self.has_other_text = False

    def read(self, chunks: Iterable[bytes]) -> None:
        """One thread reads the next chunk, this one sorts its lines by format, and others take those apart."""
        under_way: deque[tuple[LineFormat, Future[pl.DataFrame]]] = deque()
        with ExitStack() as stack:
            workers = None
            for item, batch in self._batches(_read_ahead(iter(chunks), stack)):
                workers = workers or stack.enter_context(ThreadPoolExecutor(_WORKERS))
                under_way.append((item, workers.submit(reader_of(item).scan, batch)))
                if len(under_way) > _WORKERS:
                    earliest, rows = under_way.popleft()
                    self.rows[earliest].append(rows.result())
            for item, rows in under_way:
                self.rows[item].append(rows.result())
        for item, rest in self._waiting.items():
            self.rows[item].append(reader_of(item).scan(rest.rechunk()))

    def _batches(self, chunks: Iterator[bytes]) -> Iterator[tuple[LineFormat, pl.DataFrame]]:
        next_line, size = 1, 0
        for chunk in chunks:
            size += len(chunk)
            if size > limits.DOCUMENT_BYTES:
                self.chunks = None
            if self.chunks is not None:
                self.chunks.append(chunk)
            if self._seen or len(chunk) >= _LARGE_CHUNK or _holds_a_marker(chunk, self._formats):
                lines = _lines(chunk, next_line, with_served=not self.has_other_text)
                self._notice_formats(lines["text"])
                self._share_out(lines)
            else:
                self.has_other_text |= bool(chunk) and not chunk.isspace()
            next_line += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))  # 7x bytes.count's speed
            for item in [item for item, waiting in self._waiting.items() if waiting.height >= _BATCH_LINES]:
                yield item, self._waiting.pop(item).rechunk()

    def _notice_formats(self, texts: pl.Series) -> None:
        """A format is present once a line with one of its markers is one of its own."""
        unseen = [item for item in self._formats if item not in self._seen]
        marked = texts.filter(texts.str.contains(_any_marker(unseen))) if unseen else texts.clear()
        for item in unseen if len(marked) else ():
            candidates = marked.filter(marked.str.contains(_any_marker([item])))
            if len(candidates) and candidates.str.contains(reader_of(item).LINE).any():
                self._seen.add(item)

    def _share_out(self, lines: pl.DataFrame) -> None:
        for item in filter(self._seen.__contains__, self._formats):
            is_own = lines["text"].str.contains(reader_of(item).LINE)
            if is_own.any():
                own, lines = lines.filter(is_own), lines.filter(~is_own)
                self._save_up(item, own)
            if lines.is_empty():
                return
            if item in self.rows and (resembles := getattr(reader_of(item), "RESEMBLES", None)):
                self.resembling[item].append(lines["line"].filter(lines["text"].str.contains(resembles)))
        self.has_other_text = self.has_other_text or lines["text"].str.contains(r"\S").any()

    def _save_up(self, item: LineFormat, own: pl.DataFrame) -> None:
        self.rows.setdefault(item, [])
        if self.chunks is not None:
            self.claimed.append(own["line"])
        if own.height < _BATCH_LINES:
            # The text is copied: a view of it would keep its whole chunk of the log in memory.
            own = own.with_columns(own["text"].str.pad_end(0))
        self._waiting[item] = self._waiting[item].vstack(own) if item in self._waiting else own


def _read_ahead(chunks: Iterator[bytes], stack: ExitStack) -> Iterator[bytes]:
    chunk, reader = next(chunks, None), None
    while chunk is not None:
        if not reader and len(chunk) >= _LARGE_CHUNK:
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


def _lines(chunk: bytes, first_number: int, with_served: bool) -> pl.DataFrame:
    # polars would unpack text that happens to open like a zlib stream.
    safe = b" " + chunk if chunk.startswith((b"x\x01", b"x^", b"\x1f")) else chunk
    lines = pl.scan_lines(safe, name="text", row_index_name="line", row_index_offset=first_number)
    return (lines if with_served else lines.filter(~pl.col("text").str.ends_with(_SERVED))).collect()


def _any_marker(formats: Iterable[LineFormat]) -> str:
    """polars finds a choice of words three times faster as a regular expression than with `contains_any`."""
    return "|".join(pl.escape_regex(marker) for item in formats for marker in item.markers)
