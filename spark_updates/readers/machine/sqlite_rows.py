"""One table of another program's SQLite file, read from a copy in memory."""

import sqlite3
from contextlib import closing

from spark_updates.model.errors import InputError
from spark_updates.sources import limits

_JOURNAL_MODE = slice(18, 20)
_ROLLBACK_JOURNAL = b"\1\1"  # a copy in memory cannot be opened in write-ahead mode


def table_rows(content: bytes, name: str, table: str, columns: tuple[str, ...]) -> list[tuple[object, ...]]:
    """Empty when the file has no such table with these columns."""
    image = bytearray(content)
    image[_JOURNAL_MODE] = _ROLLBACK_JOURNAL
    with closing(sqlite3.connect(":memory:")) as database:
        database.text_factory = lambda text: text.decode(errors="replace")
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.MIB)
        try:
            database.deserialize(image)
            # Views and computed columns run code from the file, so neither counts.
            stored = database.execute(
                "SELECT field.name FROM sqlite_master AS item, pragma_table_xinfo(item.name) AS field"
                " WHERE item.type = 'table' AND item.name = ? AND field.hidden = 0",
                [table],
            )
            if not set(columns) <= {column for (column,) in stored}:
                return []
            return database.execute(f"SELECT {', '.join(columns)} FROM {table}").fetchall()
        except (sqlite3.Error, MemoryError, UnicodeDecodeError) as error:
            raise InputError(name, "is a damaged or cut-off SQLite database", "Copy the file again.") from error
