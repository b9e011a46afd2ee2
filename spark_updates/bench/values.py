"""Values out of a server's JSON, which may have any shape."""

import json
from typing import Any

_LARGEST_COUNT = 1 << 53
_LONGEST_TEXT = 300


def parse_json(content: bytes) -> Any:
    """None when it is not JSON."""
    try:
        return json.loads(content.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None


def value_at(value: Any, *path: str | int) -> Any:
    for step in path:
        if isinstance(value, str):
            return None
        try:
            value = value[step]
        except (LookupError, TypeError):
            return None
    return value


def text_at(value: Any, *path: str | int) -> str | None:
    found = value_at(value, *path)
    return found[:_LONGEST_TEXT].encode(errors="replace").decode() if isinstance(found, str) and found else None


def count_at(value: Any, *path: str | int) -> int | None:
    found = value_at(value, *path)
    return int(found) if type(found) in (int, float) and 0 <= found < _LARGEST_COUNT else None
