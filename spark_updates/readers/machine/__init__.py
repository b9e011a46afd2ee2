"""Boots, firmware, kernel messages and GPU readings."""

from spark_updates.readers.format import Format

FORMATS: tuple[Format, ...] = ()
