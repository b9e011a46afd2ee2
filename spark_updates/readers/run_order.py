"""Puts undated runs in order where their labels do: people paste "now" above "before", and `after.txt` sorts first."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from enum import IntEnum

from spark_updates.model.runs import Run
from spark_updates.readers.document import Document

_WORD = re.compile(r"[a-z]+")
_EARLIER = {"before", "pre", "old", "was", "previous", "previously", "earlier", "yesterday", "last", "ago", "baseline"}
_LATER = {"after", "post", "new", "now", "current", "currently", "today"}
_CURE = re.compile(r"reboot|unplug|roll|restart|downgrad|revert|fix")
_MOST_HEADING_WORDS = 10
_FURTHEST_HEADING = 12  # lines


class Stage(IntEnum):
    BEFORE = 0
    AFTER = 1
    AFTER_A_CURE = 2


def stage_named(label: str) -> Stage | None:
    """None for words that point both ways, and for "before the reboot", which may be any time."""
    words = set(_WORD.findall(label.lower()))
    is_earlier, is_later = not words.isdisjoint(_EARLIER), not words.isdisjoint(_LATER)
    if _CURE.search(label.lower()):
        return Stage.AFTER_A_CURE if is_later and not is_earlier else None
    return None if is_earlier == is_later else Stage.BEFORE if is_earlier else Stage.AFTER


def earlier_first(runs: Sequence[Run], document: Document | None) -> list[Run]:
    """Turns a workload's runs round if they are all an "after" followed by a "before"."""
    stages = _stages(runs, document)
    places: dict[Hashable, list[int]] = defaultdict(list)
    for place, run in enumerate(runs):
        places[run.task].append(place)
    ordered = list(runs)
    for own in places.values():
        after, before = ([place for place in own if stages[place] is stage] for stage in (Stage.AFTER, Stage.BEFORE))
        if after + before == own:
            for place, taken_from in zip(own, before + after, strict=True):
                ordered[place] = runs[taken_from]
    return ordered


def _stages(runs: Sequence[Run], document: Document | None) -> list[Stage | None]:
    """By a run's own note, else by the nearest heading above it, which holds until the next."""
    stages, headed, previous = [], None, 0
    for run in runs:
        above = range(max(previous, run.line - _FURTHEST_HEADING) + 1, run.line) if document else ()
        for line in (document.lines[number - 1] for number in above if document and number not in document.claimed):
            words = _WORD.findall(line.lower())
            if len(words) <= _MOST_HEADING_WORDS and not (_EARLIER | _LATER).isdisjoint(words):
                headed = stage_named(line)
        noted = stage_named(run.note) if run.note else None
        stages.append(headed if noted is None else noted)
        previous = run.line
    return stages
