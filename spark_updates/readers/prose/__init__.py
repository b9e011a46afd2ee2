"""Reports in words: speeds, versions and deeds, bound by the structure of the text."""

from spark_updates.readers.format import Format

FORMATS: tuple[Format, ...] = ()
