"""apt's settings, as its files give them. Only the asked-for branches are kept: others hold proxy passwords."""

import re
from collections.abc import Iterator

from spark_updates.sources.machine import MachineFiles

_TOKEN = re.compile(r'"[^"\n]*+"|//.*+|/\*(?s:.*?)(?:\*/|\Z)|#clear\b|#.*+|[{};]|[^\s{};"]++')
_READ_BY_APT = re.compile(r"[\w:-]+|[\w:-][\w.:-]*\.conf", re.ASCII)


def apt_settings(machine: MachineFiles, *branches: str) -> dict[str, list[str]]:
    """By name in lower case: a list's items, or a single value."""
    parts = sorted(machine.readable("etc/apt/apt.conf.d/*"))
    files = [*(inside for inside in parts if _READ_BY_APT.fullmatch(inside.rpartition("/")[2])), "etc/apt/apt.conf"]
    settings: dict[str, list[str]] = {}
    for inside in files:
        for scope, words in _statements(machine.text(inside)):
            if words[0] == "#clear":
                gone = words[-1].lower()
                settings = {name: value for name, value in settings.items() if not f"{name}::".startswith(f"{gone}::")}
                continue
            name = "::".join([*scope, *words[:-1]]).lower()
            is_item = len(words) == 1 or name.endswith("::")
            name = name.removesuffix("::")
            if name.startswith(branches):
                settings[name] = [*(settings.get(name, ()) if is_item else ()), words[-1]]
    return settings


def _statements(text: str) -> Iterator[tuple[list[str], list[str]]]:
    scope: list[str] = []
    words: list[str] = []
    for token in _TOKEN.findall(text):
        if token == "{":
            scope, words = [*scope, "".join(words[:1]).removesuffix("::")], []
        elif token in ";}":
            if words:
                yield scope, words
            scope, words = scope[:-1] if token == "}" else scope, []
        elif token == "#clear" or not token.startswith(("#", "//", "/*")):
            words.append(token.strip('"'))
