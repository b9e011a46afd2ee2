"""Members to a .tar.gz that names no owner."""

import gzip
import io
import tarfile
from collections.abc import Iterable
from datetime import datetime

from spark_updates.model.record import Struct


class Member(Struct, frozen=True):
    path: str
    content: bytes = b""
    modified: datetime | None = None  # where the time itself is evidence
    same_as: str | None = None  # an earlier member's path, in place of content


def packed(members: Iterable[Member], captured: datetime) -> bytes:
    buffer = io.BytesIO()
    with (
        gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=6) as stream,
        tarfile.open(fileobj=stream, mode="w", format=tarfile.GNU_FORMAT) as archive,
    ):
        for member in members:
            header = tarfile.TarInfo(member.path)
            header.size, header.mtime = len(member.content), int((member.modified or captured).timestamp())
            if member.same_as:
                header.type, header.linkname = tarfile.LNKTYPE, member.same_as
            archive.addfile(header, io.BytesIO(member.content))
    return buffer.getvalue()
