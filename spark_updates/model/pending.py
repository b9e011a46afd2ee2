"""An update that has not happened yet, and what is found about it."""

from enum import StrEnum

from spark_updates.model.changelog import Changelog
from spark_updates.model.component import Risk
from spark_updates.model.packages import PackageEvent
from spark_updates.model.record import Struct
from spark_updates.model.step import Step
from spark_updates.model.timeline import Change


class PlanKind(StrEnum):
    """From the least to the most telling."""

    UPGRADABLE = "upgradable"  # `apt list --upgradable`: no new packages, no removals
    PROMPT = "prompt"  # what apt prints before it asks: mostly names without versions
    SIMULATION = "simulation"  # `apt-get -s`


class Plan(Struct, frozen=True):
    """What apt says it would do. A version that it did not print is None."""

    source: str
    events: tuple[PackageEvent, ...]
    kind: PlanKind = PlanKind.SIMULATION
    kept_back: tuple[str, ...] = ()
    phased: tuple[str, ...] = ()
    overrides_holds: tuple[str, ...] = ()
    announced: int | None = None  # how many packages apt's summary counts
    error: str | None = None  # apt made no plan, and said this
    unattended: bool = False  # it is unattended-upgrades' own dry run
    origins: tuple[tuple[str, str], ...] = ()  # (package, "Ubuntu:24.04/noble-updates, Ubuntu:24.04/noble-security")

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


class Decision(StrEnum):
    GO = "go"
    CHECK = "check"
    STOP = "stop"


class Settling(Struct, frozen=True):
    """How to find out whether a doubt holds, and what to do if it does."""

    command: str | None
    remedy: Step | None = None  # None where the finding states it


class Finding(Struct, frozen=True):
    level: Level
    message: str
    package: str | None = None  # it is shown under the change that holds this one
    already_so: bool = False  # true with or without the update, so it does not add to the update's risk
    source: str | None = None  # an advisory's address
    settling: Settling | None = None
    is_usual: bool = False  # every update of its kind has it, so other doubts come first


class Undo(Struct, frozen=True):
    summary: Finding | None = None  # one line, for when there is no room for the steps
    steps: tuple[Step, ...] = ()


class PendingChange(Struct, frozen=True):
    change: Change
    findings: tuple[Finding, ...]
    undo: Undo
    changelog: Changelog | None  # None for routine packages
    unattended: bool | None = None  # unattended-upgrades will install it by itself; None where that cannot be told


class Preflight(Struct, frozen=True):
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

    @property
    def checks(self) -> list[Finding]:
        """The doubts to settle first. What is so already matters only to an update that is itself risky."""
        risky = any(item.change.risk is not Risk.LOW for item in self.changes)
        doubts = (item for item in self.findings if item.settling and item.settling.command)
        counting = (item for item in doubts if risky or (item.level is Level.WARN and not item.already_so))
        return sorted(counting, key=lambda item: (-item.level.rank, item.already_so, item.is_usual))

    @property
    def decision(self) -> Decision:
        return Decision.STOP if self.risk is Risk.STOP else Decision.CHECK if self.checks else Decision.GO
