"""Something for the user to do. Its commands are printed, never run."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Step:
    text: str
    commands: tuple[str, ...] = ()
