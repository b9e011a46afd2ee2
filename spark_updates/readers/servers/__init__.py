"""Inference servers' logs, read as measurements."""

from spark_updates.readers.format import Format

FORMATS: tuple[Format, ...] = ()
