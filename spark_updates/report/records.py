"""The JSON shapes that several documents share. docs/json.md describes them; fields are only ever added."""

from typing import Any

from spark_updates.model.packages import PackageEvent
from spark_updates.model.timeline import Change


def package_record(event: PackageEvent) -> dict[str, Any]:
    return {
        "name": event.name,
        "arch": event.arch,
        "action": event.action,
        "old_version": event.old_version,
        "new_version": event.new_version,
        "time": event.time,
        "outcome": event.outcome,
    }


def change_record(change: Change) -> dict[str, Any]:
    return {
        "category": change.category,
        "risk": change.risk,
        "title": change.title,
        "reason": change.reason,
        "old_version": change.old_version,
        "new_version": change.new_version,
        "installed_at": change.installed_at,
        "active_at": change.active_at,
        "activation": change.activation,
        "packages": [package_record(event) for event in change.packages],
    }
