"""Tables and typed lines: measurements in no tool's format."""

from spark_updates.readers.format import Format, TextFormat

FORMATS: tuple[Format, ...] = (TextFormat("table", "tables.delimited"),)
