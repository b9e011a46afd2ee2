"""A long command as lines that fit a screen, and that bash still reads as the same words."""

import re
from collections.abc import Iterator
from itertools import groupby

_WORD = re.compile(r"""(?:'[^']*+'|"(?:\\.|[^"\\])*+"|\\.|\S)++""")
_REQUEST = re.compile(r"[a-z0-9][a-z0-9+.-]++=\d[\w.+:-]*+")
_SHORT_ENOUGH = 240
_INDENT, _CONTINUED = "  ", " \\"


def shell_lines(command: str, width: int) -> list[str]:
    """It breaks only between words, so one that is too long for a line stays whole."""
    words = _WORD.findall(command)
    if len(command) <= width or "\n" in command or any(word.startswith(("#", "<<")) for word in words):
        return [command]
    room = width - len(_CONTINUED)
    if len(command) > _SHORT_ENOUGH and "apt-get" in words:
        words = list(_with_braces(words, room - len(_INDENT)))
    lines = [words[0]]
    for word in words[1:]:
        if len(lines[-1]) + 1 + len(word) <= room:
            lines[-1] += f" {word}"
        else:
            lines[-1] += _CONTINUED
            lines.append(_INDENT + word)
    return lines


def _with_braces(words: list[str], room: int) -> Iterator[str]:
    """`a-x=1 a-y=1` as `a-{x,y}=1`. apt does not mind the order."""
    for are_requests, run in groupby(words, lambda word: bool(_REQUEST.fullmatch(word))):
        if not are_requests:
            yield from run
            continue
        group: list[str] = []
        for request in sorted(run, key=lambda word: word.split("=")[::-1]):
            joined = _braced([*group, request])
            if group and (len(joined) > room or group[0].partition("=")[2] != request.partition("=")[2]):
                yield _braced(group)
                group = []
            group.append(request)
        yield _braced(group)


def _braced(requests: list[str]) -> str:
    if len(requests) == 1:
        return requests[0]
    names = [request.partition("=")[0].split("-") for request in requests]
    start: list[str] = []
    end: list[str] = []
    while all(len(parts) > 1 and parts[0] == names[0][0] for parts in names):
        start.append(names[0][0])
        names = [parts[1:] for parts in names]
    while all(len(parts) > 1 and parts[-1] == names[0][-1] for parts in names):
        end.insert(0, names[0][-1])
        names = [parts[:-1] for parts in names]
    middle = "{" + ",".join("-".join(parts) for parts in names) + "}"
    return f"{'-'.join([*start, middle, *end])}={requests[0].partition('=')[2]}"
