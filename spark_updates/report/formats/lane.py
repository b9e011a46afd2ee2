"""The strip of updates and boots that shares a chart's time axis."""

from dataclasses import dataclass, replace
from datetime import datetime, tzinfo

from spark_updates.model.timeline import Activation, Change, Risk, Timeline
from spark_updates.model.wording import minute
from spark_updates.report.cleaning import clean
from spark_updates.report.formats.scales import Scale
from spark_updates.report.history import activation_words

_ROW_HEIGHT = 19
_MOST_CANDIDATES = 300
_GUIDE_ROOM = 2  # percent
_LETTER_WIDTH, _MARKER_ROOM = 6.6, 14  # in pixels
_LONGEST_LABEL = 56


@dataclass(frozen=True, slots=True)
class Marker:
    risk: str
    installed: float
    active: float  # the same, unless it waited for a boot
    tip: str
    y: int = 0
    label: str = ""
    label_first: bool = False


@dataclass(frozen=True, slots=True)
class Lane:
    name: str  # "wide" or "narrow": the style sheet shows the one that fits
    markers: list[Marker]
    rail: int  # the height of the rail for whatever has no label


@dataclass(frozen=True, slots=True)
class Strip:
    lanes: list[Lane]
    routine: list[float]
    boots: list[float]
    guides: list[float]  # where a high-risk change became active: carried down through the charts


def strip(timeline: Timeline, scale: Scale, focus: datetime, zone: tzinfo, most_rows: int) -> Strip | None:
    placed = []
    for change in timeline.changes:
        if change.installed_at and change.risk is not Risk.LOW:
            installed = scale.at_time(change.installed_at)
            waited = change.activation is Activation.AT_BOOT and change.active_at
            active = scale.at_time(waited) if waited else installed
            if active >= 0 and installed <= 100:
                tip = f"{change.title}, {change.risk} risk: installed {minute(change.installed_at, zone)}"
                tip += f", {activation_words(change, zone)}"
                placed.append((change, Marker(change.risk.value, max(installed, 0), min(active, 100), tip)))
    centre = scale.at_time(focus)
    placed.sort(key=lambda pair: (pair[0].risk is not Risk.HIGH, abs(pair[1].active - centre)))
    routine = _distinct([scale.at_time(update.start) for update in timeline.updates if update.risk is Risk.LOW])
    boots = _distinct([scale.at_time(boot.time) for boot in timeline.boots])
    if not (placed or routine or boots):
        return None
    wide, narrow = _lane("wide", placed, 640, most_rows), _lane("narrow", placed, 270, most_rows)
    guides: list[float] = []
    for marker in wide.markers:
        if marker.label and marker.risk == "high" and all(abs(marker.active - at) > _GUIDE_ROOM for at in guides):
            guides.append(marker.active)
    return Strip([wide, narrow], routine, boots, guides)


def _distinct(positions: list[float]) -> list[float]:
    return sorted({round(5 * at) / 5 for at in positions if 0 <= at <= 100})


def _lane(name: str, placed: list[tuple[Change, Marker]], pixels: int, most_rows: int) -> Lane:
    """Labels go to the first in line that find room. The rest share the rail, one to a spot."""
    rows: list[list[tuple[float, float]]] = []
    labelled: list[Marker] = []
    rest: dict[tuple[str, int], Marker] = {}
    for index, (change, marker) in enumerate(placed):
        label = (
            clean(change.title if name == "wide" else change.name)[:_LONGEST_LABEL] if index < _MOST_CANDIDATES else ""
        )
        room = 100 * _MARKER_ROOM / pixels
        length = 100 * _LETTER_WIDTH * len(f"HIGH {label}") / pixels + room
        label_first = marker.active + length > 100 and marker.installed > 100 - marker.active
        left = marker.installed - (length if label_first else room)
        right = marker.active + (room if label_first else length)
        free = (number for number, taken in enumerate(rows) if all(b < left or right < a for a, b in taken))
        row = next(free, len(rows))
        if not label or row == most_rows or left < -10 or right > 103:
            rest.setdefault((marker.risk, round(marker.installed * pixels / 400)), marker)
            continue
        if row == len(rows):
            rows.append([])
        rows[row].append((left, right))
        labelled.append(replace(marker, y=_ROW_HEIGHT * row + 10, label=label, label_first=label_first))
    rail = _ROW_HEIGHT * len(rows) + 10
    return Lane(name, [*(replace(marker, y=rail) for marker in reversed(rest.values())), *labelled], rail)
