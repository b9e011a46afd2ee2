"""A track's runs, packed small enough that a page can offer every one of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo

from spark_updates.model.drops import Track


@dataclass(frozen=True, slots=True)
class Picker:
    runs: str = field(metadata={"raw": True})  # only figures; templates/report.js has the layout
    unit: str
    first: int  # the first one's number
    count: int
    chosen: int
    start: float  # where the first and the last stand on the chart
    end: float


def picker_of(track: Track, xs: Sequence[float], chosen: int, zone: tzinfo, most: int) -> Picker:
    """Of more than `most`, those round the chosen one."""
    first = max(0, min(chosen - most // 2, len(xs) - most))
    shown = range(first, min(len(xs), first + most))
    packed, previous = [], 0
    for index in shown:
        run, step = track.series.runs[index], ""
        if track.series.dated and run.time:
            minutes = int(run.time.astimezone(zone).replace(tzinfo=UTC).timestamp() // 60)
            step, previous = f",{minutes - previous}{'d' * run.date_only}", minutes
        packed.append(f"{track.values[index]:.5g}{step}")
    return Picker(" ".join(packed), track.metric.unit, first + 1, len(shown), chosen - first, xs[first], xs[shown[-1]])
