"""What a change's packages say they changed."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class Entry:
    source_package: str
    version: str
    date: datetime | None
    text: str


@dataclass(frozen=True, slots=True)
class Changelog:
    entries: tuple[Entry, ...] = ()  # newest first
    cves: tuple[str, ...] = ()
    highlights: tuple[str, ...] = ()  # the lines that could matter for GPU work, likeliest first
    complete: bool = False  # every source package's log spans the old version to the new
    notes: tuple[str, ...] = ()
