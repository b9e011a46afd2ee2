"""Makes the machines that were asked for ready to be read."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

from spark_updates.sources.machine import MachineFiles
from spark_updates.sources.zones import local_zone, zone_of


@dataclass(frozen=True, slots=True)
class Opened:
    files: MachineFiles
    zone: tzinfo  # of its logs
    doubts: tuple[str, ...] = ()
    host: str | None = None  # the name by which ssh reached it


def this_machine(zone: tzinfo | None) -> Opened:
    return Opened(MachineFiles.this_one(), zone or local_zone())


@contextmanager
def open_roots(roots: Sequence[Path], zone: tzinfo | None) -> Iterator[list[Opened]]:
    """A snapshot is unpacked for as long as the block lasts."""
    from spark_updates.collect.machine import open_root

    with ExitStack() as stack:
        yield [in_its_zone(stack.enter_context(open_root(root)), zone) for root in dict.fromkeys(roots)]


def in_its_zone(files: MachineFiles, given: tzinfo | None) -> Opened:
    if known := given or zone_of(files):
        return Opened(files, known)
    zone = local_zone()
    return Opened(files, zone, (f"{files.name} names no time zone, so {zone} is assumed. Name one with --tz.",))
