"""Any record of the model to JSON's own types and back, for the store, snapshots and posts.

The class is the format. A field may be added with a default; any other change needs a new format version.
Text goes through the standard `json`, since msgspec's refuses the stray bytes of a file name that is not UTF-8.
"""

import math
import re
from collections.abc import Callable, Collection, Mapping
from datetime import UTC, datetime
from enum import Enum
from functools import cache
from typing import Any

import msgspec

from spark_updates.redact.secrets import REMOVED, is_secret_name

Clean = Callable[[str], str]

# What reading raises on a damaged record.
DAMAGE = (ValueError, TypeError, KeyError, OverflowError, RecursionError)

# All text is cleaned but the versions and keywords in these, which could be taken for an address or a user's name.
_KEYWORD_FIELDS = re.compile(
    r"(?:Metric|GpuReading|Deed|PackageEvent|Distribution)\.name|Change\.move|Fact\.(?:hardware|gpu|os|architecture)"
    r"|\w+\.(?:(?:\w+_)?versions?|id|boot_id|guid|packages?|lists|arch|kernel|kernel_releases|driver|engines?|gpu_name"
    r"|throttle_reasons|formats?|would_add)"
)
_KEYWORDS = re.compile(r"[\w .,:+~()<>-]*")  # no path, address or assignment
# Only its label gives such a value away.
_LABELS = {"machine": "hostname=", "requested_by": "Requested-By: "}
_PLAIN = frozenset((int, float, bool, type(None)))
_YEARS = range(1901, 3000)  # near datetime's own ends, arithmetic overflows


def to_plain(value: Any, clean: Clean = str, *, brief: bool = False) -> Any:
    """With every free text passed through `clean`. `brief` leaves out the fields that hold their default."""

    def plain(item: Any, owner: str, name: str) -> Any:
        if isinstance(item, Enum):
            return item.value
        if isinstance(item, str):
            is_kept = clean is str or (_holds_keywords(owner, name) and _KEYWORDS.fullmatch(item))
            return item if is_kept else _clean_after(_LABELS.get(name, ""), item, clean)
        if isinstance(item, msgspec.Struct):
            kind = type(item).__name__
            return {
                key: part if type(part) in _PLAIN else plain(part, kind, key)
                for key, default in defaults(type(item)).items()
                for part in [getattr(item, key)]
                if not brief or part != default
            }
        if isinstance(item, Mapping):
            return {plain(key, owner, name): entry(key, part, owner, name) for key, part in item.items()}
        if isinstance(item, Collection):
            return [plain(part, owner, name) for part in item]
        return msgspec.to_builtins(item.astimezone(UTC) if isinstance(item, datetime) and item.tzinfo else item)

    def entry(key: Any, part: Any, owner: str, name: str) -> Any:
        if isinstance(key, Enum):
            return plain(part, type(key).__name__, key.value)
        if isinstance(part, str) and not _holds_keywords(owner, name):  # tiktoken's version is no secret
            return REMOVED if is_secret_name(str(key)) else _clean_after(f"{key}=", part, clean)
        return plain(part, owner, name)

    return plain(value, "", "")


def from_plain(kind: Any, plain: Any, largest: float = math.inf) -> Any:
    """A field that is absent takes its default, and one that is unknown is passed over. Raises one of DAMAGE."""
    value = msgspec.convert(plain, kind)
    _check(value, "", largest)
    return value


def _defaults(kind: Any) -> dict[str, Any]:
    """Of every field; NODEFAULT where it has none."""
    return {
        item.name: item.default if item.default_factory is msgspec.NODEFAULT else item.default_factory()
        for item in msgspec.structs.fields(kind)
    }


defaults: Callable[[type], dict[str, Any]] = cache(_defaults)


@cache
def _holds_keywords(owner: str, name: str) -> bool:
    return bool(_KEYWORD_FIELDS.fullmatch(f"{owner}.{name}"))


def _clean_after(label: str, text: str, clean: Clean) -> str:
    cleaned = clean(label + text)
    return cleaned.removeprefix(label) if cleaned.startswith(label) else clean(text)


def _check(value: Any, name: str, largest: float) -> None:
    """What the types allow but no reader would produce."""
    if value is None or isinstance(value, str):
        return
    if isinstance(value, int | float):
        if not abs(value) < largest:
            raise ValueError(f"{name} is out of range")
    elif isinstance(value, datetime):
        if value.year not in _YEARS or (value.tzinfo is None) != name.startswith("wall_"):
            raise ValueError(f"the time {value}")
    elif isinstance(value, msgspec.Struct):
        for key in defaults(type(value)):
            _check(getattr(value, key), key, largest)
    elif isinstance(value, Collection):
        for item in value.values() if isinstance(value, Mapping) else value:
            _check(item, name, largest)
