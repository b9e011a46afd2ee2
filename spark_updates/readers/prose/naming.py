"""Says whose each version is, by what the whole text names."""

import re
from collections.abc import Sequence

from spark_updates.model.component import Category
from spark_updates.readers.prose import things
from spark_updates.readers.prose.mentions import Mention, neighbour
from spark_updates.readers.prose.passage import Passage
from spark_updates.readers.prose.things import Thing
from spark_updates.readers.prose.vocabulary import Kind


def name_the_versions(passages: Sequence[Passage]) -> None:
    """One with no name beside it is that of the thing it has elsewhere, or fits, or that the text is about."""
    mentions = [item for passage in passages for item in passage.found]
    builds = {item.text for item in mentions if item.kind is Kind.VERSION}
    for item in mentions:
        if item.kind is Kind.VERSION and f"b{item.text}" in builds:  # llama.cpp prints b5920 as "version: 5920"
            item.text, item.thing = f"b{item.text}", None
    known = {item.text: item.thing for item in reversed(mentions) if item.kind is Kind.VERSION and item.thing}
    series = {_series(text): thing for text, thing in known.items() if thing and thing.category}
    topics = list(dict.fromkeys(item.thing for item in mentions if item.kind is Kind.THING and item.thing))[:20]
    for passage in passages:
        near: list[Thing] = []
        for place, item in enumerate(passage.found):
            if item.kind is Kind.NUMBER and "." in item.text and item.text in known:
                item.kind = Kind.VERSION
            elif item.kind is Kind.NUMBER and things.DRIVER in topics and _is_branch(item, passage, place):
                item.kind, item.thing = Kind.VERSION, things.DRIVER
            if item.kind is Kind.THING and item.thing:
                near.insert(0, item.thing)
            elif item.kind is Kind.VERSION and item.thing is None:
                item.thing = known.get(item.text) or things.thing_by_shape(item.text) or series.get(_series(item.text))
                item.thing = item.thing or _likeliest(item.text, [*near, *topics])
                known[item.text] = item.thing


def _is_branch(item: Mention, passage: Passage, place: int) -> bool:
    """As in "570: 45 tok/s" and "on 580 it is slow"."""
    ahead, behind = neighbour(passage.found, place, -1), neighbour(passage.found, place, 1)
    is_moved_to = ahead.kind in (Kind.TO, Kind.FROM) and passage.has(Kind.BACK, Kind.CHANGE)
    is_labelled = not ahead.text and behind.kind is not Kind.WORD
    is_cued = ahead.word in ("on", "with", "under", "tried", "had") or is_moved_to or is_labelled
    return is_cued and re.fullmatch(r"[4-6][0-9]{2}(?:\.[0-9]{2,3})?", item.text) is not None


def _series(version: str) -> object:
    """Versions of one thing mostly share their first number."""
    place = things.rank(version)
    return place[:2] if place and len(place) > 1 else version


def _likeliest(version: str, named: Sequence[Thing]) -> Thing:
    """A kernel or CUDA has so few major numbers that a fit says more than the order of mention."""
    fitting = [thing for thing in named if thing.category and things.may_have(thing, version)]
    place = things.rank(version)
    if place and len(place) > 1 and place[1] > 2:
        fitting.sort(key=lambda thing: thing.category is Category.ENGINE)
    else:
        fitting = sorted(
            (thing for thing in fitting if thing.key), key=lambda thing: thing.category is not Category.ENGINE
        )
    return fitting[0] if fitting else things.SOME_ENGINE
