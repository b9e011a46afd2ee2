"""What the text around a result says about it."""

import re
from bisect import bisect_right

from spark_updates.readers.document import Document

# As wrapper scripts and reports label a result: "**Model:** org/name", "model_name = name:8b".
MODEL_LABEL = r"^[ *#-]{0,8}(?i:model(?:[ _]name)?)[ *]{0,8}[:=][ *`]{0,40}(\w[\w./:@+-]{0,300})[ *`]{0,40}$"


def command_option(command: str, option: str) -> str:
    """A pattern for an option's value in a command line, which may go on over several lines."""
    return (
        rf"(?:{command})(?:\\ ?\n|(?!{command}).){{0,2000}}?(?<!\S)(?:{option})[ =]['\"]?([\w/~.][\w./:@+-]{{0,300}})"
    )


class Mentions:
    """The places where a pattern matches. The value is whichever of its groups took part."""

    def __init__(self, document: Document, *patterns: str) -> None:
        matches = list(re.finditer("|".join(patterns), document.text, re.MULTILINE))
        self._lines = [document.line_at(match.start()) for match in matches]
        self._values = [match[match.lastindex or 0] for match in matches]
        self.only = self._values[0] if len(set(self._values)) == 1 else None

    def count_above(self, line: int) -> int:
        return bisect_right(self._lines, line)

    def above(self, line: int) -> str | None:
        """The nearest one above. If the text names just one, that holds for all of it."""
        index = self.count_above(line)
        return self._values[index - 1] if index else self.only

    def between(self, first: int, last: int) -> list[str]:
        """Those after line `first`, up to and with line `last`."""
        return self._values[self.count_above(first) : self.count_above(last)]
