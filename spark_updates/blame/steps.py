"""The experiments that a user can run, in the words that every verdict shares."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from spark_updates.blame.inquiry import Inquiry
from spark_updates.blame.weighing import Weighed
from spark_updates.model.blame import Step
from spark_updates.model.component import Category
from spark_updates.model.timeline import Change
from spark_updates.timeline.versions import release_before

SNAPSHOT = "`spark-updates snapshot -o slow.tar.gz`"
UNPLUG = "Shut down, unplug the power supply from the wall for a few minutes, then start up and measure again."
MEASURE_AGAIN = Step("Run the same benchmark again: one slow run is often only something passing.")
REBOOT = Step(f"Save the evidence with {SNAPSHOT}, reboot, and measure again.")
SAMPLE_THE_CLOCK = Step(
    "While it generates, sample the GPU for a few seconds and add the output.",
    ("nvidia-smi -l 1 --format=csv \\", "  --query-gpu=name,utilization.gpu,clocks.sm,power.draw,temperature.gpu"),
)
ADD_PACKAGE_LOG = Step(
    "Add the machine's package history.", ("zgrep -hE ' (install|upgrade|remove) ' /var/log/dpkg.log*",)
)
ADD_DATES = Step("Say when it was last fast and first slow, as in `--good 2026-07-20 --bad yesterday`.")

_SHOWN_RIVALS = 0.15  # a rival's score, as a share of the leader's


def measuring(inquiry: Inquiry) -> Step:
    """With the engine's own tool, so that nothing has to be installed."""
    setup = next((setup for setup in inquiry.evidence.setups if setup.engine), None)
    engine = setup.engine if setup else None
    model = shlex.quote(setup.model) if setup and setup.model and setup.model[0].isalnum() else "MODEL"
    commands = {
        "llama.cpp": ("llama-bench -m MODEL.gguf -p 2048 -n 128",),
        "Ollama": (f"ollama run --verbose {model} 'Write 300 words on tides.'",),
        "vLLM": (f"vllm bench serve --model {model} \\", "  --dataset-name random --num-prompts 5 --max-concurrency 1"),
    }
    if engine in commands:
        return Step(
            "Measure prefill and decode speed, on the slow setup and on a fast one if you can.", commands[engine]
        )
    return Step("Measure the running server.", ("spark-updates bench --url http://localhost:8000",))


def cheap_cures(inquiry: Inquiry) -> Iterator[Step]:
    """A rollback includes a reboot, so these come first, or it would get the credit for them."""
    weighing = None if inquiry.remembered else inquiry.weighing
    if weighing is None or not weighing.failed_reboots:
        yield Step("Restart the engine and measure again.")
        yield REBOOT
    if inquiry.may_be_spark and not (weighing and weighing.unplugged_in_vain):
        lead = "A reboot has not helped. " if weighing and weighing.failed_reboots else ""
        which = "A GB10" if inquiry.question.gpu else "A DGX Spark"
        yield Step(f"{lead}{UNPLUG} {which} can stay stuck through reboots.")


def rollbacks(inquiry: Inquiry) -> Iterator[Step]:
    """Undoes the leading suspects one at a time, the easiest first, so that each experiment separates them."""
    ranked = [item for item in inquiry.ranked if item.cause.change and item.cause.change.category != Category.ROUTINE]
    rivals = [item for item in ranked[:3] if item.score >= _SHOWN_RIVALS * ranked[0].score]
    by_thing = {item.cause.change.name: item for item in reversed(rivals) if item.cause.change}
    order = (Category.ENGINE, Category.KERNEL)
    changes = {item.cause.change: item for item in reversed(by_thing.values()) if item.cause.change}
    queue = sorted(changes, key=lambda change: order.index(change.category) if change.category in order else len(order))
    for position, change in enumerate(queue[:2]):
        rest = queue[position + 1 :]
        outcome = f" If it is fast, {named(change)} is the cause; if not, {named(rest[0])} is next." if rest else ""
        exact = inquiry.question.undo(change) if inquiry.question.undo and change.packages else ()
        way_back = exact[0] if exact else Step(f"{_undoing(change, changes[change], inquiry)}.")
        could_try = way_back.commands or not exact
        yield replace(way_back, text=f"{way_back.text} Then measure again.{outcome}") if could_try else way_back
        if change is ranked[0].cause.change:
            yield from exact[1:]


def named(change: Change) -> str:
    return f"the {change.name}" if " " in change.name or change.name in ("kernel", "engine") else change.name


def _undoing(change: Change, item: Weighed, inquiry: Inquiry) -> str:
    if change.category is Category.ENGINE:
        return f"Run the old {change.name}, {change.old_version}, on the machine as it is"
    if change.category is Category.KERNEL:
        assert inquiry.causes is not None
        was_running = inquiry.causes.running.versions[Category.KERNEL][item.gap]
        return f"Boot the old kernel{f', {old},' if (old := was_running or _old_release(change)) else ''} once"
    if change.category is Category.FIRMWARE and not change.packages:
        return f"As a last resort, see whether `fwupdmgr downgrade` offers {change.name} {change.old_version}"
    if change.old_version is None:
        return f"Remove {named(change)}"
    return f"Roll {named(change)} back to {change.old_version}{', reboot' if change.category.needs_boot else ''}"


def _old_release(change: Change) -> str | None:
    releases = change.kernel_releases
    return release_before(releases[0], change.old_version, change.new_version) if releases else None
