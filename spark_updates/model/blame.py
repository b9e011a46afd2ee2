"""The answer to "why is it slower?"."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from spark_updates.model.runs import Metric, Series
from spark_updates.model.timeline import Change


class Verdict(StrEnum):
    UPDATE = "update"
    ENGINE = "engine"
    SETTINGS = "settings"
    STATE = "state"
    HARDWARE_LIMIT = "hardware-limit"
    NO_DROP = "no-drop"
    INCONCLUSIVE = "inconclusive"


class Confidence(StrEnum):
    LIKELY = "likely"
    POSSIBLE = "possible"

    @property
    def adverb(self) -> str:
        return "likely" if self is Confidence.LIKELY else "possibly"


@dataclass(frozen=True, slots=True, eq=False)
class Track:
    """One metric of one series, with the level fitted to it."""

    series: Series  # only the runs that have the metric
    metric: Metric  # the first run's: its name, unit, direction and phase hold for all
    values: Sequence[float]
    levels: Sequence[float]


@dataclass(frozen=True, slots=True, eq=False)
class Drop:
    track: Track
    first_bad_run: int  # index into the track
    recovered_run: int | None  # the first run that is back to normal
    before: float
    after: float
    slowdown: float  # the share of speed lost
    probability: float
    last_good: datetime | None
    first_bad: datetime | None

    @property
    def recovered(self) -> bool:
        return self.recovered_run is not None


@dataclass(frozen=True, slots=True)
class Suspect:
    change: Change
    reasons: tuple[str, ...]
    score: float = 0.0  # the model's probability; a cleared change has none


@dataclass(frozen=True, slots=True)
class Step:
    text: str
    commands: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class PhaseRow:
    label: str  # "ms per step"
    metric: Metric
    values: Sequence[float | None]  # one per column
    remark: str = ""


@dataclass(frozen=True, slots=True)
class PhaseTable:
    """Each phase of one series, run by run or stretch by stretch."""

    series: str
    columns: tuple[str, ...]
    rows: tuple[PhaseRow, ...]


@dataclass(frozen=True, slots=True)
class Blame:
    verdict: Verdict
    confidence: Confidence
    summary: str
    explanation: tuple[str, ...] = ()  # further sentences, most important first
    next_steps: tuple[Step, ...] = ()  # cheapest first
    comparison: PhaseTable | None = None
    tracks: tuple[Track, ...] = ()  # the one the verdict is about comes first
    drops: tuple[Drop, ...] = ()  # likewise
    suspects: tuple[Suspect, ...] = ()  # ranked
    cleared: tuple[Suspect, ...] = ()
    warnings: tuple[str, ...] = ()
