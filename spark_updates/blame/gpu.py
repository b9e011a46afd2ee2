"""What the GPU's own readings and faults show, with or without a benchmark."""

from collections.abc import Sequence
from itertools import groupby
from statistics import median

from spark_updates.blame import priors
from spark_updates.model.component import Category
from spark_updates.model.drops import Drop
from spark_updates.model.evidence import Evidence
from spark_updates.model.hypothesis import HeldBack, Restraint
from spark_updates.model.machine import FaultKind, GpuFault, GpuReading
from spark_updates.model.record import replace
from spark_updates.model.runs import SAVED_PREFIX, Run
from spark_updates.model.timeline import Machine

# A power cap is how a GPU normally runs flat out, so it is not among these.
_SLOWDOWNS = {
    "hw_thermal_slowdown": Restraint.HEAT,
    "sw_thermal_slowdown": Restraint.HEAT,
    "hw_power_brake_slowdown": Restraint.POWER_SUPPLY,
    "hw_slowdown": Restraint.HEAT_OR_POWER,
}
_CLOCK_IS_SET = "applications_clocks_setting"


def standing_fault(evidence: Evidence, machine: Machine) -> GpuFault | None:
    """A mismatch explains any other fault, so it comes first."""
    faults = [fault for fault in evidence.gpu_faults if _still_holds(fault, evidence, machine)]
    return max(reversed(faults), key=lambda fault: fault.kind is FaultKind.VERSION_MISMATCH, default=None)


def last_failures(evidence: Evidence) -> tuple[Run, Sequence[Run]] | None:
    """The last run that worked and those since. Failures among the good runs too are an idle server's zeros."""
    failed = evidence.failed_runs
    by_time = all(run.time for run in failed)
    good = [run for run in evidence.runs if run.time or not by_time] if failed else []
    # Without times, only the lines of one file give an order.
    if not good or not (by_time or len({run.source for run in (*failed, *good)}) == 1):
        return None

    def place(run: Run) -> float:
        return run.time.timestamp() if run.time and by_time else run.line

    last_good = max(good, key=place)
    # A saved failure is a night on which the server was down, and an earlier one says nothing of this.
    failed = [run for run in failed if place(run) > place(last_good) or not run.source.startswith(SAVED_PREFIX)]
    failed.sort(key=place)
    return (last_good, failed) if failed and place(failed[0]) > place(last_good) else None


def held_back(evidence: Evidence, machine: Machine, drop: Drop | None, gpu_is_named: bool) -> HeldBack | None:
    loaded = [item for item in _readings(evidence, drop) if (item.utilisation or 0) >= priors.UNDER_LOAD_PERCENT]
    # One that nobody names is taken for a GB10 only if it used to run as fast as one.
    fastest = max((run.gpu.sm_clock_mhz or 0 for run in evidence.runs if run.gpu), default=0) if loaded else 0
    unnamed_is_gb10 = machine.may_be_spark and (gpu_is_named or fastest > priors.HEALTHY_ABOVE_MHZ)
    of_a_gb10 = (reading for reading in loaded if ("GB10" in reading.name if reading.name else unnamed_is_gb10))
    earlier, clocks = _either_side_of_a_change([item.sm_clock_mhz for item in of_a_gb10 if item.sm_clock_mhz])
    if earlier and median(earlier) < priors.STUCK_BELOW_MHZ:
        return HeldBack(Restraint.WAS_STUCK, len(loaded), median(earlier), median(clocks))
    is_low = bool(clocks) and median(clocks) < priors.STUCK_BELOW_MHZ
    if is_low and not any((reading.temperature_c or 0) >= priors.HOT_CELSIUS for reading in loaded):
        by = Restraint.CLOCK_LIMIT if any(map(_is_limited, loaded)) else Restraint.STUCK
        return HeldBack(by, len(loaded), median(clocks))
    slowed = list(filter(None, map(_slowed_by, loaded)))
    if is_low or 2 * len(slowed) > len(loaded):
        return HeldBack(slowed[0] if slowed else Restraint.HEAT, len(loaded))
    return None


def _either_side_of_a_change(clocks: list[float]) -> tuple[list[float], list[float]]:
    """A before and an after, if the clock crosses the line once and not just as the load begins or ends."""
    stretches = [list(same) for _, same in groupby(clocks, lambda clock: clock < priors.STUCK_BELOW_MHZ)]
    is_pair = len(stretches) == 2 and 3 * min(map(len, stretches)) >= len(clocks)
    return (stretches[0], stretches[1]) if is_pair else ([], clocks)


def _is_limited(reading: GpuReading) -> bool:
    """From driver 590 on, only the event reason shows a limit."""
    setting = reading.clock_setting_mhz
    return _CLOCK_IS_SET in reading.throttle_reasons or bool(setting and setting < priors.STUCK_BELOW_MHZ)


def _slowed_by(reading: GpuReading) -> Restraint | None:
    return next((by for reason, by in _SLOWDOWNS.items() if reason in reading.throttle_reasons), None)


def _still_holds(fault: GpuFault, evidence: Evidence, machine: Machine) -> bool:
    """A later boot, benchmark or working reading makes a fault history."""
    if fault.time is None:
        # In a paste, a mismatch may be told of after the reboot that cured it.
        is_told = not machine.is_up_to_date and fault.kind is FaultKind.VERSION_MISMATCH
        drivers = [change.active_at for change in machine.timeline.changes if change.category is Category.DRIVER]
        loaded = drivers[-1] if drivers else None
        return not (is_told and loaded and any(run.time and run.time > loaded for run in evidence.runs))
    later = [boot.time for boot in machine.timeline.boots] + [run.time for run in evidence.runs if run.time]
    later += [reading.time for reading in evidence.gpu_readings if reading.time]
    return all(time <= fault.time for time in later)


def _readings(evidence: Evidence, drop: Drop | None) -> list[GpuReading]:
    """Those that describe the slow machine: not ones from before it was last fast."""
    since, runs = None, evidence.runs
    if drop and not drop.recovered:
        since, runs = drop.last_good, list(drop.track.series.runs[drop.first_bad_run :])
    sampled = [run for run in runs if run.gpu]
    latest = max(reversed(sampled), key=lambda run: run.time.timestamp() if run.time else 0, default=None)
    readings = [item for item in evidence.gpu_readings if not (since and item.time and item.time < since)]
    if latest and latest.gpu:
        # bench samples only while the server generates, and a table's clock column describes its run.
        readings.append(latest.gpu if latest.gpu.utilisation is not None else replace(latest.gpu, utilisation=100))
    return readings
