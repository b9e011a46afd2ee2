"""The server that was measured last."""

import json
from pathlib import Path

from msgspec.structs import asdict

from spark_updates.model.errors import SparkUpdatesError
from spark_updates.model.record import Struct
from spark_updates.readers.record_codec import DAMAGE, from_plain
from spark_updates.sources.atomic import write_atomically
from spark_updates.sources.user_folders import config_folder


class Remembered(Struct, frozen=True):
    url: str
    model: str
    local: bool | None  # what --local or --remote said


def recall() -> Remembered | None:
    """None also when the file is unreadable: naming --url once writes it anew."""
    try:
        last: Remembered = from_plain(Remembered, json.loads(_path().read_bytes()))
    except (OSError, *DAMAGE):
        return None
    return last


def remember(server: Remembered) -> list[str]:
    """Returns a warning if it could not."""
    try:
        _path().parent.mkdir(parents=True, exist_ok=True)
        write_atomically(_path(), f"{json.dumps(asdict(server))}\n".encode(), mode=0o600)
    except (OSError, SparkUpdatesError):
        return [f"{_path()}: cannot be written, so name --url again next time."]
    return []


def _path() -> Path:
    return config_folder() / "bench.json"
