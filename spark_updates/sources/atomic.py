"""Writes a file so that a reader sees the old content or all of the new, never a part."""

import os
import stat
from pathlib import Path

from spark_updates.model.errors import SparkUpdatesError

_STREAMS = ("/dev/std", "/dev/fd/", "/proc/")


def write_atomically(path: Path, content: bytes, mode: int = 0o666) -> None:
    """`mode` is for a new file; an old one keeps its own. A link is followed, and a device or pipe is written to."""
    try:
        if str(path).startswith(_STREAMS) or (path.exists() and not path.is_file()):
            with path.open("ab") as stream:
                stream.write(content)
        else:
            _replace(Path(os.path.realpath(path)), content, mode)
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = "its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror or error
        raise SparkUpdatesError(f"{path}: cannot be written ({cause}). Name another file with -o.") from error


def _replace(target: Path, content: bytes, mode: int) -> None:
    old_mode = None
    if os.path.lexists(target):
        target.open("ab").close()  # renaming would get round a file's write protection
        old_mode = stat.S_IMODE(target.stat().st_mode)
    draft = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as stream:
            if old_mode is not None:
                os.fchmod(stream.fileno(), old_mode)
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
