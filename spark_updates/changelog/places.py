"""Where a package's changelog can be: on disk, in a downloaded .deb, or on apt's server."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from spark_updates.changelog.debs import Deb, packed_changelog
from spark_updates.changelog.entries import RawEntry, split_entries
from spark_updates.changelog.subjects import Subject
from spark_updates.model.errors import InputError, SparkUpdatesError
from spark_updates.model.names import is_package_name, is_version
from spark_updates.sources.apt import complaint, download_changelog
from spark_updates.sources.atomic import write_atomically
from spark_updates.sources.machine import MachineFiles
from spark_updates.sources.source import Source
from spark_updates.sources.user_folders import cache_folder
from spark_updates.sources.whole import whole_text

Log = list[RawEntry]
Place = Callable[[], Log]  # empty when no Debian changelog is there; raises InputError when it cannot be read

_FILE_NAMES = ("changelog.Debian.gz", "changelog.Debian", "changelog.gz", "changelog")


class Places:
    """Reads each file once, however many packages link to it."""

    def __init__(self, machine: MachineFiles | None, debs: Sequence[Deb], online: bool) -> None:
        self._machine, self._debs, self._online = machine, debs, online
        self._logs: dict[Path, Log] = {}
        self._offline_because: InputError | None = None

    def of(self, subject: Subject) -> Iterator[Place]:
        """Cheapest first."""
        machine, version = self._machine, subject.new
        if machine:
            yield from (partial(self._installed, machine, name) for name in subject.on_disk if is_package_name(name))
        for name in subject.names:
            yield from (partial(_in_deb, deb.path) for deb in self._debs if (deb.name, deb.version) == (name, version))
            if machine and is_package_name(name) and is_version(version):
                pattern = f"var/cache/apt/archives/{name}_{version.replace(':', '%3a')}_*.deb"
                yield from (partial(_in_apts_cache, machine, inside) for inside in machine.readable(pattern))
        if self._online and is_package_name(subject.names[0]) and is_version(version):
            yield partial(self._fetched, subject.names[0], version)

    def _installed(self, machine: MachineFiles, name: str) -> Log:
        present = machine.find(f"usr/share/doc/{name}/changelog*")
        wanted = (f"usr/share/doc/{name}/{file_name}" for file_name in _FILE_NAMES)
        inside = next((inside for inside in wanted if inside in present), None)
        if inside is None:
            return []
        path = machine.path(inside)
        if path not in self._logs:
            self._logs[path] = _read(machine.source(inside))
        return self._logs[path]

    def _fetched(self, name: str, version: str) -> Log:
        cached = cache_folder() / "changelogs" / f"{name}_{version}"[:250]
        with suppress(InputError):
            if log := _read(Source.from_path(cached)):
                return log
        # A version that has left the index is still described in the log of the one that replaced it.
        content = self._ask_apt(f"{name}={version}", name)
        log = _read(Source.from_bytes(f"{name}'s changelog", content))
        if any(entry.version == version for entry in log):
            with suppress(OSError, SparkUpdatesError):  # a read-only home only costs the next download
                cached.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(cached, content)
        return log

    def _ask_apt(self, *requests: str) -> bytes:
        if self._offline_because:
            raise self._offline_because
        for request in requests:
            try:
                answer = download_changelog(request)
            except InputError as error:
                self._offline_because = error  # one time-out is enough
                raise
            if answer.status == 0 and answer.stdout.strip():
                return answer.stdout
        raise InputError(f"apt-get changelog {requests[-1]}", complaint(answer), "Check the network and apt's sources.")


def _in_apts_cache(machine: MachineFiles, inside: str) -> Log:
    return _in_deb(machine.source(inside).path or machine.path(inside))  # `source` refuses a pipe


def _in_deb(path: Path) -> Log:
    content = packed_changelog(path)
    if content is None:
        raise InputError(str(path), "holds no changelog of its own", "Name the .deb that it depends on as well.")
    return _read(Source.from_bytes(str(path), content))


def _read(source: Source) -> Log:
    return split_entries(whole_text(source))
