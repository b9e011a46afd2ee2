"""Something for the user to do. Its commands are printed, never run."""

from spark_updates.model.record import Struct


class Step(Struct, frozen=True):
    text: str
    commands: tuple[str, ...] = ()
