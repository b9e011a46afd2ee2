"""What changes outside apt: Python environments, containers and checkouts."""

from spark_updates.readers.format import Format

FORMATS: tuple[Format, ...] = ()
