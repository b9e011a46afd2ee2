"""Evidence from a whole machine: this one, a copy of a root, a snapshot or a sos report."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from spark_updates.collect.gathering import Gatherer
from spark_updates.collect.machine_state import commands_started, read_state
from spark_updates.collect.paths import Progress
from spark_updates.collect.places import APT_HISTORY, DPKG_LOG, INSTALLED
from spark_updates.model.errors import InputError
from spark_updates.model.evidence import Evidence, Lack
from spark_updates.model.machine import Fact
from spark_updates.readers.format import ReadOptions
from spark_updates.sources.machine import SNAPSHOT_MANIFEST, SNAPSHOT_STORE, MachineFiles
from spark_updates.sources.source import unreadable


@contextmanager
def open_root(root: Path) -> Iterator[MachineFiles]:
    """An archive is unpacked into a temporary folder, which lasts as long as the block."""
    try:
        is_folder = root.is_dir()
    except OSError as error:
        raise unreadable(str(root), error) from error
    with ExitStack() as stack:
        machine = MachineFiles(root if is_folder else stack.enter_context(_unpacked(root)), str(root), live=False)
        if machine.find(SNAPSHOT_MANIFEST):
            from spark_updates.collect.snapshot_format import capture_time

            machine = replace(machine, captured=capture_time(machine))
        yield machine


def read_machine(machine: MachineFiles, options: ReadOptions, progress: Progress) -> Evidence:
    """What is absent or unreadable is listed, never fatal, unless a root has nothing at all."""
    evidence = Evidence(machine=machine.name)
    records = _snapshot_records(machine) if machine.captured else Evidence()
    with commands_started(Gatherer(machine, options, progress, already_warned=bool(records.warnings))) as gatherer:
        for kind in (DPKG_LOG, APT_HISTORY, INSTALLED):
            evidence.absorb(gatherer.gather(kind))
        if not machine.captured:
            evidence.absorb(read_state(gatherer))
    evidence.absorb(_saved(machine))
    if machine.captured:
        # The records say what was read and missed on the machine, in place of what is and is not in the archive.
        evidence.read, evidence.missing = [], []
        evidence.changes, records.changes = [*records.changes, *evidence.changes], []  # the newer sighting first
        evidence.absorb(records)
    elif not machine.live and not evidence.has_records:
        raise _nothing_there(machine, evidence)
    if (dpkg := evidence.installed.get("dpkg")) and dpkg.arch:
        evidence.facts.setdefault(Fact.ARCHITECTURE, dpkg.arch)
    return evidence


def _snapshot_records(machine: MachineFiles) -> Evidence:
    from spark_updates.collect.snapshot_format import read_records

    return read_records(machine)


def _nothing_there(machine: MachineFiles, evidence: Evidence) -> InputError:
    problems = [f"{item.name}: {item.cause}." for item in evidence.missing if item.lack is not Lack.NOT_THERE]
    advice = (
        " ".join(evidence.warnings[:3] or problems[:3]) or "Give --root the folder that holds var/log, or a snapshot."
    )
    return InputError(machine.name, "holds no package log, boot record or other evidence that can be read", advice)


@contextmanager
def _unpacked(archive: Path) -> Iterator[Path]:
    from spark_updates.sources.archive import scratch_folder, unpack_archive

    with scratch_folder() as folder:
        yield unpack_archive(archive, folder)


def _saved(machine: MachineFiles) -> Evidence:
    try:
        path = machine.store_path
        if not os.path.lexists(path):
            return Evidence()
        from spark_updates.store.saved import read_saved

        saved = read_saved(path)
    except InputError as error:
        source = error.source if machine.live else error.source.replace(str(machine.root), machine.name)
        return Evidence(warnings=[str(InputError(source, error.cause, error.next_step))])
    if not machine.live:
        saved.read = [replace(item, name=machine.label(SNAPSHOT_STORE)) for item in saved.read]
    return saved
