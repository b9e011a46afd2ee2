"""One view, in one format."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime

from spark_updates.report.style import Style
from spark_updates.report.view import View

SCHEMA = 1


@dataclass(frozen=True, slots=True)
class RenderOptions:
    style: Style
    mask_personal: bool = True
    colour: bool = False
    width: int = 80


def render(view: View, options: RenderOptions) -> str:
    document = {"schema": SCHEMA, **view.data(), "warnings": list(view.warnings)}
    return json.dumps(document, indent=2, default=_iso_time) + "\n"


def _iso_time(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="seconds")
