"""The output of benchmark tools."""

from spark_updates.readers.format import Format

FORMATS: tuple[Format, ...] = ()
