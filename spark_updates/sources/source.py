"""One named stream of bytes, unpacked as it is read."""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from spark_updates.model.errors import InputError, NoAccessError
from spark_updates.model.record import Struct
from spark_updates.sources.unpack import unpacked_blocks


class Source(Struct, frozen=True):
    name: str  # what the user sees
    open: Callable[[], AbstractContextManager[BinaryIO]]
    path: Path | None = None

    @classmethod
    def from_path(cls, path: Path, name: str | None = None) -> "Source":
        return cls(name or str(path), lambda: path.open("rb"), path)

    @classmethod
    def from_bytes(cls, name: str, content: bytes) -> "Source":
        return cls(name, lambda: io.BytesIO(content))

    @classmethod
    def from_stdin(cls) -> "Source":
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("stdin", "nothing is piped in", "Pipe a paste in, or name a file.")
        return cls("stdin", lambda: nullcontext(sys.stdin.buffer))

    @property
    def modified(self) -> datetime | None:
        try:
            return datetime.fromtimestamp(self.path.stat().st_mtime, UTC) if self.path else None
        except (OSError, OverflowError, ValueError):
            return None

    def blocks(self) -> Iterator[bytes]:
        """The content, unpacked if it is gzip, xz, bzip2 or zstd."""
        try:
            with self.open() as stream:
                yield from unpacked_blocks(stream, self.name)
        except OSError as error:
            raise unreadable(self.name, error) from error


def unreadable(name: str, error: OSError) -> InputError:
    if isinstance(error, FileNotFoundError):
        return InputError(name, "no such file", "Check the path.")
    if isinstance(error, PermissionError):
        return NoAccessError(name, "permission denied", "Copy it with sudo, or join the group that may read it.")
    return InputError(name, f"cannot be read ({error.strerror or error})", "Check the path.")
