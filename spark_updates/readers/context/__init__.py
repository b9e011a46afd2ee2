"""How the engine was run: command lines, configs and environment dumps."""

from spark_updates.readers.format import Format

FORMATS: tuple[Format, ...] = ()
