"""What apt would do next, and what is installed."""

from spark_updates.readers.format import Format

FORMATS: tuple[Format, ...] = ()
