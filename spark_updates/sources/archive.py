"""Unpacks a tar archive into a folder, and nowhere else.

tarfile's data filter is no help: it refuses the absolute links that a root is full of, and Python 3.11.2 lacks it.
"""

import os
import posixpath
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from spark_updates.model.errors import InputError, LimitError, SparkUpdatesError
from spark_updates.model.record import Struct
from spark_updates.sources import limits
from spark_updates.sources.source import Source
from spark_updates.sources.tar_stream import DAMAGE, tar_members

_LONGEST_PATH = 1024
_DEEPEST_PATH = 40
_ROOT_FOLDERS = ("etc", "proc", "run", "sos_commands", "spark-updates", "sys", "usr", "var")

_Parts = tuple[str, ...]


class _Link(Struct, frozen=True):
    at: _Parts
    target: str
    hard: bool


@contextmanager
def scratch_folder() -> Iterator[Path]:
    try:
        temporary = TemporaryDirectory(prefix="spark-updates-")
    except OSError as error:
        cause = f"No temporary folder can be made ({error.strerror})"
        raise SparkUpdatesError(f"{cause}. Set TMPDIR to a folder that you may write to.") from error
    with temporary as folder:
        yield Path(folder)


def unpack_archive(path: Path, folder: Path) -> Path:
    """Returns the machine's root: the folder, or the one folder in it, as in a sos report."""
    source = Source.from_path(path)
    if (path.exists() and not path.is_file()) or next(source.blocks(), b"")[257:262] != b"ustar":
        advice = "Give --root a snapshot or the folder that holds var/log; name a single log as a PATH."
        raise InputError(source.name, "is neither a folder nor a snapshot", advice)
    try:
        folders, links = _survey(source)
        for parts in sorted(folders):
            folder.joinpath(*parts).mkdir(exist_ok=True)
        for member, content in tar_members(source.blocks()):
            if _is_file(member):
                _write_file(folder.joinpath(*_parts(member.name, source.name)), content, member.mtime)
        tops = list(folder.iterdir())
        is_wrapped = len(tops) == 1 and tops[0].is_dir() and tops[0].name not in _ROOT_FOLDERS
        # Links come last, so that nothing is ever written through one.
        _write_links(links, folder, wrapper=(tops[0].name,) if is_wrapped else ())
        for parts, modified in folders.items():
            _date(folder.joinpath(*parts), modified)
    except OSError as error:
        advice = "Check the archive, and that the temporary folder (TMPDIR) has room."
        raise InputError(source.name, f"cannot be unpacked ({error.strerror})", advice) from error
    except DAMAGE as error:
        raise InputError(source.name, "the archive is damaged or cut off", "Copy the file again.") from error
    return tops[0] if is_wrapped else folder


def _survey(source: Source) -> tuple[dict[_Parts, float | None], list[_Link]]:
    """A first pass that writes nothing, so that an archive past a limit is refused quickly."""
    folders: dict[_Parts, float | None] = {}  # with the time, of those that are members
    links: list[_Link] = []
    for count, (member, _) in enumerate(tar_members(source.blocks()), 1):
        if max(len(member.name), len(member.linkname)) > _LONGEST_PATH:
            raise tarfile.ReadError("a name is too long")
        parts = _parts(member.name, source.name)
        is_link = bool(parts) and (member.issym() or member.islnk())
        if is_link:
            links.append(_Link(parts, member.linkname, member.islnk()))
        if (is_link or _is_file(member) or member.isdir()) and parts[:-1] not in folders:
            folders.update({parts[:depth]: folders.get(parts[:depth]) for depth in range(len(parts))})
        if member.isdir():
            folders[parts] = member.mtime
        if max(count, len(folders)) > limits.ARCHIVE_MEMBERS:
            cause = f"holds more than the limit of {limits.ARCHIVE_MEMBERS:,} members"
            raise LimitError(source.name, cause, "Unpack it yourself, and give --root the folder.")
    return folders, links


def _is_file(member: tarfile.TarInfo) -> bool:
    """Devices, pipes and sparse files are left out."""
    return member.isfile() and not member.issparse() and not member.name.endswith("/")


def _parts(path: str, name: str) -> _Parts:
    parts = tuple(part for part in path.split("/") if part not in ("", "."))
    if ".." in parts:
        raise InputError(name, f"holds a path that leads out of it ({path[:100]})", "Ask for a new snapshot.")
    if len(parts) > _DEEPEST_PATH:
        raise LimitError(name, f"holds a path deeper than the limit of {_DEEPEST_PATH} folders", "Unpack it yourself.")
    return parts


def _write_file(path: Path, pieces: Iterator[memoryview], modified: float) -> None:
    with path.open("wb") as file:
        file.writelines(pieces)
    _date(path, modified)


def _date(path: Path, modified: float | None) -> None:
    """The time dates a log that names no year, apt's lists and a Python package's install."""
    if modified is not None and 0 <= modified < 1 << 33:
        os.utime(path, (modified, modified))


def _write_links(links: list[_Link], folder: Path, wrapper: _Parts) -> None:
    """Each target is rewritten to lie inside the root, where an absolute one starts and `..` stops."""
    for link in links:
        path = folder.joinpath(*link.at)
        if link.at[: len(wrapper)] != wrapper or os.path.lexists(path):
            continue
        parent = posixpath.join("/", *link.at[len(wrapper) : -1])
        target = link.target
        if link.hard:
            target = "/" + posixpath.normpath(target).lstrip("/").removeprefix("".join(wrapper))
        path.symlink_to(posixpath.relpath(posixpath.normpath(posixpath.join(parent, target)), parent))
