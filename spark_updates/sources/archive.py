"""Unpacks a tar archive into a folder, and nowhere else.

tarfile only decodes the headers. Its own reader takes a cut-off archive for a whole one, holds an extended header of
any size in memory, and before Python 3.11.4 cannot confine what it extracts.
"""

import os
import posixpath
import re
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from spark_updates.model.errors import InputError, LimitError, SparkUpdatesError
from spark_updates.sources import limits
from spark_updates.sources.source import Source

_BLOCK = tarfile.BLOCKSIZE
_FILES = (tarfile.REGTYPE, tarfile.AREGTYPE)
_LONG_NAMES = {tarfile.GNUTYPE_LONGNAME: "path", tarfile.GNUTYPE_LONGLINK: "linkpath"}
_EXTENDED_FIELD = re.compile(r"^\d+ (path|linkpath)=(.*)$", re.MULTILINE)
_LONGEST_EXTENSION = limits.MIB
_DEEPEST_PATH = 40
_ROOT_FOLDERS = ("etc", "proc", "run", "sos_commands", "spark-updates", "sys", "usr", "var")

_Parts = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _Link:
    at: _Parts
    target: str
    hard: bool


class _Stream:
    def __init__(self, source: Source) -> None:
        self._name, self._blocks, self._rest = source.name, source.blocks(), memoryview(b"")

    def pieces(self, size: int) -> Iterator[memoryview]:
        while size:
            self._rest = self._rest or memoryview(next(self._blocks, b""))
            if not self._rest:
                raise _damaged(self._name)
            piece, self._rest = self._rest[:size], self._rest[size:]
            size -= len(piece)
            yield piece

    def read(self, size: int) -> bytes:
        return b"".join(self.pieces(size))

    def skip(self, size: int) -> None:
        for _ in self.pieces(size):
            pass

    def is_tar(self) -> bool:
        self._rest = memoryview(next(self._blocks, b""))
        return bytes(self._rest[257:262]) == b"ustar"

    def finish(self) -> None:
        """The compressed stream's checksum comes last."""
        for _ in self._blocks:
            pass


@contextmanager
def scratch_folder() -> Iterator[Path]:
    try:
        temporary = TemporaryDirectory(prefix="spark-updates-")
    except OSError as error:
        cause = f"No temporary folder can be made ({error.strerror})"
        raise SparkUpdatesError(f"{cause}. Set TMPDIR to a folder that you may write to.") from error
    with temporary as folder:
        yield Path(folder)


def unpack_archive(source: Source, folder: Path) -> Path:
    """Returns the machine's root: the folder, or the one folder in it, as in a sos report."""
    stream = _Stream(source)
    if not stream.is_tar():
        advice = "Give --root a snapshot or the folder that holds var/log; name a single log as a PATH."
        raise InputError(source.name, "is neither a folder nor a snapshot", advice)
    try:
        links = _write_files(stream, folder, source.name)
        stream.finish()
        tops = list(folder.iterdir())
        is_wrapped = len(tops) == 1 and tops[0].is_dir() and tops[0].name not in _ROOT_FOLDERS
        # Links come last, so that nothing is ever written through one.
        _write_links(links, folder, wrapper=(tops[0].name,) if is_wrapped else ())
    except OSError as error:
        advice = "Check the archive, and that the temporary folder (TMPDIR) has room."
        raise InputError(source.name, f"cannot be unpacked ({error.strerror})", advice) from error
    return tops[0] if is_wrapped else folder


def _write_files(stream: _Stream, folder: Path, name: str) -> list[_Link]:
    """Devices and pipes are left out. Every folder that a file needs counts as a member."""
    links: list[_Link] = []
    folders: set[_Parts] = {()}
    for count, member in enumerate(_members(stream, name), 1):
        parts = _parts(member.name, name)
        is_link = member.issym() or member.islnk()
        for depth in range(len(parts)) if is_link or member.type in _FILES else ():
            if parts[:depth] not in folders:
                folder.joinpath(*parts[:depth]).mkdir()
                folders.add(parts[:depth])
        if max(count, len(folders)) > limits.ARCHIVE_MEMBERS:
            raise _too_many(name)
        if is_link and parts:
            links.append(_Link(parts, member.linkname, member.islnk()))
        if member.type in _FILES and parts and not member.name.endswith("/"):
            _write_file(folder.joinpath(*parts), stream.pieces(member.size), member.mtime)
        else:
            stream.skip(member.size)
        stream.skip(-member.size % _BLOCK)
    return links


def _members(stream: _Stream, name: str) -> Iterator[tarfile.TarInfo]:
    """The caller reads each one's content before it asks for the next."""
    long_names: dict[str, str] = {}
    extensions = 0
    while any(header := stream.read(_BLOCK)):
        try:
            member = tarfile.TarInfo.frombuf(header, "utf-8", "replace")
        except tarfile.HeaderError as error:
            raise _damaged(name) from error
        is_extension = member.type in (*_LONG_NAMES, tarfile.XHDTYPE)
        extensions = extensions + 1 if is_extension else 0
        if member.size < 0 or extensions > len(_LONG_NAMES) or (is_extension and member.size > _LONGEST_EXTENSION):
            raise _damaged(name)
        if not is_extension:
            member.name, member.linkname = (
                long_names.get("path", member.name),
                long_names.get("linkpath", member.linkname),
            )
            long_names = {}
            yield member
            continue
        text = stream.read(member.size + -member.size % _BLOCK).partition(b"\0")[0].decode(errors="replace")
        long_names.update(
            [(_LONG_NAMES[member.type], text)] if member.type in _LONG_NAMES else _EXTENDED_FIELD.findall(text)
        )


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
    if 0 <= modified < 1 << 33:  # it dates a log that names no year, and apt's lists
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


def _damaged(name: str) -> InputError:
    return InputError(name, "the archive is damaged or cut off", "Copy the file again.")


def _too_many(name: str) -> LimitError:
    cause = f"holds more than the limit of {limits.ARCHIVE_MEMBERS:,} members"
    return LimitError(name, cause, "Unpack it yourself, and give --root the folder.")
