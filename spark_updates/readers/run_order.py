"""Puts undated runs in order where their labels do: people paste "now" above "before", and `after.txt` sorts first."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from enum import IntEnum

from spark_updates.model.experiment import CURES
from spark_updates.model.record import replace
from spark_updates.model.runs import Run
from spark_updates.readers.document import Document

_WORD = re.compile(r"[a-z]+")
_EARLIER = {"before", "pre", "old", "was", "previous", "previously", "earlier", "yesterday", "last", "ago", "baseline"}
_LATER = {"after", "post", "new", "now", "current", "currently", "today", "since"}
_FAST, _SLOW = {"fast", "good"}, {"slow", "bad"}
_TELLING = _EARLIER | _LATER | _FAST | _SLOW
_MENDED = {"fix", "fixed", "fixes", "fixing", "hotfix", "bugfix"}  # says when, but not what was done
_MOST_HEADING_WORDS = 10
_LONGEST_HEADING = 200
_FURTHEST_HEADING = 12  # lines


class Stage(IntEnum):
    BEFORE = 0
    AFTER = 1
    AFTER_A_CURE = 2


def stage_named(label: str) -> Stage | None:
    """None for words that point both ways, and for "before the reboot", which may be any time."""
    from spark_updates.readers.notes import acts_mentioned

    words = set(_WORD.findall(label.lower()))
    is_earlier, is_later = not words.isdisjoint(_EARLIER), not words.isdisjoint(_LATER)
    if words & _MENDED or acts_mentioned(label) & CURES:
        # In "after going back to the old driver", "old" is no time.
        return Stage.AFTER_A_CURE if is_later and words.isdisjoint(_EARLIER - {"old", "previous"}) else None
    if not (is_earlier or is_later):
        is_earlier, is_later = not words.isdisjoint(_FAST), not words.isdisjoint(_SLOW)
    return None if is_earlier == is_later else Stage.BEFORE if is_earlier else Stage.AFTER


def earlier_first(runs: Sequence[Run], document: Document | None) -> list[Run]:
    """Turns a workload's runs round if they are all an "after" followed by a "before"."""
    headings = _headings(runs, document)
    runs = [with_cure_noted(run, heading) for run, heading in zip(runs, headings, strict=True)]
    stages = [_stage(run.note, heading) for run, heading in zip(runs, headings, strict=True)]
    places: dict[Hashable, list[int]] = defaultdict(list)
    for place, run in enumerate(runs):
        places[run.task].append(place)
    ordered = list(runs)
    for own in places.values():
        after, before = ([place for place in own if stages[place] is stage] for stage in (Stage.AFTER, Stage.BEFORE))
        if after and before and after + before == own:
            # "Now", "yesterday", "last week" go backwards all the way.
            each_has_a_label = len({runs[place].note or headings[place] for place in own}) == len(own)
            for place, taken_from in zip(own, own[::-1] if each_has_a_label else before + after, strict=True):
                ordered[place] = runs[taken_from]
    return ordered


def with_cure_noted(run: Run, label: str) -> Run:
    """An "after the rollback" is the only record of that experiment."""
    is_cure = label and not run.note and stage_named(label) is Stage.AFTER_A_CURE
    return replace(run, note=label.strip(" #*_=-:>`")) if is_cure else run


def _stage(note: str | None, heading: str) -> Stage | None:
    noted = stage_named(note) if note else None
    return stage_named(heading) if noted is None and heading else noted


def _headings(runs: Sequence[Run], document: Document | None) -> list[str]:
    """The nearest above each run, which holds until the next."""
    headings, heading, previous = [], "", 0
    for run in runs:
        above = range(max(previous, run.line - _FURTHEST_HEADING) + 1, run.line) if document else ()
        for line in (document.lines[number - 1] for number in above if document and number not in document.claimed):
            words = _WORD.findall(line.lower())
            if len(words) <= _MOST_HEADING_WORDS and len(line) <= _LONGEST_HEADING and not _TELLING.isdisjoint(words):
                heading = line
        headings.append(heading)
        previous = run.line
    return headings
