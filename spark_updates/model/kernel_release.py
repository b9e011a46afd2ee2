"""`last` without -w cuts a kernel's release at 16 characters."""

_KEPT = 16


def as_cut(release: str) -> str:
    return release[:_KEPT]


def may_be_cut(recorded: str) -> bool:
    return len(recorded) == _KEPT


def stands_for(recorded: str, release: str) -> bool:
    return recorded in (release, as_cut(release))
