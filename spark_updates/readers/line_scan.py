"""One pass over a text of any size, in which each line format takes its own lines."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import polars as pl

from spark_updates.readers.format import LineFormat, reader_of
from spark_updates.sources import limits


class LineScan:
    def __init__(self, formats: Sequence[LineFormat], keep_text: bool) -> None:
        self._formats = formats
        self._seen: set[LineFormat] = set()
        self.rows: dict[LineFormat, list[pl.DataFrame]] = defaultdict(list)
        self.resembling: dict[LineFormat, list[pl.Series]] = defaultdict(list)
        self.claimed: list[pl.Series] = []
        self.chunks: list[bytes] | None = [] if keep_text else None  # None too once there is too much to keep
        self.has_other_text = False

    def read(self, chunks: Iterable[bytes]) -> None:
        """A second thread takes one chunk's lines apart while this one reads and splits the next."""
        next_line, size = 1, 0
        taking: Future[None] | None = None
        with ThreadPoolExecutor(1) as worker:
            for chunk in chunks:
                size += len(chunk)
                if size > limits.DOCUMENT_BYTES:
                    self.chunks = None
                if self.chunks is not None:
                    self.chunks.append(chunk)
                lines = _lines(chunk, next_line)
                next_line += lines.height
                formats = self._formats_seen_by(lines["text"])
                if taking:
                    taking.result()
                taking = worker.submit(self._take, lines, formats)
            if taking:
                taking.result()

    def _formats_seen_by(self, texts: pl.Series) -> list[LineFormat]:
        unseen = [item for item in self._formats if item not in self._seen]
        if unseen:
            marked = texts.filter(texts.str.contains(_any_of(marker for item in unseen for marker in item.markers)))
            self._seen.update(
                item for item in unseen if len(marked) and marked.str.contains(_any_of(item.markers)).any()
            )
        return [item for item in self._formats if item in self._seen]

    def _take(self, lines: pl.DataFrame, formats: Sequence[LineFormat]) -> None:
        for item in formats:
            if lines.is_empty():
                return
            reader = reader_of(item)
            is_own = lines["text"].str.contains(reader.LINE)
            own, lines = lines.filter(is_own), lines.filter(~is_own)
            if own.height:
                self.rows[item].append(reader.scan(own))
                if self.chunks is not None:
                    self.claimed.append(own["line"])
            if item in self.rows and (resembles := getattr(reader, "RESEMBLES", None)) and lines.height:
                self.resembling[item].append(lines.filter(pl.col("text").str.contains(resembles))["line"])
        self.has_other_text = self.has_other_text or lines["text"].str.contains(r"\S").any()


def _lines(chunk: bytes, first_number: int) -> pl.DataFrame:
    # polars would unpack text that happens to open like a zlib stream.
    safe = b" " + chunk if chunk.startswith((b"x\x01", b"x^", b"\x1f")) else chunk
    return pl.read_lines(safe, name="text", row_index_name="line", row_index_offset=first_number)


def _any_of(words: Iterable[str]) -> str:
    """polars finds a choice of words three times faster as a regular expression than with `contains_any`."""
    return "|".join(map(pl.escape_regex, words))
