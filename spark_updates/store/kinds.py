"""How each kind of value is written as JSON, and checked when it is read back."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from spark_updates.redact.secrets import REMOVED, is_secret_name

Clean = Callable[[str], str]


@dataclass(frozen=True, slots=True)
class Kind:
    """`write` passes free text through the cleaner. `read` raises ValueError or TypeError on anything unexpected."""

    write: Callable[[Any, Clean], Any]
    read: Callable[[Any], Any]


def _of_type(value: Any, *types: type) -> Any:
    if type(value) not in types:
        raise TypeError(f"{type(value).__name__} in place of {types[0].__name__}")
    return value


def _number(value: Any) -> float:
    if not math.isfinite(_of_type(value, float, int)):
        raise ValueError("a number that is not finite")
    return float(value)


def _time(value: Any, zoned: bool) -> datetime:
    time = datetime.fromisoformat(value)
    if (time.tzinfo is not None) != zoned or not 1900 < time.year < 3000:
        raise ValueError(f"the time {time}")
    return time


def clean_after(label: str, text: str, clean: Clean) -> str:
    """Cleans a value that only its label gives away, such as the name in `hostname=abc`."""
    cleaned = clean(label + text)
    return cleaned.removeprefix(label) if cleaned.startswith(label) else clean(text)


def _clean_setting(name: str, text: str, clean: Clean) -> str:
    return REMOVED if is_secret_name(name) else clean_after(f"{name}=", text, clean)


NAME = Kind(lambda value, _: str(value), lambda value: _of_type(value, str))  # a version or keyword: never cleaned
TEXT = Kind(lambda value, clean: clean(value), NAME.read)
FLAG = Kind(lambda value, _: bool(value), lambda value: _of_type(value, bool))
COUNT = Kind(lambda value, _: int(value), lambda value: _of_type(value, int))
NUMBER = Kind(lambda value, _: float(value), _number)
TIME = Kind(lambda value, _: value.astimezone(UTC).isoformat(), lambda value: _time(value, zoned=True))
WALL_TIME = Kind(lambda value, _: value.isoformat(), lambda value: _time(value, zoned=False))
TEXT_BY_NAME = Kind(
    lambda value, clean: {clean(key): _clean_setting(key, text, clean) for key, text in value.items()},
    lambda value: {key: NAME.read(text) for key, text in _of_type(value, dict).items()},
)


def optional(kind: Kind) -> Kind:
    return Kind(
        lambda value, clean: None if value is None else kind.write(value, clean),
        lambda value: None if value is None else kind.read(value),
    )


def several(kind: Kind) -> Kind:
    return Kind(
        lambda values, clean: [kind.write(value, clean) for value in values],
        lambda values: tuple(kind.read(value) for value in _of_type(values, list)),
    )


def choice(members: Callable[[str], Any]) -> Kind:
    return Kind(NAME.write, members)


def record(build: Callable[..., Any], fields: Mapping[str, Kind]) -> Kind:
    """A field that an older record lacks takes its default."""

    def read(stored: Any) -> Any:
        _of_type(stored, dict)
        return build(**{name: kind.read(stored[name]) for name, kind in fields.items() if name in stored})

    return Kind(
        lambda value, clean: {name: kind.write(getattr(value, name), clean) for name, kind in fields.items()}, read
    )
