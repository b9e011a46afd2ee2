"""An update that has not happened yet, and what is found about it."""

from dataclasses import dataclass
from enum import StrEnum

from spark_updates.model.changelog import Changelog
from spark_updates.model.component import Risk
from spark_updates.model.packages import PackageEvent
from spark_updates.model.step import Step
from spark_updates.model.timeline import Change


class PlanKind(StrEnum):
    """From the least to the most telling."""

    UPGRADABLE = "upgradable"  # `apt list --upgradable`: no new packages, no removals
    PROMPT = "prompt"  # what apt prints before it asks: mostly names without versions
    SIMULATION = "simulation"  # `apt-get -s`


@dataclass(frozen=True, slots=True)
class Plan:
    """What apt says it would do. A version that it did not print is None."""

    source: str
    events: tuple[PackageEvent, ...]
    kind: PlanKind = PlanKind.SIMULATION
    kept_back: tuple[str, ...] = ()
    phased: tuple[str, ...] = ()
    overrides_holds: tuple[str, ...] = ()
    announced: int | None = None  # how many packages apt's summary counts
    error: str | None = None  # apt made no plan, and said this

    @property
    def unseen(self) -> int:
        """How many packages a cut-off paste has lost."""
        return max(0, (self.announced or 0) - len(self.events))


class Level(StrEnum):
    OK = "ok"
    NOTE = "note"
    WARN = "warn"
    STOP = "stop"

    @property
    def rank(self) -> int:
        return ("ok", "note", "warn", "stop").index(self)


@dataclass(frozen=True, slots=True)
class Finding:
    level: Level
    message: str
    package: str | None = None  # it is shown under the change that holds this one
    already_so: bool = False  # true with or without the update, so it does not add to the update's risk
    source: str | None = None  # an advisory's address


@dataclass(frozen=True, slots=True)
class Undo:
    summary: Finding | None = None  # one line, for when there is no room for the steps
    steps: tuple[Step, ...] = ()


@dataclass(frozen=True, slots=True)
class PendingChange:
    change: Change
    findings: tuple[Finding, ...]
    undo: Undo
    changelog: Changelog | None  # None for routine packages


@dataclass(frozen=True, slots=True)
class Preflight:
    risk: Risk
    plan: Plan
    basis: str  # whose plan was judged against whose packages
    changes: tuple[PendingChange, ...]  # riskiest first
    general: tuple[Finding, ...]  # about no one change
    warnings: tuple[str, ...] = ()

    @property
    def findings(self) -> list[Finding]:
        """All of them, gravest first."""
        found = [*(finding for pending in self.changes for finding in pending.findings), *self.general]
        return sorted(found, key=lambda finding: -finding.level.rank)
