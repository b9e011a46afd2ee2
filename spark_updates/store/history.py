"""The history that a system rotates away or overwrites, each record kept once."""

import sqlite3
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from spark_updates.model.evidence import Evidence
from spark_updates.model.machine import Boot, DriverLoad, FirmwareState, FirmwareUpdate
from spark_updates.model.packages import AptRun
from spark_updates.model.stack import Inventory
from spark_updates.model.timeline import Change
from spark_updates.readers.record_codec import Clean, from_plain, to_plain
from spark_updates.store import dpkg_logs
from spark_updates.store.database import decode, encode


@dataclass(frozen=True, slots=True)
class _Section:
    name: str  # as stored
    kind: type
    of: Callable[[Evidence], list[Any]]
    key: Callable[[Any], Hashable]  # equal for two sightings of one thing, whichever file held them
    covers: Callable[[Any, Any], bool] = lambda one, other: True  # the first sighting says all that the second does
    write: Callable[[Any, Clean], Any] = to_plain
    read: Callable[[Any, Any], Any] = from_plain


_PROGRESS = {FirmwareState.OFFERED: 0, FirmwareState.STAGED: 1, FirmwareState.FLASHED: 2, FirmwareState.FAILED: 2}
_INVENTORIES = _Section(
    "inventory", Inventory, lambda evidence: evidence.inventories, lambda one: (one.place, one.time)
)
_SECTIONS = (
    _Section(
        "dpkg-log",
        pl.DataFrame,
        lambda evidence: evidence.dpkg_logs,
        lambda log: log["wall"][0],
        dpkg_logs.continues,
        dpkg_logs.write,
        dpkg_logs.read,
    ),
    _Section(
        "apt-run",
        AptRun,
        lambda evidence: evidence.apt_runs,
        lambda run: (run.wall_start, run.lists),
        lambda one, other: one.end is not None or other.end is None,
    ),
    _Section(
        "boot",
        Boot,
        lambda evidence: evidence.boots,
        # A boot time worked out from the uptime moves whenever the clock is adjusted.
        lambda boot: (boot.boot_id or boot.time, boot.kernel),
    ),
    _Section(
        "driver-load",
        DriverLoad,
        lambda evidence: evidence.driver_loads,
        lambda load: (load.time, load.version),
    ),
    _Section(
        "firmware",
        FirmwareUpdate,
        lambda evidence: evidence.firmware,
        lambda update: (update.guid or update.device, update.old_version, update.new_version, update.time),
        lambda one, other: one.state is other.state or _PROGRESS[one.state] > _PROGRESS[other.state],
    ),
    _Section(
        "change",
        Change,
        lambda evidence: evidence.changes,
        lambda change: change.id,
    ),
    _INVENTORIES,
)


def read_history(connection: sqlite3.Connection) -> Evidence:
    evidence = Evidence()
    for section in _SECTIONS:
        section.of(evidence).extend(item for _, item in _saved(connection, section))
    return evidence


def add_history(connection: sqlite3.Connection, evidence: Evidence, clean: Clean) -> None:
    """A fuller sighting, such as a log that has grown, takes the place of the earlier one."""
    kept = [inventory for _, inventory in _saved(connection, _INVENTORIES)]
    # These are told apart by free text, so they are compared as they would be stored.
    changes = from_plain(list[Change], to_plain(evidence.changes, clean))
    inventories = from_plain(list[Inventory], to_plain(evidence.inventories, clean))
    evidence = replace(evidence, changes=changes, inventories=list(_changed(kept, inventories)))
    for section in _SECTIONS:
        known: dict[Hashable, dict[int | None, Any]] = {}
        for position, item in _saved(connection, section):
            known.setdefault(section.key(item), {})[position] = item
        for item in section.of(evidence):
            alike = known.setdefault(section.key(item), {})
            if any(section.covers(saved, item) for saved in alike.values()):
                continue
            replaced = next((position for position, saved in alike.items() if section.covers(item, saved)), None)
            row = (replaced, section.name, encode(item, clean, section.write))
            alike[connection.execute("INSERT OR REPLACE INTO history VALUES (?, ?, ?)", row).lastrowid] = item


def _changed(kept: Iterable[Inventory], seen: Iterable[Inventory]) -> Iterator[Inventory]:
    """Those that differ from the one before in their place. Going back to an earlier content is news too."""
    latest: dict[str, Inventory] = {}
    for inventory in sorted((*kept, *seen), key=lambda one: one.time):
        last = latest.get(inventory.place)
        if last is None or replace(last, time=inventory.time) != inventory:
            yield inventory
        latest[inventory.place] = inventory


def _saved(connection: sqlite3.Connection, section: _Section) -> Iterator[tuple[int, Any]]:
    query = "SELECT position, record FROM history WHERE kind = ? ORDER BY position"
    for position, text in connection.execute(query, (section.name,)).fetchall():
        yield position, decode(section.kind, text, section.read)
