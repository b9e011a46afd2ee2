"""Loads one TOML table: the user's entries first, then ours."""

import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from spark_updates.model.errors import InputError
from spark_updates.sources.decode import decoded
from spark_updates.sources.source import unreadable
from spark_updates.sources.user_folders import config_folder

T = TypeVar("T")


def load_table(file_name: str, table: str, build: Callable[[Mapping[str, Any]], T]) -> list[T]:
    """`build` raises KeyError for a missing key, and ValueError or TypeError for a bad value."""
    paths = (config_folder() / file_name, Path(__file__).with_name(file_name))
    return [
        _built(build, entry, path, f"[[{table}]] number {number}")
        for path in paths
        for number, entry in enumerate(_entries(path, table), 1)
    ]


def _entries(path: Path, table: str) -> list[Any]:
    try:
        content = tomllib.loads(decoded(path.read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise unreadable(str(path), error) from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(str(path), f"is not valid TOML ({error})", "Mend it or remove it.") from error
    entries = content.pop(table, [])
    if content or not isinstance(entries, list):
        raise InputError(str(path), f"may hold only [[{table}]] entries", "docs/extending.md has an example.")
    return entries


def _built(build: Callable[[Mapping[str, Any]], T], entry: Any, path: Path, where: str) -> T:
    try:
        return build(entry)
    except (KeyError, ValueError, TypeError) as error:
        problem = f"lacks {error}" if isinstance(error, KeyError) else f"is wrong ({error})"
        raise InputError(str(path), f"{where} {problem}", "docs/extending.md has an example.") from error
