"""Makes the machines that were asked for ready to be read."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta, tzinfo
from pathlib import Path

from spark_updates.model.errors import InputError, SparkUpdatesError
from spark_updates.sources.machine import MachineFiles
from spark_updates.sources.zones import local_zone, zone_of


@dataclass(frozen=True, slots=True)
class Opened:
    files: MachineFiles
    zone: tzinfo  # of its logs
    doubts: tuple[str, ...] = ()
    asked_as: str = ""  # on the command line
    host: str | None = None  # its name there, if ssh reached it
    clock_lead: timedelta = timedelta()  # over this machine's


@contextmanager
def open_machines(
    here: bool, roots: Sequence[Path], hosts: Sequence[str], zone: tzinfo | None, pending: bool
) -> Iterator[tuple[list[Opened], list[InputError]]]:
    """Also gives the hosts that could not be read, unless no machine could. What is unpacked lasts for the block."""
    machines = [Opened(MachineFiles.this_one(), zone or local_zone())] if here else []
    failures = []
    with ExitStack() as stack:
        for root in roots:
            from spark_updates.collect.machine import open_root

            machines.append(in_its_zone(stack.enter_context(open_root(root)), zone))
        if hosts:
            from spark_updates.collect.hosts import open_hosts

            results = stack.enter_context(open_hosts(hosts, zone, pending))
            machines += [result for result in results if isinstance(result, Opened)]
            failures = [result for result in results if isinstance(result, InputError)]
        if failures and not machines:
            raise SparkUpdatesError(" ".join(map(str, failures)))
        yield machines, failures


def in_its_zone(files: MachineFiles, given: tzinfo | None) -> Opened:
    if known := given or zone_of(files):
        return Opened(files, known, (), files.name)
    zone = local_zone()
    return Opened(
        files, zone, (f"{files.name} names no time zone, so {zone} is assumed. Name one with --tz.",), files.name
    )
