"""The output formats."""

from enum import StrEnum


class Style(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    FORUM = "forum"
    HTML = "html"
    JSON = "json"
    CSV = "csv"
