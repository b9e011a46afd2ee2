"""A text that several readers search for their own blocks."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from itertools import accumulate

from spark_updates.sources.source import Source

_QUOTE = re.compile(r"^ {0,3}(?:> ?)+", re.MULTILINE)
# `docker logs -t`, with or without the service name that Compose puts before it.
_DOCKER_PREFIX = re.compile(
    r"(?:[\w.-]{1,80} {1,80}\| )?(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}(?:Z|[+-]\d\d:\d\d))(?: |$)"
    r"|[\w.-]{1,80}-\d{1,3} {2,80}\| "
)
_MAY_HAVE_DOCKER_PREFIX = re.compile(r"\.\d{9}[Z+-]|-\d{1,3} {2,80}\| ")
TOKEN_RATE_UNIT = r"(?:(?:tokens?|toks?|tk|t) ?/ ?s(?:ec(?:ond)?)?|tokens per second|tps)\b"  # as people type it


class Document:
    """Lines are numbered from 1, and have lost any `> ` quoting and docker prefix.

    A reader claims the lines it has read, so that a more general reader does not take them again.
    """

    def __init__(self, source: Source, text: str, ends_mid_line: bool = False) -> None:
        self.source = source
        self.ends_mid_line = ends_mid_line  # the file had no last line end, though `text` has one
        self.docker_times: dict[int, datetime] = {}
        self.claimed: set[int] = set()
        self.text = _QUOTE.sub("", text) if ">" in text else text
        if _MAY_HAVE_DOCKER_PREFIX.search(self.text):
            self.text = "\n".join(self._unprefixed(*line) for line in enumerate(self.text.split("\n"), 1))

    @property
    def name(self) -> str:
        return self.source.name

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _line_ends(self) -> list[int]:
        return list(accumulate(len(line) + 1 for line in self.lines))

    def line_at(self, offset: int) -> int:
        """The number of the line that holds this offset into `text`."""
        return bisect_right(self._line_ends, offset) + 1

    def claim(self, numbers: Iterable[int]) -> None:
        self.claimed.update(numbers)

    def unclaimed_lines(self) -> list[str]:
        """Like `lines`, with the claimed ones blank."""
        return ["" if number in self.claimed else line for number, line in enumerate(self.lines, 1)]

    def _unprefixed(self, number: int, line: str) -> str:
        prefix = _DOCKER_PREFIX.match(line)
        if prefix is None:
            return line
        try:
            if prefix[1]:
                self.docker_times[number] = datetime.fromisoformat(prefix[1])
        except ValueError:
            return line
        return line[prefix.end() :]
