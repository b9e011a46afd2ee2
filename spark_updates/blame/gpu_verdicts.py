"""Verdicts that the GPU's own readings give, with or without a benchmark."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import groupby
from statistics import median

from spark_updates.blame import priors, steps
from spark_updates.blame.inquiry import Inquiry
from spark_updates.model.blame import Blame, Confidence, Step, Suspect, Verdict
from spark_updates.model.component import Category
from spark_updates.model.machine import FaultKind, GpuFault, GpuReading
from spark_updates.model.timeline import Activation, Change

# Owners' reports: a healthy GB10 runs near 2400 MHz under load, and a stuck one at 480 to 890.
_STUCK_BELOW_MHZ = 1400
_HEALTHY_ABOVE_MHZ = 2200
_UNDER_LOAD_PERCENT = 80
_HOT_CELSIUS = 90
# A power cap is how a GPU normally runs flat out, so it is not among these.
_SLOWDOWNS = {
    "hw_thermal_slowdown": "heat",
    "sw_thermal_slowdown": "heat",
    "hw_power_brake_slowdown": "its power supply",
    "hw_slowdown": "heat or its power supply",
}
_SYMPTOMS = {
    FaultKind.NO_DRIVER: "The GPU is not working: nvidia-smi cannot reach the driver.",
    FaultKind.NO_DEVICES: "The GPU is not working: the driver finds no GPU.",
    FaultKind.NO_CUDA: "CUDA does not start ({}).",
    FaultKind.ON_CPU: "The engine runs on the CPU, not the GPU ({}).",
}
_RECENT = timedelta(days=priors.DAYS_REMEMBERED)


def broken_gpu(inquiry: Inquiry) -> Blame | None:
    faults = [fault for fault in inquiry.evidence.gpu_faults if _still_holds(fault, inquiry)]
    if not faults:
        return None
    if any(fault.kind is FaultKind.VERSION_MISMATCH for fault in faults):
        return _mismatch(inquiry)
    no_driver = faults[-1].kind is FaultKind.NO_DRIVER
    symptom = _SYMPTOMS[faults[-1].kind].format(faults[-1].text)
    order = (Category.KERNEL, Category.DRIVER) if no_driver else (Category.DRIVER, Category.KERNEL)
    changes = _latest(inquiry, (*order, Category.KERNEL_MODULE, Category.FIRMWARE))
    changes = [c for c in changes if c.activation not in (Activation.WAITING, Activation.REPLACED, Activation.FAILED)]
    check = Step("See whether the running kernel has an NVIDIA module.", ("modinfo -F version nvidia",))
    read_log = Step("Read what the driver said when it started.", ("journalctl -k | grep NVRM",))
    if faults[-1].kind in (FaultKind.NO_CUDA, FaultKind.ON_CPU):
        worked = _last_worked(faults[-1], inquiry)
        changes = [change for change in changes if not (worked and change.active_at and change.active_at < worked)]
        check = Step("See whether the GPU works outside the engine, and add the output.", ("nvidia-smi",))
        read_log = Step(f"Save the evidence with {steps.SNAPSHOT}, reboot, and start the engine again.")
    if not changes:
        summary = f"{symptom} No driver or kernel update in the logs explains it."
        more = [] if inquiry.timeline.updates else [steps.ADD_PACKAGE_LOG]
        return Blame(Verdict.INCONCLUSIVE, Confidence.POSSIBLE, summary, next_steps=(*more, check, read_log))
    undo = inquiry.question.undo(changes[0]) if inquiry.question.undo and changes[0].packages else ()
    reason = "It is among the last changes under the GPU before it stopped working."
    return Blame(
        Verdict.UPDATE,
        Confidence.POSSIBLE,
        f"{symptom} Possibly because of {changes[0].title}.",
        ("A kernel that arrives without its NVIDIA module is the usual cause.",) if no_driver else (),
        next_steps=(check if no_driver else read_log, *undo),
        suspects=tuple(
            Suspect(change, (reason, change.reason), 0.6 / 3**place) for place, change in enumerate(changes)
        ),
    )


def held_back_gpu(inquiry: Inquiry) -> Blame | None:
    loaded = [reading for reading in _readings(inquiry) if (reading.utilisation or 0) >= _UNDER_LOAD_PERCENT]
    unnamed_is_gb10 = any(not reading.name for reading in loaded) and _unnamed_is_gb10(inquiry)
    of_a_gb10 = (reading for reading in loaded if ("GB10" in reading.name if reading.name else unnamed_is_gb10))
    clocks = [reading.sm_clock_mhz for reading in of_a_gb10 if reading.sm_clock_mhz]
    confidence = Confidence.LIKELY if len(loaded) > 1 or inquiry.weighing else Confidence.POSSIBLE
    throttled = [cause for reading in loaded if (cause := _throttled_by(reading))]
    earlier, clocks = _either_side_of_a_change(clocks)
    if earlier and median(earlier) < _STUCK_BELOW_MHZ:
        summary = f"The GPU was stuck at {median(earlier):.0f} MHz under load, and now runs at {median(clocks):.0f}."
        again = Step("Run the same benchmark again. Don't roll anything back.")
        return Blame(Verdict.STATE, Confidence.POSSIBLE, summary, next_steps=(again,))
    if clocks and (clock := median(clocks)) < _STUCK_BELOW_MHZ and not _is_hot(loaded):
        if any(reading.clock_setting_mhz and reading.clock_setting_mhz < _STUCK_BELOW_MHZ for reading in loaded):
            reset = Step("Lift the limit and measure again.", ("sudo nvidia-smi -rgc && sudo nvidia-smi -rac",))
            summary = f"The GPU's clock is set low: {clock:.0f} MHz under load. Don't roll anything back."
            return Blame(Verdict.STATE, confidence, summary, next_steps=(reset, Step(steps.UNPLUG)))
        return Blame(
            Verdict.STATE,
            Confidence.LIKELY,
            f"The GPU is stuck at {clock:.0f} MHz under load; a healthy GB10 runs near 2400. Don't roll anything back.",
            ("This power state survives reboots, and owners have cleared it by removing mains power.",),
            next_steps=(
                Step(f"Save the evidence with {steps.SNAPSHOT}. {steps.UNPLUG}"),
                Step("If the clock stays low after that, run NVIDIA's field diagnostic: the unit may be faulty."),
            ),
        )
    if 2 * len(throttled) > len(loaded) or (clocks and median(clocks) < _STUCK_BELOW_MHZ):
        summary = f"The GPU is being slowed by {throttled[0] if throttled else 'heat'}. Don't roll anything back yet."
        cool = Step("Check the airflow, the fans and the power supply, let it cool, and measure again.")
        return Blame(Verdict.STATE, confidence, summary, next_steps=(cool,))
    return None


def _either_side_of_a_change(clocks: list[float]) -> tuple[list[float], list[float]]:
    """A before and an after, if the clock crosses the line once and not just as the load begins or ends."""
    stretches = [list(same) for _, same in groupby(clocks, lambda clock: clock < _STUCK_BELOW_MHZ)]
    is_pair = len(stretches) == 2 and 3 * min(map(len, stretches)) >= len(clocks)
    return (stretches[0], stretches[1]) if is_pair else ([], clocks)


def _mismatch(inquiry: Inquiry) -> Blame:
    drivers = _latest(inquiry, (Category.DRIVER,))
    reason = "Its libraries are in place, but the module that is loaded is another version."
    return Blame(
        Verdict.UPDATE,
        Confidence.LIKELY,
        f"A driver update{f' ({drivers[0].move})' if drivers else ''} is only half in effect. Reboot; don't roll back.",
        ("The NVIDIA libraries and the loaded kernel module differ, so new GPU work fails.",),
        next_steps=(
            Step(f"Reboot. To keep the evidence, first run {steps.SNAPSHOT}."),
            Step(
                "If the message survives a reboot, compare these two versions.",
                ("modinfo -F version nvidia", "dpkg -l 'libnvidia-compute*'"),
            ),
        ),
        suspects=tuple(Suspect(change, (reason,), 0.95) for change in drivers),
    )


def _still_holds(fault: GpuFault, inquiry: Inquiry) -> bool:
    """A later boot, benchmark or working reading makes a fault history."""
    evidence = inquiry.evidence
    if fault.time is None:
        # In a paste, a mismatch may be told of after the reboot that cured it.
        is_told = evidence.machine is None and fault.kind is FaultKind.VERSION_MISMATCH
        loaded = next((change.active_at for change in _latest(inquiry, (Category.DRIVER,))), None)
        return not (is_told and loaded and any(run.time and run.time > loaded for run in evidence.runs))
    later = [boot.time for boot in inquiry.timeline.boots] + [item.time for item in evidence.runs if item.time]
    later += [reading.time for reading in evidence.gpu_readings if reading.time]
    return all(time <= fault.time for time in later)


def _last_worked(fault: GpuFault, inquiry: Inquiry) -> datetime | None:
    """An engine on the CPU still gives runs, but slow ones."""
    if fault.kind is FaultKind.ON_CPU:
        return inquiry.weighing.finding.drop.last_good if inquiry.weighing else None
    return inquiry.last_run_time


def _latest(inquiry: Inquiry, categories: Sequence[Category]) -> list[Change]:
    """The last change of each kind, if not long before the newest of them; newest day first, then as given."""
    last: dict[Category, tuple[datetime, Change]] = {
        change.category: (change.active_at or change.installed_at, change)
        for change in inquiry.timeline.changes
        if change.category in categories and change.installed_at
    }
    newest = max((time for time, _ in last.values()), default=inquiry.question.now)
    recent = [(newest - time, change) for time, change in last.values() if newest - time < _RECENT]
    return [change for _, change in sorted(recent, key=lambda item: (item[0].days, categories.index(item[1].category)))]


def _readings(inquiry: Inquiry) -> list[GpuReading]:
    """Those that describe the slow machine: not ones from before it was last fast."""
    runs = inquiry.evidence.runs
    since = None
    if inquiry.weighing and not inquiry.weighing.finding.drop.recovered:
        finding = inquiry.weighing.finding
        since, runs = finding.drop.last_good, list(finding.causes.runs[finding.drop.first_bad_run :])
    sampled = [run for run in runs if run.gpu]
    latest = max(reversed(sampled), key=lambda run: run.time.timestamp() if run.time else 0, default=None)
    readings = [r for r in inquiry.evidence.gpu_readings if not (since and r.time and r.time < since)]
    # bench samples only while the server generates, and a table's clock column describes its run.
    return [*readings, _under_load(latest.gpu)] if latest and latest.gpu else readings


def _under_load(reading: GpuReading) -> GpuReading:
    return reading if reading.utilisation is not None else replace(reading, utilisation=100)


def _unnamed_is_gb10(inquiry: Inquiry) -> bool:
    """One that nobody names is taken for a GB10 only if it used to run as fast as one."""
    clocks = (run.gpu.sm_clock_mhz or 0 for run in inquiry.evidence.runs if run.gpu)
    return inquiry.may_be_spark and (inquiry.question.gpu is not None or max(clocks, default=0) > _HEALTHY_ABOVE_MHZ)


def _throttled_by(reading: GpuReading) -> str | None:
    return next((cause for reason, cause in _SLOWDOWNS.items() if reason in reading.throttle_reasons), None)


def _is_hot(readings: Sequence[GpuReading]) -> bool:
    return any((reading.temperature_c or 0) >= _HOT_CELSIUS for reading in readings)
