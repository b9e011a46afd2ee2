"""What blame is asked, beside the evidence."""

import re
from collections.abc import Sequence
from datetime import datetime, tzinfo

from spark_updates.knowledge.gpus import Gpu
from spark_updates.model.experiment import Experiment
from spark_updates.model.record import Struct
from spark_updates.model.runs import Metric, Phase

_PACE = re.compile(r"(?P<made>\w+)/s|(?P<time>m?s)(?:/(?P<each>\w+))?")
_SECONDS = {"s": 1, "ms": 0.001}


class Speed(Struct, frozen=True):
    value: float
    unit: str | None  # None for that of the runs

    def in_unit_of(self, metric: Metric) -> float | None:
        """None if the two measure different things. A rate and the time for one item are the same thing."""
        if self.unit in (None, metric.unit.lower()):
            return self.value
        ours, theirs = _PACE.fullmatch(self.unit or ""), _PACE.fullmatch(metric.unit.lower())
        if not (ours and theirs) or metric.phase is Phase.PREFILL:
            return None
        our_item, their_item = (found["made"] or found["each"] for found in (ours, theirs))
        their_item = their_item or ("tok" if metric.phase is Phase.DECODE else None)
        if our_item not in (None, their_item) and (their_item or our_item == "tok"):
            return None
        seconds = self.value * _SECONDS[ours["time"]] if ours["time"] else 1 / self.value
        return seconds / _SECONDS[theirs["time"]] if theirs["time"] else 1 / seconds


class Question(Struct, frozen=True):
    zone: tzinfo
    now: datetime
    good: datetime | None = None  # remembered: the earliest it may last have been fast
    bad: datetime | None = None  # remembered: the latest it may first have been slow
    was: Speed | None = None  # remembered
    tried: Sequence[Experiment] = ()
    gpu: Gpu | None = None
    runs_zone_given: bool = False
