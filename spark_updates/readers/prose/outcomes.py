"""Observations in words: what was tried and whether it helped."""

import re
from collections.abc import Iterator, Sequence

from spark_updates.model.experiment import CURES, SETTINGS, Act, Deed, Experiment, Origin
from spark_updates.readers.notes import read_note
from spark_updates.readers.prose.passage import Passage
from spark_updates.readers.prose.story import Story
from spark_updates.readers.prose.vocabulary import Kind

_HELP = r"(?:help|fix|cure|solve|resolve|clear|restore|work|change|improve)"
_FAILED = re.compile(
    rf"(?:\bnot|n['’]?t|never|neither|nor|nothing|none)\b(?: \w{{1,12}}){{0,3}}? {_HELP}"
    r"|\bstill\b|persist|remain|\balready\b"
    r"|\bno (?:\w{1,12} )?(?:change|effect|difference|luck|help|improvement|avail|better|joy)s?\b"
    r"|(?:chang(?:es|ed)|did|does) nothing|\bthe same\b(?! \w)|same (?:thing|result|speed|problem|issue)|unchanged"
    r"|without (?:success|effect|luck)|(?:just|equally) (?:as )?slow",
    re.I,
)
_HELPED = re.compile(
    r"\b(?:help(?:s|ed)|fix(?:es|ed)|cure[sd]|(?:re)?solve[sd]|clear(?:s|ed)|restore[sd]|recover(?:s|ed)|did the trick"
    r"|(?:went|goes) away|(?:is|was) gone|back to (?:normal|full|usual)|(?:fast|fine|normal|good|speed|works|GPU) again"
    r"|(?:speed|performance|it|throughput) (?:is |was |came |comes )?back|(?:is|was|runs) (?:fine|fast|normal))\b",
    re.I,
)
UNSURE = re.compile(r"\?|\b(?:if|should|would|could|might|may|maybe|will|try|please|you|usually|others?)\b", re.I)
_HABIT = re.compile(r"\bif (?=(?:i|we) )", re.I)  # "if I reboot, it is fast again"
_TRIED = re.compile(r"\b(?:tried|tested|booted|booting)\b", re.I)
_ANOTHER_OWNER = re.compile(r"\b(?:same (?:for me|here|(?:problem|issue) here)|me too)\b", re.I)
_ANOTHER_TROUBLE = re.compile(
    r"\b(?:crash|dead-?lock|hang(?:s|ing)?\b|hung|freez|froze|segfault|oom\b|out of memory)", re.I
)
_OF_SPEED = re.compile(r"\b(?:slow|fast|speed|performance)", re.I)
_TURN = re.compile(r";|,? \b(?:but|only|whereas|while|however|though)\b", re.I)


def told_experiments(passages: Sequence[Passage], story: Story) -> Iterator[Experiment]:
    """The outcome stands with the deed, or in the words that come next."""
    waiting: list[tuple[str, str]] = []
    for passage in _about_the_slowdown(passages):
        text = _HABIT.sub("", passage.text)
        if passage.titles or passage.is_logged or UNSURE.search(text) or _ANOTHER_OWNER.search(text):
            waiting = []
            continue
        carried = bool(waiting)
        for words in _TURN.split(text):
            deeds = read_note(words)
            names = [name for deed in deeds if deed.act in CURES and (name := _name(deed, passage, story))]
            if any(deed.act is Act.UPGRADE for deed in deeds) and not passage.has(Kind.BACK):
                waiting = []  # the reboot only completed an update
                continue
            if names:
                waiting, carried = [(name, passage.text) for name in names], False
            if waiting and (fast := _outcome(words)) is not None:
                yield from (Experiment(name, fast, Origin.NOTE, words=said) for name, said in waiting)
                waiting = []
        waiting = [] if carried else waiting
    if story.own_fault:
        yield Experiment(SETTINGS, True, Origin.NOTE, words=story.own_fault)


def _about_the_slowdown(passages: Sequence[Passage]) -> Iterator[Passage]:
    """After speeds and then a hang, "restarting fixes it" is said of the hang."""
    has_speeds = has_strayed = False
    for passage in passages:
        is_measured = any(item.kind is Kind.FIGURE and item.unit and item.unit.is_speed for item in passage.found)
        has_speeds |= is_measured
        if is_measured or passage.has(Kind.SLOWER) or _OF_SPEED.search(passage.text):
            has_strayed = False
        elif has_speeds and _ANOTHER_TROUBLE.search(passage.text):
            has_strayed = True
        if not has_strayed:
            yield passage


def _outcome(words: str) -> bool | None:
    failed, helped = _FAILED.search(words), _HELPED.search(words)
    if failed and not (helped and failed[0].lower() in ("the same", "already")):
        return False
    return True if helped else None


def _name(deed: Deed, passage: Passage, story: Story) -> str | None:
    if deed.act not in (Act.ROLLBACK, Act.SETTING_RESTORED):
        return str(deed.act)
    if not (passage.has(Kind.BACK) or _TRIED.search(passage.text)):
        return None
    if deed.act is Act.SETTING_RESTORED:
        return SETTINGS
    versions = [item.thing for item in passage.found if item.kind is Kind.VERSION and item.thing]
    meant = versions or (list(story.moves) if len(story.moves) == 1 else [])
    category = deed.category or (meant[0].category if meant else None)
    return str(category) if category else None
