"""A snapshot that was named as a PATH. It stands for a whole machine, so it is read only as --root."""

from spark_updates.model.errors import InputError
from spark_updates.model.evidence import Evidence
from spark_updates.readers.format import ReadOptions
from spark_updates.sources.source import Source


def read(content: bytes, source: Source, options: ReadOptions) -> Evidence:
    raise InputError(source.name, "is a snapshot of a machine", f"Give it as --root {source.name}.")
