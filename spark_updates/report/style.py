"""The output formats, and the choices that go with them."""

from dataclasses import dataclass
from enum import StrEnum


class Style(StrEnum):
    """Each value names a module in `formats`."""

    TEXT = "text"
    MARKDOWN = "markdown"
    FORUM = "forum"
    HTML = "html"
    JSON = "json"
    CSV = "csv"
    PROMETHEUS = "prometheus"


@dataclass(frozen=True, slots=True)
class RenderOptions:
    style: Style
    mask_personal: bool = True  # in the formats made for sharing
    colour: bool = False
    ascii_only: bool = False
    width: int = 80
