"""A sentence, a list's line or a table's cell, with its mentions."""

import re
from collections.abc import Sequence
from html import unescape

from spark_updates.model.record import Struct
from spark_updates.readers.dates import Stamp
from spark_updates.readers.prose.mentions import Mention, find_mentions
from spark_updates.readers.prose.vocabulary import Kind

# Work within a passage may grow with the square of its length, so this keeps the whole linear.
LONGEST = 600
# Longer than any thread. What is longer still is data, with at most a remark above it.
MOST_CHARACTERS = 100_000
_MARKUP = re.compile(r"</?[a-z][a-z0-9]{0,9}(?: [^<>]{0,200})?/?>|\*\*|__|`|\]\(http[^()]{0,300}\)")


class Passage(Struct):
    line: int
    text: str
    found: list[Mention]
    is_short: bool  # a label or a line of a list, and no sentence
    level: int = 0  # of a markdown heading
    date: Stamp | None = None
    titles: Sequence["Passage"] = ()  # of a cell: its column's, then its row's
    height: int = 1  # lines, of a paragraph that was wrapped
    is_logged: bool = False  # a program wrote it, and only its speeds are kept

    def has(self, *kinds: Kind) -> bool:
        return any(item.kind in kinds for item in self.found)


def label(text: str, line: int = 0) -> Passage:
    text = plain(text[:LONGEST])
    return Passage(line, text, find_mentions(text), is_short=True)


def plain(line: str) -> str:
    return " ".join(unescape(_MARKUP.sub("", line)).split())
