"""What could have slowed a series, and in which gaps."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from spark_updates.blame import priors
from spark_updates.blame.gaps import DAY, Gaps
from spark_updates.blame.levels import Floats
from spark_updates.blame.running import Running, engine_of, fell_back_to_cpu, settings_difference
from spark_updates.model.component import Category
from spark_updates.model.runs import Run
from spark_updates.model.timeline import Activation, Change, Timeline
from spark_updates.timeline.versions import upstream

HOST_ONLY = (Category.LIBC, Category.CUDA)
CLIENT = "benchmark client"
_NEGLIGIBLE = 0.004
_FURTHEST_GAPS = 2000


@dataclass(frozen=True, slots=True, eq=False)
class Cause:
    """A change, or with no change a difference in settings."""

    change: Change | None
    weight: float
    shares: Mapping[int, float]  # by gap: the chance that it took effect there
    observed: bool = False  # the runs or the boots show it; no timing is inferred
    difference: str = ""

    @property
    def category(self) -> Category | None:
        return self.change.category if self.change else None

    @property
    def is_risky_change(self) -> bool:
        return self.category not in (None, Category.ROUTINE)

    def belongs_to(self, gap: int) -> bool:
        """It took effect there as likely as not, and not merely perhaps, at a boot that nobody recorded."""
        return self.shares[gap] >= 0.5


@dataclass(frozen=True, slots=True)
class Causes:
    """Everything that happened round one series."""

    runs: Sequence[Run]
    gaps: Gaps
    running: Running
    in_container: bool | None
    recorded: list[Cause] = field(default_factory=list)
    by_gap: dict[int, list[Cause]] = field(default_factory=dict)

    def add(self, cause: Cause) -> None:
        self.recorded.append(cause)
        for gap in cause.shares:
            self.by_gap.setdefault(gap, []).append(cause)

    def unrecorded(self) -> Floats:
        """By gap, the weight of a cause that no log shows."""
        days = np.nan_to_num((self.gaps.ends - self.gaps.starts) / DAY, posinf=priors.DAYS_REMEMBERED)
        boots = priors.UNRECORDED_PER_BOOT * self.running.rebooted
        return np.asarray(priors.UNRECORDED_PER_GAP + priors.UNRECORDED_PER_DAY * days + boots)

    def totals(self) -> Floats:
        weights = self.unrecorded()
        for cause in self.recorded:
            for gap, share in cause.shares.items():
                weights[gap] += cause.weight * share
        return weights


def find_causes(
    runs: Sequence[Run], gaps: Gaps, timeline: Timeline, in_container: bool | None, measures_network: bool
) -> Causes:
    running = Running.during(runs, gaps, timeline)
    causes = Causes(runs, gaps, running, in_container)
    changes = [change for change in timeline.changes if not (in_container and change.category in HOST_ONLY)]
    newest = _newest(changes)
    switches = list(running.switches(changes))
    observed = {change for _, change in switches}
    for change in changes:
        shares = {} if change in observed else _shares(change, gaps, newest)
        if shares := {gap: share for gap, share in shares.items() if not running.rules_out(change, gap)}:
            causes.add(Cause(change, change_weight(change, measures_network), shares))
    for gap, change in (*switches, *_engine_changes(runs)):
        causes.add(Cause(change, change_weight(change, measures_network), {gap: 1.0}, observed=True))
    for gap in range(len(runs) - 1):
        if runs[gap].settings and (difference := settings_difference(runs[gap], runs[gap + 1])):
            is_symptom = fell_back_to_cpu(runs[gap], runs[gap + 1])
            weight = priors.CPU_CHOSEN_WEIGHT if is_symptom else priors.SETTINGS_WEIGHT
            causes.add(Cause(None, weight, {gap: 1.0}, observed=True, difference=difference))
    return causes


def change_weight(change: Change, measures_network: bool) -> float:
    weight = priors.CHANGE_WEIGHT[change.category if change.bears_on_gpu else Category.ROUTINE]
    if change.category is Category.NETWORK and measures_network:
        return priors.NETWORK_WEIGHT_FOR_NETWORK_RUNS
    if change.category in (Category.ROUTINE, Category.ENGINE) or change.kernel_releases or not change.packages:
        return weight
    old, new = change.old_version, change.new_version
    if old is None or new is None or old == new:
        # Tuning and CUDA packages act by being there at all, and so does a first driver.
        acts_by_presence = old != new and change.category in (Category.TUNING, Category.CUDA, Category.DRIVER)
        return weight if acts_by_presence else weight * priors.NOT_A_NEW_VERSION
    return (
        weight * priors.SAME_UPSTREAM
        if upstream(old) == upstream(new) and change.category is not Category.KERNEL
        else weight
    )


def _newest(changes: Sequence[Change]) -> datetime | None:
    """Undated runs are taken to be about the latest risky changes."""
    times = [
        (change.category is not Category.ROUTINE, change.installed_at) for change in changes if change.installed_at
    ]
    return max(times)[1] if times else None


def _shares(change: Change, gaps: Gaps, newest: datetime | None) -> dict[int, float]:
    if change.installed_at is None:
        return {}
    if change.active_at:
        return _at(change.active_at, gaps, newest)
    if change.activation is Activation.UNKNOWN:
        return _later_gaps(change, change.installed_at, gaps) | _at(change.installed_at, gaps, newest)
    if change.activation is Activation.WAITING and change.category is Category.DRIVER:
        shares = _at(change.installed_at, gaps, newest)
        return {gap: share * priors.DRIVER_RELOADED_WITHOUT_BOOT for gap, share in shares.items()}
    return {}


def _at(time: datetime, gaps: Gaps, newest: datetime | None) -> dict[int, float]:
    holding = gaps.holding(time)
    if not holding:
        return {}
    share = 1 / len(holding)
    if gaps.start(holding[0]) is None:
        age = max(0.0, ((gaps.end(holding[0]) or newest or time) - time).total_seconds() / DAY)
        recency = float(np.exp(-age / priors.DAYS_REMEMBERED))
        if recency < _NEGLIGIBLE:
            return {}
        share *= recency
    return dict.fromkeys(holding, share)


def _later_gaps(change: Change, installed: datetime, gaps: Gaps) -> dict[int, float]:
    """The chance that the boot which nobody recorded fell in each later gap."""
    wait = DAY * (priors.DAYS_TO_BOOT_FOR_DRIVER if change.category is Category.DRIVER else priors.DAYS_TO_BOOT)
    moment = installed.timestamp()
    deadline = min(moment + 5 * wait, change.active_by.timestamp() if change.active_by else np.inf)
    first, last = int(gaps.starts.searchsorted(moment, "right")), int(gaps.starts.searchsorted(deadline))
    later = slice(first, min(last, first + _FURTHEST_GAPS))
    still_waiting = np.exp((moment - gaps.starts[later]) / wait), np.exp((moment - gaps.ends[later]) / wait)
    chances = priors.BOOT_PUT_OFF * (still_waiting[0] - still_waiting[1])
    return {first + int(offset): float(chances[offset]) for offset in np.flatnonzero(chances > _NEGLIGIBLE)}


def _engine_changes(runs: Sequence[Run]) -> Iterator[tuple[int, Change]]:
    for gap in range(len(runs) - 1):
        before, after = runs[gap].software, runs[gap + 1].software
        if before == after:
            continue
        for key, name in (engine_of(before, after), ("client", CLIENT)):
            old, new = before.get(key), after.get(key)
            if old and new and old != new:
                reason = "It is the code that runs the model." if key != "client" else "It decides what is measured."
                move = _engine_move(old, new)
                yield gap, Change(Category.ENGINE, name, move, reason, old, new, (), activation=Activation.AT_ONCE)
                break


def _engine_move(old: str, new: str) -> str:
    (old_image, _, _), (new_image, _, new_tag) = old.rpartition(":"), new.rpartition(":")
    return f"{old} -> {new_tag}" if old_image and old_image == new_image else f"{old} -> {new}"
