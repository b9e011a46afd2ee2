"""A post's package lines: dpkg.log's action lines, under a remark that stands for their status lines.

# finished
2026-07-23 07:14:22 upgrade tar:arm64 1.35+dfsg-3ubuntu0.3 1.35+dfsg-3ubuntu0.4
# planned
upgrade libc6:arm64 2.39-0ubuntu8.7 2.39-0ubuntu8.8
"""

from collections.abc import Iterable, Iterator
from datetime import UTC

from spark_updates.model.packages import Action, Outcome, PackageEvent

FINISHED, UNCONFIRMED, FAILED, UNDONE = "# finished", "# not confirmed", "# failed", "# failed, and undone"
PLANNED = "# planned"
REMARKS = (FINISHED, UNCONFIRMED, FAILED, UNDONE, PLANNED)
_NONE = "<none>"


def package_lines(events: Iterable[PackageEvent]) -> Iterator[str]:
    last = None
    for event in events:
        remark = _remark(event)
        if remark != last:
            yield remark
        last = remark
        name = f"{event.name}:{event.arch}" if event.arch else event.name
        move = f"{name} {event.old_version or _NONE} {event.new_version or _NONE}"
        if event.time is None:
            yield f"{event.action} {move}"
        else:
            word = "upgrade" if event.action in (Action.DOWNGRADE, Action.REINSTALL) else event.action
            yield f"{event.time.astimezone(UTC):%Y-%m-%d %H:%M:%S} {word} {move}"


def with_status(line: str, remark: str) -> list[str]:
    """The line, and the status line that dpkg would have written after it. Raises ValueError."""
    day, time, action, package, _, new = line.split()
    reached, left = ("not-installed", "installed") if action in ("remove", "purge") else ("installed", "not-installed")
    state = {FINISHED: reached, UNDONE: left, FAILED: "half-configured"}.get(remark)
    return [line, f"{day} {time} status {state} {package} {new}"] if state else [line]


def planned_event(line: str) -> PackageEvent:
    """Raises ValueError."""
    action, package, old, new = line.split()
    name, _, arch = package.partition(":")
    old_version, new_version = (None if word == _NONE else word for word in (old, new))
    return PackageEvent(name, arch or None, Action(action), old_version, new_version)


def _remark(event: PackageEvent) -> str:
    if event.time is None:
        return PLANNED
    if event.outcome is Outcome.FAILED:
        return UNDONE if event.undone else FAILED
    return FINISHED if event.outcome is Outcome.OK else UNCONFIRMED
