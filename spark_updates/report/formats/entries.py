"""The page's timeline: one entry for each update and boot, newest first."""

from dataclasses import dataclass
from datetime import datetime, tzinfo

from spark_updates.model.component import Category, Risk
from spark_updates.model.machine import Boot
from spark_updates.model.timeline import Timeline, Update
from spark_updates.model.wording import counted, minute
from spark_updates.report.blocks import Item
from spark_updates.report.history import (
    boot_words,
    change_item,
    failure_items,
    in_order,
    origin_words,
    package_words,
    time_of,
)


@dataclass(frozen=True, slots=True)
class Entry:
    when: str
    kind: str  # a risk, or "boot"
    items: list[Item]
    origin: str
    packages: list[str]


@dataclass(frozen=True, slots=True)
class Entries:
    shown: list[Entry]
    left_out: str


def entries_of(timeline: Timeline, focus: datetime, zone: tzinfo, most_entries: int, most_packages: int) -> Entries:
    """Where there are too many, risky updates stay before routine ones, and near ones before far ones."""
    everything = in_order(timeline)

    def standing(index: int) -> tuple[bool, float]:
        entry = everything[index]
        return isinstance(entry, Boot) or entry.risk is Risk.LOW, abs((time_of(entry) - focus).total_seconds())

    chosen: dict[int, Entry] = {}
    unlisted = 0
    for index in sorted(range(len(everything)), key=standing)[:most_entries]:
        entry = everything[index]
        when = minute(time_of(entry), zone)
        if isinstance(entry, Boot):
            chosen[index] = Entry(when, "boot", [Item(boot_words(entry))], "", [])
            continue
        packages = _packages(entry, most_packages)
        most_packages -= len(packages)
        unlisted += sum(len(change.packages) for change in entry.changes) - len(packages)
        items = [*(change_item(change, zone) for change in entry.changes), *failure_items(entry)]
        chosen[index] = Entry(when, entry.risk.value, items, origin_words(entry), packages)
    losses = ((len(everything) - len(chosen), "entry", "entries"), (unlisted, "package name", ""))
    left_out = " and ".join(counted(*loss) for loss in losses if loss[0])
    return Entries([chosen[index] for index in sorted(chosen, reverse=True)], left_out)


def _packages(update: Update, room: int) -> list[str]:
    """A change is listed whole or not at all, and one large routine change leaves room for others."""
    lines: list[str] = []
    for change in update.changes:
        if len(change.packages) <= (room - len(lines)) // (2 if change.category is Category.ROUTINE else 1):
            lines += map(package_words, change.packages)
    return lines
