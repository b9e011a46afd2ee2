"""The output formats, and the choices that go with them."""

from enum import StrEnum

from spark_updates.model.record import Struct


class Style(StrEnum):
    """Each value names a module in `formats`."""

    TEXT = "text"
    MARKDOWN = "markdown"
    FORUM = "forum"
    HTML = "html"
    JSON = "json"
    CSV = "csv"
    PROMETHEUS = "prometheus"


class RenderOptions(Struct, frozen=True):
    style: Style
    mask_personal: bool = True  # in the formats made for sharing
    colour: bool = False
    ascii_only: bool = False
    width: int = 80
