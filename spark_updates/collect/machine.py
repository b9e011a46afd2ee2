"""Evidence from a machine's own files and commands."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spark_updates.collect.paths import Progress
from spark_updates.model.errors import InputError, NotEvidenceError
from spark_updates.model.evidence import Evidence, SourceMissing
from spark_updates.readers.format import ReadOptions
from spark_updates.readers.registry import read_source
from spark_updates.sources.machine import Machine

_FILES = {
    "var/log/dpkg.log*": "every package change",
    "var/log/apt/history.log*": "the command behind each update",
    "var/lib/dpkg/status": "the installed packages",
}


@contextmanager
def open_root(root: Path) -> Iterator[Machine]:
    if not root.is_dir():
        raise InputError(str(root), "is not a folder", "Give --root the folder that holds var/log.")
    yield Machine(root, str(root), live=False)


def read_machine(machine: Machine, options: ReadOptions, progress: Progress) -> Evidence:
    """What is absent or unreadable is listed, never fatal."""
    evidence = Evidence(machine=machine.name)
    for pattern, adds in _FILES.items():
        found = machine.find(pattern)
        if not found:
            evidence.missing.append(SourceMissing(machine.label(pattern.rstrip("*")), "not there", adds))
        for inside in found:
            progress(f"Reading {machine.label(inside)}")
            try:
                evidence.absorb(read_source(machine.source(inside), options))
            except NotEvidenceError:
                continue
            except InputError as error:
                evidence.missing.append(SourceMissing(error.source, error.cause, adds))
    return evidence
