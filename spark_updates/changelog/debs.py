"""The name, version and changelog of a .deb, read without dpkg."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, cast

from debian.arfile import GLOBAL_HEADER, ArMember

from spark_updates.model.errors import InputError, LimitError
from spark_updates.model.record import Struct
from spark_updates.sources import limits
from spark_updates.sources.source import unreadable
from spark_updates.sources.tar_stream import DAMAGE, tar_members
from spark_updates.sources.unpack import unpacked_blocks

_OPENING = GLOBAL_HEADER + b"debian-binary"
_CONTROL = re.compile(r"(?:\./)?control")
_CHANGELOG = re.compile(r"(?:\./)?usr/share/doc/[^/]+/changelog(?:\.Debian)?(?:\.gz)?")


class Deb(Struct, frozen=True):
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
    control = next((content for _, content in _files(path, "control.tar", _CONTROL)), b"").decode(errors="replace")
    fields = dict(re.findall(r"^(Package|Version|Architecture): *(\S+)", control, re.MULTILINE))
    if "Package" not in fields or "Version" not in fields:
        raise _damaged(path)
    return Deb(path, fields["Package"], fields["Version"], fields.get("Architecture"))


def packed_changelog(path: Path) -> bytes | None:
    """Still compressed. None when there is none, or it is a link into another package."""
    upstream = None
    for name, content in _files(path, "data.tar", _CHANGELOG):
        if ".Debian" in name:
            return content
        upstream = content  # a native package has only this one
    return upstream


def _files(path: Path, archive: str, wanted: re.Pattern[str]) -> Iterator[tuple[str, bytes]]:
    try:
        with path.open("rb") as stream:
            blocks = unpacked_blocks(_member(stream, archive), str(path))
            for count, (member, content) in enumerate(tar_members(blocks)):
                matches = member.isfile() and wanted.fullmatch(member.name)
                if count > limits.ARCHIVE_MEMBERS or (matches and member.size > limits.DOCUMENT_BYTES):
                    cause = "is past the limit on files in an archive, or on the size of a changelog"
                    raise LimitError(str(path), cause, "Check that it is the right file.")
                if matches:
                    yield member.name, b"".join(content)
    except OSError as error:
        raise (unreadable(str(path), error) if error.errno else _damaged(path)) from error
    except DAMAGE as error:
        raise _damaged(path) from error


def _member(stream: BinaryIO, name: str) -> BinaryIO:
    """`ArFile` would list them all, and never end on a negative size."""
    stream.seek(len(GLOBAL_HEADER))
    while (member := ArMember.from_file(stream, None)) and member.size > 0:
        if member.name.startswith(name):
            return cast(BinaryIO, member)
        stream.seek(stream.tell() + member.size + member.size % 2)
    raise EOFError


def _damaged(path: Path) -> InputError:
    return InputError(str(path), "is a damaged or cut-off .deb", "Download it again.")
