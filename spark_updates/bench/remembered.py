"""The server that was measured last."""

import json
from dataclasses import dataclass
from pathlib import Path

from spark_updates.model.errors import SparkUpdatesError
from spark_updates.sources.atomic import write_atomically
from spark_updates.sources.user_folders import config_folder


@dataclass(frozen=True, slots=True)
class Remembered:
    url: str
    model: str
    local: bool | None  # what --local or --remote said


def recall() -> Remembered | None:
    """None also when the file is unreadable: naming --url once writes it anew."""
    try:
        match json.loads(_path().read_bytes()):
            case {"url": str(url), "model": str(model), "local": bool() | None as local}:
                return Remembered(url, model, local)
    except (OSError, ValueError, RecursionError):
        pass
    return None


def remember(server: Remembered) -> list[str]:
    """Returns a warning if it could not."""
    content = json.dumps({"url": server.url, "model": server.model, "local": server.local})
    try:
        _path().parent.mkdir(parents=True, exist_ok=True)
        write_atomically(_path(), f"{content}\n".encode(), mode=0o600)
    except (OSError, SparkUpdatesError):
        return [f"{_path()}: cannot be written, so name --url again next time."]
    return []


def _path() -> Path:
    return config_folder() / "bench.json"
