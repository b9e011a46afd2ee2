"""The pieces of a page.

Every string is plain text and may come from a user's file: renderers escape it, views never do.
The only mark-up is `code` between backticks.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from spark_updates.model.drops import Drop, Track

Badge = Literal["ok", "note", "warn", "stop", "low", "medium", "high"]


@dataclass(frozen=True, slots=True)
class Headline:
    """The answer."""

    text: str
    label: str = ""  # one or two words that a page shows above it: "update, likely"
    tone: Literal["good", "unsure", "bad"] = "unsure"


@dataclass(frozen=True, slots=True)
class Heading:
    text: str


@dataclass(frozen=True, slots=True)
class Paragraph:
    text: str
    quiet: bool = False


@dataclass(frozen=True, slots=True)
class Code:
    """Never wrapped, so that it can be copied."""

    lines: Sequence[str]


@dataclass(frozen=True, slots=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    figures: Sequence[int] = ()  # the columns to align right


@dataclass(frozen=True, slots=True)
class Item:
    text: str
    badge: Badge | None = None
    details: Sequence["Item"] = ()
    commands: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Items:
    items: Sequence[Item]
    numbered: bool = False
    bulleted: bool = True  # in a terminal; items that each open with a date need none


@dataclass(frozen=True, slots=True)
class Charts:
    """Tracks over the case's timeline. A terminal plots the first one only."""

    tracks: Sequence[Track] = field(metadata={"raw": True})
    drops: Sequence[Drop] = field(default=(), metadata={"raw": True})


@dataclass(frozen=True, slots=True)
class Folded:
    """Closed at first where the format can fold; a terminal prints it open."""

    title: str
    blocks: Sequence["Block"]


Block = Headline | Heading | Paragraph | Code | Table | Items | Charts | Folded
