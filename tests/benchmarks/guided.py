"""How often does an owner who tries whatever `spark-updates blame` asks for reach the true cause, and at what cost?

Run it with the Python that has the project installed. The minutes and odds are invented.
"""

import argparse
import random
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from in_process import blame
from scoreboard import machines
from simulation import NEEDS_BOOT, Change, Machine, World

RESETS = ("measure", "restart", "reboot", "unplug")  # from weakest to strongest
CLEARED_BY = {"restart": 25, "reboot": 25, "unplug": 35, None: 15}  # odds, for a slowdown that no change explains
MINUTES = {"measure": 2, "restart": 5, "reboot": 10, "unplug": 15, "engine": 10, "kernel": 15, "driver": 40}
USUAL_MINUTES = 25
PATIENCE = 8  # experiments


@dataclass(frozen=True)
class Trial:
    id: str
    undone: str | None  # a category
    fast: bool

    @property
    def minutes(self) -> int:
        return MINUTES.get(self.undone or self.id, USUAL_MINUTES)


@dataclass
class Investigation:
    machine: Machine
    cleared_by: str | None  # the weakest reset that cures it
    trials: list[Trial] = field(default_factory=list)
    report: dict = field(default_factory=dict)  # the latest

    def carry_out(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            files = self.machine.write(Path(folder))
            while True:
                outcomes = (f"--tried={trial.id}={'fast' if trial.fast else 'slow'}" for trial in self.trials)
                self.report = blame(files, *outcomes)
                if self.report["next_experiment"] is None or len(self.trials) == PATIENCE:
                    return
                self.trials.append(self._attempt(self.report["next_experiment"]["id"]))

    @property
    def is_well(self) -> bool:
        """Nothing is wrong by the time that the owner asks."""
        return self.machine.cause in ("none", "state")

    @property
    def names_a_change(self) -> bool:
        return self.report["verdict"] in ("update", "engine") and self.report["confidence"] == "likely"

    @property
    def ends_right(self) -> bool:
        verdict = self.report["verdict"]
        if self.is_well:
            return verdict in ("no-drop", "state")
        if self.machine.cause == "unexplained":
            return verdict == ("state" if self.cleared_by else "inconclusive")
        if not self.names_a_change or verdict != self.machine.cause:
            return False
        return verdict == "engine" or self._change_behind(self.report["suspects"][0]) is self.machine.culprit

    @property
    def goes_in_circles(self) -> bool:
        repeats = len({trial.id for trial in self.trials}) < len(self.trials)
        return repeats or self.report["next_experiment"] is not None

    def _attempt(self, experiment: str) -> Trial:
        if experiment in RESETS:
            return Trial(experiment, None, self._is_fast_after(experiment))
        (suspect,) = (suspect for suspect in self.report["suspects"] if suspect["id"] == experiment)
        # Undoing anything takes a restart or a reboot, which may itself be the cure.
        reset = "reboot" if suspect["category"] in NEEDS_BOOT else "restart"
        return Trial(experiment, suspect["category"], self._is_fast_after(reset) or self._removes_the_cause(suspect))

    def _is_fast_after(self, reset: str) -> bool:
        return self.is_well or self.cleared_by in RESETS[: RESETS.index(reset) + 1]

    def _removes_the_cause(self, suspect: dict) -> bool:
        if self.machine.cause == "engine":
            return suspect["category"] == "engine"
        change, culprit = self._change_behind(suspect), self.machine.culprit
        if change is None or culprit is None or change.category != culprit.category:
            return False
        # Going back past an earlier driver leaves the guilty one behind too. Routine packages are unrelated.
        return change is culprit or (change.category != "routine" and change.installed < culprit.installed)

    def _change_behind(self, suspect: dict) -> Change | None:
        arrivals = {(package["name"], package["new_version"]) for package in suspect["packages"]}
        for change in self.machine.changes:
            name, _, version = change.packages[0]
            if (name, version) in arrivals:
                return change
        return None


@dataclass(frozen=True)
class Measure:
    name: str
    well: bool | None  # which machines count; None for all
    value: Callable[[Investigation], float]
    low: float = 0
    high: float = 100

    def mean(self, investigations: list[Investigation]) -> float:
        values = [self.value(one) for one in investigations if self.well in (None, one.is_well)]
        return sum(values) / len(values) if values else float("nan")


def _rollbacks(investigation: Investigation) -> int:
    """An old engine can run beside the new one, so it does not count."""
    return sum(trial.undone not in (None, "engine") for trial in investigation.trials)


MEASURES = (
    Measure("% of slow machines that end right", False, lambda one: 100 * one.ends_right, low=95),
    Measure("% of well machines that end right", True, lambda one: 100 * one.ends_right, low=96),
    Measure("% that end sure and wrong", None, lambda one: 100 * (one.names_a_change and not one.ends_right), high=1.5),
    Measure("experiments on a slow machine", False, lambda one: len(one.trials), high=2),
    Measure("minutes on a slow machine", False, lambda one: sum(trial.minutes for trial in one.trials), high=36),
    Measure("rollbacks on 100 well machines", True, lambda one: 100 * _rollbacks(one), high=1),
    Measure("% that repeat a step or never stop", None, lambda one: 100 * one.goes_in_circles, high=1),
)


def investigate(cases: list[Machine]) -> list[Investigation]:
    investigations = []
    for seed, machine in enumerate(cases):
        (reset,) = random.Random(seed).choices(list(CLEARED_BY), list(CLEARED_BY.values()))
        investigations.append(Investigation(machine, reset if machine.cause == "unexplained" else None))
        investigations[-1].carry_out()
    return investigations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", default="dev")
    parser.add_argument("--each", type=int, default=100, help="machines per number of runs")
    options = parser.parse_args()
    investigations = investigate(machines(options.seed, options.each, World()))
    missed = 0
    for measure in MEASURES:
        figure = measure.mean(investigations)
        is_met = measure.low <= figure <= measure.high
        missed += not is_met
        target = f">= {measure.low}" if measure.low else f"<= {measure.high}"
        print(f"{measure.name:36}{figure:7.1f}  {target}{'' if is_met else '  MISSED'}")
    print(f"{len(MEASURES) - missed} of {len(MEASURES)} targets met")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
