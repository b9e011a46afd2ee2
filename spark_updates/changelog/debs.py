"""The name, version and changelog of a .deb, read without dpkg."""

import io
import re
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, cast

from spark_updates.model.errors import InputError, LimitError
from spark_updates.sources import limits
from spark_updates.sources.source import unreadable
from spark_updates.sources.unpack import unpacked_blocks

_OPENING = b"!<arch>\ndebian-binary"
_CONTROL = re.compile(r"(?:\./)?control")
_CHANGELOG = re.compile(r"(?:\./)?usr/share/doc/[^/]+/changelog(?:\.Debian)?(?:\.gz)?")


@dataclass(frozen=True, slots=True)
class Deb:
    path: Path
    name: str
    version: str
    arch: str | None


def is_deb(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as stream:
            return stream.read(len(_OPENING)) == _OPENING
    except OSError:  # whoever reads it as a log reports why
        return False


def describe_deb(path: Path) -> Deb:
    control = next((content for _, content in _files(path, b"control.tar", _CONTROL)), b"").decode(errors="replace")
    fields = dict(re.findall(r"^(Package|Version|Architecture): *(\S+)", control, re.MULTILINE))
    if "Package" not in fields or "Version" not in fields:
        raise _damaged(path)
    return Deb(path, fields["Package"], fields["Version"], fields.get("Architecture"))


def packed_changelog(path: Path) -> bytes | None:
    """Still compressed. None when there is none, or it is a link into another package."""
    upstream = None
    for name, content in _files(path, b"data.tar", _CHANGELOG):
        if ".Debian" in name:
            return content
        upstream = content  # a native package has only this one
    return upstream


class _Stream(io.RawIOBase):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._current = blocks, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (size := self._current.readinto(buffer)) and (block := next(self._blocks, b"")):
            self._current = io.BytesIO(block)
        return size


def _files(path: Path, archive: bytes, wanted: re.Pattern[str]) -> Iterator[tuple[str, bytes]]:
    try:
        with path.open("rb") as stream:
            packed = io.BufferedReader(_Stream(_member(stream, archive)))
            unpacked = _Stream(unpacked_blocks(cast(BinaryIO, packed), str(path)))
            with tarfile.open(fileobj=unpacked, mode="r|", bufsize=1 << 16) as tar:
                for count, member in enumerate(tar):
                    matches = member.isfile() and wanted.fullmatch(member.name)
                    if count > limits.ARCHIVE_MEMBERS or (matches and member.size > limits.DOCUMENT_BYTES):
                        cause = "is past the limit on files in an archive, or on the size of a changelog"
                        raise LimitError(str(path), cause, "Check that it is the right file.")
                    if matches and (content := tar.extractfile(member)):
                        yield member.name, content.read()
    except OSError as error:
        raise unreadable(str(path), error) from error
    except (tarfile.TarError, ValueError, RecursionError) as error:
        raise _damaged(path) from error


def _member(stream: BinaryIO, name: bytes) -> Iterator[bytes]:
    """One member of the ar archive. Each has a 60-byte header, with its size in bytes 48 to 57."""
    stream.seek(len(b"!<arch>\n"))
    for _ in range(8):  # a .deb has three, and perhaps signatures
        header = stream.read(60)
        left = int(header[48:58])
        if header.startswith(name):
            while left > 0 and (block := stream.read(min(left, limits.MIB))):
                left -= len(block)
                yield block
            return
        stream.seek(max(0, left) + left % 2, io.SEEK_CUR)


def _damaged(path: Path) -> InputError:
    return InputError(str(path), "is a damaged or cut-off .deb", "Download it again.")
