"""The SQLite file: opening it safely, its format version, and its rows."""

import json
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from spark_updates.model.errors import InputError
from spark_updates.readers.record_codec import DAMAGE, Clean, from_plain, to_plain

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"SpUp")
_TABLES = (
    "CREATE TABLE runs (position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL)",
    "CREATE TABLE history (position INTEGER PRIMARY KEY, kind TEXT NOT NULL, record TEXT NOT NULL)",
)
_HEADER = ("application_id", "user_version")
_LOCK_WAIT_SECONDS = 30


class _DamageError(Exception):
    """Raised where the file's name is not at hand."""


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection | None]:
    """None when nothing was ever saved. Creates and changes nothing."""
    with _reported(path, "read"), ExitStack() as stack:
        yield _open_unchanged(path, stack) if _exists(path) else None


@contextmanager
def writing(path: Path) -> Iterator[sqlite3.Connection]:
    """One transaction, which other writers wait for: all of it is saved, or none."""
    with _reported(path, "written"):
        if not _exists(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode=0o600)
        with closing(_connect(path, "rw")) as connection:
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute("BEGIN IMMEDIATE")
            if not _holds_store(connection, path):
                connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
                for table in _TABLES:
                    connection.execute(table)
            yield connection
            connection.execute("COMMIT")


def encode(record: object, clean: Clean, write: Callable[[Any, Clean], Any] = to_plain) -> str:
    return json.dumps(write(record, clean), separators=(",", ":"), allow_nan=False)


def decode(kind: type, text: str, read: Callable[[Any, Any], Any] = from_plain) -> Any:
    try:
        return read(kind, json.loads(text))
    except DAMAGE as error:
        raise _DamageError(f"a record cannot be read: {error}") from error


def _exists(path: Path) -> bool:
    if path.exists() and not path.is_file():
        raise _DamageError("not a regular file")
    return path.exists()


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    # SQLite's default journal is kept, since a write-ahead log cannot be read in a read-only folder.
    address = f"{path.absolute().as_uri()}?mode={mode}"
    return sqlite3.connect(address, uri=True, timeout=_LOCK_WAIT_SECONDS, isolation_level=None)


def _open_unchanged(path: Path, stack: ExitStack, mode: str = "ro") -> sqlite3.Connection | None:
    connection = stack.enter_context(closing(_connect(path, mode)))
    try:
        connection.execute("BEGIN")
        return connection if _holds_store(connection, path) else None
    except sqlite3.OperationalError as error:
        if _code(error) != sqlite3.SQLITE_READONLY_ROLLBACK:
            raise
    # A writer was killed. Undoing its half-done work is a write, so it is done on a copy.
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory())) / path.name
    shutil.copyfile(f"{path.resolve()}-journal", f"{copy}-journal")
    shutil.copyfile(path, copy)
    return _open_unchanged(copy, stack, "rw")


def _holds_store(connection: sqlite3.Connection, path: Path) -> bool:
    """False for an empty database."""
    application, version = (connection.execute(f"PRAGMA {name}").fetchone()[0] for name in _HEADER)
    tables = {sql for (sql,) in connection.execute("SELECT sql FROM sqlite_master WHERE type != 'index'")}
    # SQLite also takes a file of one stray byte for an empty database.
    if not (application or version or tables or path.stat().st_size == 1):
        return False
    if application == _APPLICATION_ID and version > FORMAT_VERSION:
        cause = f"has format {version}, which is newer than this program's format {FORMAT_VERSION}"
        raise InputError(str(path), cause, "It was left untouched. Upgrade spark-updates.")
    if (application, version, tables) != (_APPLICATION_ID, FORMAT_VERSION, set(_TABLES)):
        raise _DamageError("its tables are not those of saved runs")
    if connection.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
        raise _DamageError("it fails SQLite's integrity check")
    return True


@contextmanager
def _reported(path: Path, doing: str) -> Iterator[None]:
    try:
        yield
    except (_DamageError, UnicodeDecodeError) as error:
        raise _damaged(path, error) from error
    except OSError as error:
        raise _unusable(path, doing, error.strerror or error) from error
    except sqlite3.Error as error:
        code = _code(error) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            cause = f"is still locked by another program after {_LOCK_WAIT_SECONDS} seconds"
            raise InputError(str(path), cause, "Try again when that one has finished.") from error
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            raise _damaged(path, error) from error
        raise _unusable(path, doing, error) from error


def _code(error: sqlite3.Error) -> int:
    """Python's own complaint, about text that is not UTF-8, has none."""
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)


def _damaged(path: Path, cause: object) -> InputError:
    next_step = "It was left untouched. Restore it from a backup, or move it away to start afresh."
    return InputError(str(path), f"is damaged ({cause})", next_step)


def _unusable(path: Path, doing: str, cause: object) -> InputError:
    next_step = "Nothing already saved is lost. Check the free space and the permissions."
    return InputError(str(path), f"cannot be {doing} ({cause})", next_step)
