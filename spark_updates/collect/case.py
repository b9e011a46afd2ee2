"""The named paths plus at most one machine, as one body of evidence."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from functools import cached_property
from pathlib import Path

from spark_updates.collect.paths import Progress, read_paths
from spark_updates.knowledge.package_rules import PackageRules, load_package_rules
from spark_updates.model.evidence import Evidence
from spark_updates.model.timeline import Timeline
from spark_updates.readers.format import ReadOptions
from spark_updates.sources.machine import MachineFiles
from spark_updates.sources.zones import local_zone, zone_of
from spark_updates.timeline.build import build_timeline


@dataclass(frozen=True)
class Case:
    """What a command works from."""

    evidence: Evidence
    machine: MachineFiles | None
    options: ReadOptions
    rules: PackageRules
    named: tuple[str, ...] = ()  # the paths as given, "-" included

    @property
    def zone(self) -> tzinfo:
        return self.options.zone

    @property
    def now(self) -> datetime:
        """A snapshot's present is when it was taken."""
        return (self.machine and self.machine.captured) or self.options.now

    @cached_property
    def timeline(self) -> Timeline:
        return build_timeline(self.evidence, self.rules)


@contextmanager
def open_machine(root: Path | None, zone: tzinfo | None) -> Iterator[tuple[MachineFiles, tzinfo, list[str]]]:
    """The machine that would be read, the zone of its logs, and any doubt about that zone."""
    with ExitStack() as stack:
        machine = MachineFiles.this_one()
        if root:
            from spark_updates.collect.machine import open_root

            machine = stack.enter_context(open_root(root))
        known = zone or (zone_of(machine) if root else local_zone())
        used = known or local_zone()
        doubts = [] if known else [f"{machine.name} names no time zone, so {used} is assumed. Name one with --tz."]
        yield machine, used, doubts


def read_case(
    paths: Sequence[str], machine: MachineFiles, use_machine: bool | None, options: ReadOptions, progress: Progress
) -> Case:
    """With `use_machine` None, the machine is read unless the paths hold package history of their own."""
    evidence = read_paths(paths, options, progress)
    if use_machine is None:
        use_machine = not (evidence.has_package_history or (evidence.plans and evidence.installed))
    if use_machine:
        from spark_updates.collect.machine import read_machine

        evidence.absorb(read_machine(machine, replace(options, at={}), progress))
    evidence.experiments.sort(key=lambda experiment: experiment.time or options.now)  # a post may add to the store's
    if any(run.note or run.after_unplug for run in evidence.runs):
        from spark_updates.readers.notes import with_deeds

        evidence.runs = [with_deeds(run) for run in evidence.runs]
    return Case(evidence, machine if use_machine else None, options, load_package_rules(), tuple(paths))
