"""What blame is asked, beside the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo

from spark_updates.knowledge.gpus import Gpu
from spark_updates.model.experiment import Experiment


@dataclass(frozen=True, slots=True)
class Speed:
    value: float
    unit: str | None  # None for that of the runs


@dataclass(frozen=True, slots=True)
class Question:
    zone: tzinfo
    now: datetime
    good: datetime | None = None  # remembered: the earliest it may last have been fast
    bad: datetime | None = None  # remembered: the latest it may first have been slow
    was: Speed | None = None  # remembered
    tried: Sequence[Experiment] = ()
    gpu: Gpu | None = None
    runs_zone_given: bool = False
