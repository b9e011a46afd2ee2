"""JSON: indented, but with each innermost record on one line, which is both quick to write and easy to grep."""

import math
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime
from json.encoder import encode_basestring_ascii
from typing import Any

from spark_updates.redact.secrets import remove_secrets
from spark_updates.report.style import RenderOptions
from spark_updates.report.view import View

SCHEMA = 1
_SCALARS = (str, int, float, date, type(None))


class _Literals(dict[Any, str]):
    """Names, versions and times repeat, so each is cleaned and encoded once."""

    def __missing__(self, value: object) -> str:
        if isinstance(value, str):
            literal = self[value] = encode_basestring_ascii(remove_secrets(value))
        elif isinstance(value, datetime):
            literal = self[value] = f'"{value.astimezone(UTC).isoformat(timespec="seconds")}"'
        elif isinstance(value, bool):  # numbers are not kept: 1, 1.0 and True are one key
            literal = "true" if value else "false"
        elif isinstance(value, int | float):
            literal = str(value) if math.isfinite(value) else "null"
        elif isinstance(value, date):
            literal = f'"{value.isoformat()}"'
        else:
            raise TypeError(f"{type(value).__name__} is not a JSON scalar")
        return literal


def render(view: View, options: RenderOptions) -> str:
    evidence = view.case.evidence
    sources = {
        "machine": evidence.machine,
        "read": [{"name": source.name, "formats": source.formats} for source in evidence.read],
        "missing": [{"name": gap.name, "cause": gap.cause, "would_add": gap.would_add} for gap in evidence.missing],
    }
    document = {"schema": SCHEMA, **view.data(), "sources": sources, "warnings": list(view.warnings)}
    pieces: list[str] = []
    _write(document, "\n", _Literals({None: "null"}), pieces)
    return "".join([*pieces, "\n"])


def _write(value: Any, line_break: str, literals: _Literals, pieces: list[str]) -> None:
    if isinstance(value, _SCALARS):
        pieces.append(literals[value])
        return
    members: Iterable[tuple[str, Any]]
    if isinstance(value, dict | Mapping):
        try:
            pieces.append("{" + ", ".join([f"{literals[key]}: {literals[item]}" for key, item in value.items()]) + "}")
            return
        except TypeError:  # it holds a list or another record
            members, brackets = ((f"{literals[key]}: ", item) for key, item in value.items()), "{}"
    else:
        members, brackets = (("", item) for item in value), "[]"
    inner, lead = f"{line_break}  ", brackets[0]
    for label, item in members:
        pieces.append(f"{lead}{inner}{label}")
        _write(item, inner, literals, pieces)
        lead = ","
    pieces.append(f"{line_break}{brackets[1]}" if lead == "," else brackets)
