"""Reads the words of a text, once every other reader has taken its blocks."""

from spark_updates.model.evidence import Evidence, Unread
from spark_updates.readers.document import TOKEN_RATE_UNIT, Document
from spark_updates.readers.format import ReadOptions


def add_words(evidence: Evidence, document: Document, options: ReadOptions) -> bool:
    """Adds to what the other readers found in the document. True if the words gave any record."""
    import polars as pl

    lines = pl.Series(document.unclaimed_lines(), dtype=pl.String)
    for index in lines.str.contains(f"(?i-u)[0-9] ?{TOKEN_RATE_UNIT}").arg_true():
        evidence.unread.append(Unread(document.name, index + 1, lines[index].strip()[:200]))
    return False
