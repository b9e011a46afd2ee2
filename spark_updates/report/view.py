"""What the renderers need from a command's result."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from spark_updates.collect.case import Case
from spark_updates.model.timeline import Timeline
from spark_updates.report.blocks import Block
from spark_updates.report.style import Style


@dataclass(frozen=True)
class View(ABC):
    case: Case

    @property
    @abstractmethod
    def title(self) -> str:
        """One line: a page's title, and the title suggested for a forum post."""

    @property
    def warnings(self) -> Sequence[str]:
        return self.case.evidence.warnings

    @property
    def timeline(self) -> Timeline:
        """The updates and boots that a page or a forum post shows beside the result."""
        return self.case.timeline

    @abstractmethod
    def blocks(self, style: Style) -> list[Block]:
        """The result, answer first. Warnings and the list of what was read are added by the renderer."""

    @abstractmethod
    def data(self) -> dict[str, Any]:
        """The JSON document, less `schema` and `warnings`. Times may be datetimes."""

    def rows(self) -> list[Sequence[object]]:
        """The CSV, header first, for a result that is a list."""
        return []
