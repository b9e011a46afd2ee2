"""A file that is needed all at once."""

from spark_updates.model.errors import LimitError
from spark_updates.sources import limits
from spark_updates.sources.decode import text_chunks
from spark_updates.sources.source import Source


def whole_text(source: Source) -> str:
    chunks, size = [], 0
    for chunk in text_chunks(source.blocks(), source.name):
        size += len(chunk)
        if size > limits.DOCUMENT_BYTES:
            cause = f"is larger than the limit of {limits.DOCUMENT_BYTES >> 20} MiB"
            raise LimitError(source.name, cause, "Check that it is the right file.")
        chunks.append(chunk)
    return b"".join(chunks).decode()
