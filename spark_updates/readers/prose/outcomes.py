"""Observations in words: what was tried and whether it helped, and the GPU's clock and heat."""

import re
from collections.abc import Iterator, Sequence

from spark_updates.model.experiment import SETTINGS, Act, Deed, Experiment, Origin
from spark_updates.model.machine import GpuReading
from spark_updates.readers.notes import read_note
from spark_updates.readers.prose.labels import CURES
from spark_updates.readers.prose.passage import Passage
from spark_updates.readers.prose.story import Story
from spark_updates.readers.prose.vocabulary import Kind

_HELP = r"(?:help|fix|cure|solve|resolve|clear|restore|work|change|improve)"
_FAILED = re.compile(
    rf"(?:\bnot|n['’]?t|never|neither|nor|nothing|none)\b(?: \w{{1,12}}){{0,3}}? {_HELP}"
    r"|\bstill\b|persist|remain|\balready\b"
    r"|\bno (?:\w{1,12} )?(?:change|effect|difference|luck|help|improvement|avail|better|joy)"
    r"|(?:chang(?:es|ed)|did|does) nothing|\bthe same\b|same (?:thing|result|speed|problem|issue)|unchanged"
    r"|without (?:success|effect|luck)|(?:just|equally) (?:as )?slow",
    re.I,
)
_HELPED = re.compile(
    r"\b(?:help(?:s|ed)|fix(?:es|ed)|cure[sd]|(?:re)?solve[sd]|clear(?:s|ed)|restore[sd]|recover(?:s|ed)|did the trick"
    r"|(?:went|goes) away|(?:is|was) gone|back to (?:normal|full|usual)|(?:fast|fine|normal|good|speed|works|GPU) again"
    r"|(?:speed|performance|it|throughput) (?:is |was |came |comes )?back|(?:is|was|runs) (?:fine|fast|normal))\b",
    re.I,
)
_UNSURE = re.compile(r"\?|\b(?:if|should|would|could|might|may|maybe|will|try|please|you|usually|others?)\b", re.I)
_TURN = re.compile(r";|,? \b(?:but|only|whereas|while|however|though)\b", re.I)
_CLOCK = re.compile(r"(?<![\d.])(\d{3,4}) ?mhz", re.I)
_ABOUT_THE_CLOCK = re.compile(r"\b(?:clocks?|gpu|sm|stuck|pinned|capped|sits|stays)\b", re.I)
_OTHER_CLOCK = re.compile(r"\b(?:cpu|memory|mem|ram|ddr\d|idle|idles|idling|max|boost|was|were)\b|\||\bN/A\b", re.I)
_HEAT = re.compile(r"thermal(?:ly)? (?:slowdown (?:is |was )?active|throttl(?:es|ed|ing))", re.I)
_NOT_SO = re.compile(r"\b(?:no|not|nor|never|without|rul(?:ed?|es) out|checked|thought|suspect\w{0,3})\b|n['’]t", re.I)
_LOAD = re.compile(
    r"(\d{1,3}) ?% (?:gpu[ -])?(?:util|load|usage|busy)|(?:util\w{0,8}|load|usage)\D{1,16}(\d{1,3}) ?%", re.I
)


def told_experiments(passages: Sequence[Passage], story: Story) -> Iterator[Experiment]:
    """The outcome stands with the deed, or in the words that come next."""
    waiting: list[tuple[str, str]] = []
    for passage in passages:
        if passage.titles or passage.is_logged or _UNSURE.search(passage.text):
            waiting = []
            continue
        carried = bool(waiting)
        for words in _TURN.split(passage.text):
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


def told_readings(passages: Sequence[Passage], source: str) -> Iterator[GpuReading]:
    """Nobody quotes an idle clock without saying so."""
    for passage in passages:
        if _HEAT.search(passage.text) and not _NOT_SO.search(passage.text) and not _UNSURE.search(passage.text):
            yield GpuReading(utilisation=100.0, throttle_reasons=("sw_thermal_slowdown",), source=source)
        words = next((part for part in re.split(r"[,;(]|instead of|than", passage.text) if _CLOCK.search(part)), "")
        clock = _CLOCK.search(words)
        is_past = "stuck" in words.lower() and "was" in words.lower().split()
        is_the_gpus = _ABOUT_THE_CLOCK.search(words) and (is_past or not _OTHER_CLOCK.search(words))
        if clock and is_the_gpus and not _UNSURE.search(words.rstrip("?")):
            load = _LOAD.search(passage.text)
            utilisation = float(load[1] or load[2]) if load else 100.0
            yield GpuReading(utilisation=utilisation, sm_clock_mhz=float(clock[1]), source=source)


def _outcome(words: str) -> bool | None:
    failed, helped = _FAILED.search(words), _HELPED.search(words)
    if failed and not (helped and failed[0].lower() in ("the same", "already")):
        return False
    return True if helped else None


def _name(deed: Deed, passage: Passage, story: Story) -> str | None:
    if deed.act not in (Act.ROLLBACK, Act.SETTING_RESTORED):
        return str(deed.act)
    if not passage.has(Kind.BACK):
        return None
    if deed.act is Act.SETTING_RESTORED:
        return SETTINGS
    versions = [item.thing for item in passage.found if item.kind is Kind.VERSION and item.thing]
    meant = versions or (list(story.moves) if len(story.moves) == 1 else [])
    category = deed.category or (meant[0].category if meant else None)
    return str(category) if category else None
