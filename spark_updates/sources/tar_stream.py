"""A tar archive's members, read in one pass.

By itself, tarfile takes a cut-off archive for a whole one and holds an extended header of any size in memory.
"""

import tarfile
from collections import deque
from collections.abc import Iterator
from typing import IO, cast

_LONGEST_HEADERS = 32_768  # of one member


class _Stream:
    """As much of a file as tarfile needs. It only goes forward."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._rest, self._position = blocks, memoryview(b""), 0
        self.allowance, self.last_read = _LONGEST_HEADERS, b""

    def pieces(self, size: int) -> Iterator[memoryview]:
        while size:
            self._rest = self._rest or memoryview(next(self._blocks, b""))
            if size < 0 or not self._rest:
                raise EOFError
            piece, self._rest = self._rest[:size], self._rest[size:]
            size -= len(piece)
            self._position += len(piece)
            yield piece

    def read(self, size: int) -> bytes:
        self.allowance -= size
        if self.allowance < 0:
            raise tarfile.ReadError("a header is too long")
        self.last_read = b"".join(self.pieces(size))
        return self.last_read

    def seek(self, position: int) -> None:
        deque(self.pieces(position - self._position), maxlen=0)

    def tell(self) -> int:
        return self._position


# What reading the members or their content raises on a damaged archive.
DAMAGE = (tarfile.TarError, EOFError, ValueError, IndexError)


def tar_members(blocks: Iterator[bytes]) -> Iterator[tuple[tarfile.TarInfo, Iterator[memoryview]]]:
    """Each with its content, which is passed over unless the caller reads it at once."""
    stream = _Stream(blocks)
    archive = tarfile.TarFile(fileobj=cast(IO[bytes], stream), encoding="utf-8", errors="replace")
    while member := archive.next():
        yield member, stream.pieces(member.size)
        stream.allowance = _LONGEST_HEADERS
        # Nothing is kept from one member to the next, however many there are.
        archive.members, archive.pax_headers = [], {}  # type: ignore[attr-defined]
    if any(stream.last_read):
        raise tarfile.ReadError("a header is damaged")
    deque(blocks, maxlen=0)  # the compressed stream's checksum comes last
