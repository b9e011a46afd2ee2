"""What blame is asked, beside the evidence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo

from spark_updates.knowledge.gpus import Gpu
from spark_updates.model.blame import Step
from spark_updates.model.timeline import Change
from spark_updates.model.wording import day


@dataclass(frozen=True, slots=True)
class Question:
    zone: tzinfo
    now: datetime
    good: datetime | None = None  # remembered: the earliest it may last have been fast
    bad: datetime | None = None  # remembered: the latest it may first have been slow
    gpu: Gpu | None = None
    runs_zone_given: bool = False
    undo: Callable[[Change], Sequence[Step]] | None = None  # may ask apt, so it is called only for a rollback

    def day(self, time: datetime) -> str:
        year = time.astimezone(self.zone).year
        return day(time, self.zone) + ("" if year == self.now.year else f" {year}")

    def between(self, start: datetime, end: datetime) -> str:
        first, last = self.day(start), self.day(end)
        if first != last:
            return f"between {first} and {last}"
        clocks = [f"{time.astimezone(self.zone):%H:%M}" for time in (start, end)]
        return f"on {first}" if clocks[0] == clocks[1] else f"on {first}, between {clocks[0]} and {clocks[1]}"
