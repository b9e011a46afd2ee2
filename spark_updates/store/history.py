"""The package, boot and firmware history that a system rotates away, each record kept once."""

import sqlite3
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

from spark_updates.model.evidence import Evidence
from spark_updates.model.machine import FirmwareState
from spark_updates.store import dpkg_logs, layout
from spark_updates.store.database import decode, encode
from spark_updates.store.kinds import Clean, Kind


@dataclass(frozen=True, slots=True)
class _Section:
    name: str  # as stored
    kind: Kind
    of: Callable[[Evidence], list[Any]]
    key: Callable[[Any], Hashable]  # equal for two sightings of one thing, whichever file held them
    covers: Callable[[Any, Any], bool] = lambda one, other: True  # the first sighting says all that the second does


_PROGRESS = {FirmwareState.OFFERED: 0, FirmwareState.STAGED: 1, FirmwareState.FLASHED: 2, FirmwareState.FAILED: 2}
_SECTIONS = (
    _Section(
        "dpkg-log",
        dpkg_logs.DPKG_LOG,
        lambda evidence: evidence.dpkg_logs,
        lambda log: log["wall"][0],
        dpkg_logs.continues,
    ),
    _Section(
        "apt-run",
        layout.APT_RUN,
        lambda evidence: evidence.apt_runs,
        lambda run: (run.wall_start, run.lists),
        lambda one, other: one.end is not None or other.end is None,
    ),
    _Section(
        "boot",
        layout.BOOT,
        lambda evidence: evidence.boots,
        # A boot time worked out from the uptime moves whenever the clock is adjusted.
        lambda boot: (boot.boot_id or boot.time, boot.kernel),
    ),
    _Section(
        "driver-load",
        layout.DRIVER_LOAD,
        lambda evidence: evidence.driver_loads,
        lambda load: (load.time, load.version),
    ),
    _Section(
        "firmware",
        layout.FIRMWARE_UPDATE,
        lambda evidence: evidence.firmware,
        lambda update: (update.guid or update.device, update.old_version, update.new_version, update.time),
        lambda one, other: one.state is other.state or _PROGRESS[one.state] > _PROGRESS[other.state],
    ),
)


def read_history(connection: sqlite3.Connection) -> Evidence:
    evidence = Evidence()
    for section in _SECTIONS:
        section.of(evidence).extend(item for _, item in _saved(connection, section))
    return evidence


def add_history(connection: sqlite3.Connection, evidence: Evidence, clean: Clean) -> None:
    """A fuller sighting, such as a log that has grown, takes the place of the earlier one."""
    for section in _SECTIONS:
        known: dict[Hashable, dict[int | None, Any]] = {}
        for position, item in _saved(connection, section):
            known.setdefault(section.key(item), {})[position] = item
        for item in section.of(evidence):
            alike = known.setdefault(section.key(item), {})
            if any(section.covers(saved, item) for saved in alike.values()):
                continue
            replaced = next((position for position, saved in alike.items() if section.covers(item, saved)), None)
            row = (replaced, section.name, encode(section.kind, item, clean))
            alike[connection.execute("INSERT OR REPLACE INTO history VALUES (?, ?, ?)", row).lastrowid] = item


def _saved(connection: sqlite3.Connection, section: _Section) -> Iterator[tuple[int, Any]]:
    query = "SELECT position, record FROM history WHERE kind = ? ORDER BY position"
    for position, text in connection.execute(query, (section.name,)).fetchall():
        yield position, decode(section.kind, text)
