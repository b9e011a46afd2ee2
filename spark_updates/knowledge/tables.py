"""Loads one TOML table: the user's entries first, then ours."""

import tomllib
from collections.abc import Callable, Collection, Mapping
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


def refuse_unknown(entry: Any, known: Collection[str]) -> None:
    if not isinstance(entry, dict):
        raise TypeError("a table is expected")
    if unknown := entry.keys() - known:
        raise ValueError(f"unknown key {min(unknown)}")


def names_at(entry: Mapping[str, Any], key: str) -> tuple[str, ...]:
    """One name needs no list round it."""
    values = [entry[key]] if isinstance(entry.get(key), str) else entry.get(key, [])
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise TypeError(f"{key} must be a list of names")
    return tuple(values)


def flag_at(entry: Mapping[str, Any], key: str) -> bool:
    if not isinstance(value := entry.get(key, False), bool):
        raise TypeError(f"{key} must be true or false")
    return value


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
