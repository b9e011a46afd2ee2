"""The outcomes saved by `tried`. They are rows of the history table, so the format is unchanged."""

import sqlite3
from collections.abc import Iterable

from spark_updates.model.experiment import Experiment
from spark_updates.readers.record_codec import Clean
from spark_updates.store.database import decode, encode

_KIND = "experiment"


def read_experiments(connection: sqlite3.Connection) -> dict[int, Experiment]:
    """By position, oldest first."""
    rows = connection.execute("SELECT position, record FROM history WHERE kind = ? ORDER BY position", (_KIND,))
    return {position: decode(Experiment, text) for position, text in rows.fetchall()}


def add_experiments(connection: sqlite3.Connection, experiments: Iterable[Experiment], clean: Clean) -> None:
    rows = [(_KIND, encode(experiment, clean)) for experiment in experiments]
    connection.executemany("INSERT INTO history (kind, record) VALUES (?, ?)", rows)


def remove_experiments(connection: sqlite3.Connection, experiment_id: str | None) -> list[Experiment]:
    """Those with this id, or all."""
    chosen = {place: item for place, item in read_experiments(connection).items() if experiment_id in (None, item.id)}
    connection.executemany("DELETE FROM history WHERE position = ?", [(place,) for place in chosen])
    return list(chosen.values())
