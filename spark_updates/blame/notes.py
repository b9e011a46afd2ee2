"""What the user's own note on a run says was done before it: "after rolling back the driver"."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from spark_updates.model.component import Category
from spark_updates.model.runs import Run

_NOT_DONE = re.compile(r"\b(?:before|pre|no|not|without|will|need|needs|todo|pending|required)\b|n[’']t\b|\?")
_ROLLBACK = re.compile(r"roll(?:ed|ing)?(?: \w{1,20}){0,3}[ _-]?back|downgrad|revert")
_REBOOT = re.compile(r"reboot|unplug|power[ _-]?cycl")
_OWN_CHANGE = re.compile(r"\b(?:switched|changed|enabled|disabled|turned o(?:n|ff)|swapped|new model|different)\b")
_THINGS = {
    Category.DRIVER: re.compile(r"driver"),
    Category.KERNEL: re.compile(r"kernel"),
    Category.FIRMWARE: re.compile(r"firmware|bios"),
    Category.ENGINE: re.compile(r"engine|image|vllm|sglang|ollama|llama[.-]?cpp"),
}


@dataclass(frozen=True, slots=True)
class ToldRollback:
    note: str
    named: frozenset[Category]

    def may_be_of(self, category: Category | None) -> bool:
        return category in self.named if self.named else category not in (None, Category.ROUTINE)


def told_rollback(runs: Sequence[Run], index: int) -> ToldRollback | None:
    if not (note := _telling_of(_ROLLBACK, runs, index)):
        return None
    return ToldRollback(note, _named(note))


def told_reboot(runs: Sequence[Run], index: int) -> bool:
    return _telling_of(_REBOOT, runs, index) is not None


def told_own_change(runs: Sequence[Run], index: int) -> str | None:
    """One that is not an update: "switched to Q8_0"."""
    note = _telling_of(_OWN_CHANGE, runs, index)
    return note if note and _named(note) <= {Category.ENGINE} else None


def _named(note: str) -> frozenset[Category]:
    return frozenset(category for category, words in _THINGS.items() if words.search(note.lower()))


def _telling_of(deed: re.Pattern[str], runs: Sequence[Run], index: int) -> str | None:
    """A heading is the note of every run below it, and news only for the first."""
    note = runs[index].note
    if not note or not index or note == runs[index - 1].note:
        return None
    return note if deed.search(note.lower()) and not _NOT_DONE.search(note.lower()) else None
