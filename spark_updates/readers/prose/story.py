"""What a report says moved, and what it later takes back."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from spark_updates.model.component import Category
from spark_updates.model.experiment import Act, Deed
from spark_updates.model.record import Struct, field
from spark_updates.readers.notes import read_note
from spark_updates.readers.prose import things
from spark_updates.readers.prose.binding import clauses, versions_by_thing
from spark_updates.readers.prose.labels import nearest_first
from spark_updates.readers.prose.mentions import Mention, neighbour
from spark_updates.readers.prose.passage import Passage
from spark_updates.readers.prose.things import Thing
from spark_updates.readers.prose.vocabulary import Kind
from spark_updates.readers.run_order import Stage

_SIDES = {
    **dict.fromkeys((Kind.EARLIER, Kind.GOOD, Kind.FASTER), Stage.BEFORE),
    **dict.fromkeys((Kind.LATER, Kind.BAD, Kind.SLOWER, Kind.CHANGE), Stage.AFTER),
}
_MOST_MOVES = 12
_NEWEST = ("new", "newer", "newest", "latest", "recent")
_UNDONE = re.compile(
    r"\b(?:not|no|never|nothing|without|\w{2,5}n['’]t|will|should|would|could|try|please|maybe|if|before|same)\b", re.I
)
_NEVER_FAST = re.compile(
    r"(?:since|from) (?:i |we )?(?:the )?(?:very )?(?:first|day one|start|beginning|bought|got it)"
    r"|always been (?:\w{1,12} )?s?low"
    r"|never (?:been|was|ran) (?:any )?fast",
    re.I,
)
_IN_VAIN = re.compile(
    r"\b(?:up(?:dat|grad)|reinstall)\w{1,3}\b.{0,80}?"
    r"(?:(?:n['’]t|not) (?:help|fix|solve)|no (?:difference|change|effect|luck))",
    re.I,
)
_CURED_BY_IT = re.compile(
    r"\bafter up(?:dat|grad)ing\b.{0,80}?\b(?:works (?:correctly|again|normally)|is (?:fixed|solved|gone|fast again))"
    r"|\bup(?:dat|grad)\w{1,3}\b.{0,80}?(?<!not )(?<!n't )\b(?:fixed|fixes|solved|resolved) (?:it|th)",
    re.I,
)
_HALVED = re.compile(r"halve|half(?![ -](?:an?|precision|way)\b)", re.I)  # not "half a year"
_FAILS = re.compile(r"(?:n['’]t|not|no longer) (?:work|start|load|build|compile)|crash|segfault", re.I)
_IS_WELL = re.compile(r"\b(?:no|without(?: any)?) (?:problem|issue|trouble)s?\b", re.I)
_CLEARS = re.compile(
    r"innocent|not (?:to blame|the (?:cause|culprit|problem|issue)|at fault|related)|unrelated|ruled out|red herring"
    r"|nothing to do with|(?:was|is)(?:n['’]t| not) the (?!same)|(?:not|n['’]t) (?:caused by|due to)",
    re.I,
)
_OWN_FAULT = re.compile(
    r"\bmy (?:own )?(?:mistake|bad|fault|error)|user error"
    # An upgrade by accident is an upgrade all the same.
    r"|\b(?:i|we) (?:had |have )?(?:forgot|accidentally|mistakenly)"
    r"(?! (?:to |that |i ){0,3}(?:up[dg]|re(?:boot|start)|install))"
    r"|misconfigur|(?:was|problem|issue|fault) on my (?:side|end)\b|self-inflicted|false alarm",
    re.I,
)
_RESET = re.compile(r"boot|start|plug|power|cord", re.I)
_SOLVED = re.compile(r"(?:edit|update)?\W{0,4}(?:solved|solution|resolved|fixed)\b", re.I)
_FOUND_OUT = re.compile(r"turn(?:s|ed) out|culprit|root cause|the (?:real )?cause (?:is|was)|caused by|found it", re.I)
_OF_A_SETTING = re.compile(
    r"\b(?:settings?|flags?|options?|config\w{0,7}|env\w{0,8} var\w{0,6}|parameter|power limit)\b", re.I
)


class Move(Struct, frozen=True):
    old: str | None
    new: str | None
    words: str


class Story(Struct):
    moves: dict[Thing, Move] = field(default_factory=dict)
    cleared: set[Thing] = field(default_factory=set)
    reset: Deed | None = None  # the last restart, reboot or unplugging
    setting_changed: str | None = None  # the words that tell of it
    own_fault: str | None = None  # the words that put it down to a setting after all
    complaint: Passage | None = None  # the first that says it is slow, or the first to say by how much


def read_story(passages: Sequence[Passage]) -> Story:
    story = Story()
    sentences = [passage for passage in passages if not (passage.titles or passage.is_logged)]
    complaints = [passage for passage in sentences if passage.has(Kind.SLOWER, Kind.BAD, Kind.BACK)]
    if not any(_NEVER_FAST.search(passage.text) for passage in sentences):
        story.complaint = next((item for item in complaints if share_lost(item)), next(iter(complaints), None))
    causes = list(filter(_may_tell_the_cause, sentences))
    moves = _completed(dict(_moves(causes)), causes, story.complaint is not None)
    story.moves = dict(islice(moves.items(), _MOST_MOVES))
    story.setting_changed = next(filter(None, map(_setting_changed, sentences)), None)
    resets = (deed for passage in sentences if _RESET.search(passage.text) for deed in read_note(passage.text))
    story.reset = next((deed for deed in list(resets)[::-1] if deed.act in (Act.RESTART, Act.REBOOT, Act.UNPLUG)), None)
    for passage in sentences:
        _take_back(passage, story)
    story.moves = {thing: move for thing, move in story.moves.items() if thing not in story.cleared}
    return story


def share_lost(passage: Passage) -> float | None:
    """Of the speed: "30% slower", "twice as long"."""
    for place, item in enumerate(passage.found):
        near = [other for other in passage.found[max(0, place - 3) : place + 4] if other.kind is Kind.SLOWER]
        if item.kind is Kind.RATIO and item.values and (near or _HALVED.match(passage.text, item.start)):
            is_percent, size = item.word.endswith(("%", "percent")), item.values[0]
            if is_percent and size < 100 and near[0].word != "longer":
                return size / 100
            if (times := 1 + size / 100 if is_percent else size) > 1:
                return 1 - 1 / times
    return None


def _may_tell_the_cause(passage: Passage) -> bool:
    """An upgrade that was tried as a cure came after the trouble, and a version that fails is another trouble."""
    if passage.has(Kind.SLOWER, Kind.BACK):
        return True
    is_failure = _FAILS.search(passage.text) and not passage.has(Kind.BAD, Kind.FIGURE)
    return not (is_failure or _IN_VAIN.search(passage.text) or _CURED_BY_IT.search(passage.text))


def _moves(sentences: Sequence[Passage]) -> Iterator[tuple[Thing, Move]]:
    """Both versions of a thing make a move. One version, or none, makes one only with a word of change."""
    sides: dict[Thing, dict[Stage, tuple[str, str]]] = {}
    pairs: dict[Thing, Move] = {}
    changed: dict[Thing, str] = {}
    topic = next(
        (item.thing for passage in sentences for item in passage.found if _is_engine(item)), things.SOME_ENGINE
    )
    for passage in sentences:
        for thing, versions in versions_by_thing(passage.found).items():
            staged = {item: _side(item, passage.found) for item in versions}
            for item, stage in staged.items():
                if stage is not None:
                    sides.setdefault(thing, {}).setdefault(stage, (item.text, passage.text))
            texts = _in_full(item.text for item in versions)
            is_told = passage.has(Kind.SLOWER, Kind.CHANGE, Kind.BACK) or any(item.stage for item in versions)
            if len(texts) > 1 and is_told and all(map(things.rank, texts)):
                old, new = sorted(texts[:2], key=lambda text: things.rank(text) or ())
                if not passage.has(Kind.FASTER) or all(
                    staged[item] is not Stage.AFTER for item in versions if item.text == old
                ):
                    pairs.setdefault(thing, Move(old, new, passage.text))
        for thing in _said_to_have_changed(passage, topic or things.SOME_ENGINE):
            changed.setdefault(thing, passage.text)
    whole = {thing: move for thing, both in sides.items() if (move := _whole_move(both))} | pairs
    yield from whole.items()
    has_engine = any(thing.category is Category.ENGINE for thing in whole)
    left = {item.text for passage in sentences for item in passage.found if item.stage is Stage.BEFORE}
    for thing, words in changed.items():
        if thing not in whole and not (has_engine and thing.category is Category.ENGINE):
            good, bad = (sides.get(thing, {}).get(stage, (None,))[0] for stage in (Stage.BEFORE, Stage.AFTER))
            if good == bad:  # "slower after 1.2" and "any version newer than 1.2" both leave it behind
                yield thing, Move(good, None, words) if good in left else Move(None, bad, words)
            elif not (good and bad):
                yield thing, Move(good, bad, words)


def _completed(moves: dict[Thing, Move], sentences: Sequence[Passage], has_complaint: bool) -> dict[Thing, Move]:
    """A version may be named far from the change, as under a form's "Version"."""
    named: dict[Thing, dict[str, Stage | None]] = {}
    for passage in sentences:
        for thing, versions in versions_by_thing(passage.found).items():
            for item in versions:
                sides = named.setdefault(thing, {})
                if things.rank(item.text) and sides.get(item.text) is None:
                    is_well = _IS_WELL.search(passage.text) and not passage.has(Kind.SLOWER, Kind.BAD)
                    side = _side(item, passage.found)
                    sides[item.text] = Stage.BEFORE if side is None and is_well else side
    completed = dict(moves)
    for thing, sides in named.items():
        ordered, move = sorted(_in_full(sides), key=lambda version: things.rank(version) or ()), moves.get(thing)
        is_pair = len(ordered) == 2 and sides[ordered[0]] is not Stage.AFTER and sides[ordered[1]] is not Stage.BEFORE
        if move and move.old and move.new:
            continue
        if is_pair and (move or (has_complaint and not moves and set(sides.values()) != {None})):
            completed[thing] = Move(ordered[0], ordered[1], move.words if move else " to ".join(ordered))
        elif move and len(ordered) == 1 and not (move.old or move.new):
            completed[thing] = Move(None, ordered[0], move.words)
    return completed


def _in_full(versions: Iterable[str]) -> list[str]:
    """The 550 of nvidia-driver-550 is no other version than 550.107.02."""
    named = dict.fromkeys(versions)
    branches = {version.partition(".")[0] for version in named if "." in version}
    return [version for version in named if version not in branches]


def _setting_changed(passage: Passage) -> str | None:
    if not any(item.word in ("after", "since", "when") for item in passage.found) or passage.has(Kind.VERSION):
        return None
    deeds = (deed for deed in read_note(passage.text) if deed.act is Act.SETTING_CHANGED)
    return next((deed.words for deed in deeds if deed.words.lower().startswith(("after", "since", "when"))), None)


def _whole_move(sides: dict[Stage, tuple[str, str]]) -> Move | None:
    """None if the newer version is the better one."""
    if Stage.BEFORE not in sides or Stage.AFTER not in sides:
        return None
    (old, _), (new, words) = sides[Stage.BEFORE], sides[Stage.AFTER]
    first, second = things.rank(old), things.rank(new)
    return None if old == new or (first and second and first > second) else Move(old, new, words)


def _side(version: Mention, found: Sequence[Mention]) -> Stage | None:
    """BEFORE for the good one, and AFTER for the bad one."""
    clause = next(clause for clause in clauses(found) if version in clause)
    ahead = {item.kind for item in clause if item.start < version.start}
    if Kind.BACK in ahead:
        return Stage.AFTER if version.stage is Stage.BEFORE else Stage.BEFORE
    if version.stage is not None:
        return version.stage
    if Kind.THAN in ahead:
        return Stage.AFTER if Kind.FASTER in ahead else Stage.BEFORE
    ordered = nearest_first(clause, version)
    side = next((_SIDES[item.kind] for item in ordered if item.kind in _SIDES), None)
    return Stage.BEFORE if side is None and any(item.kind is Kind.PAST for item in clause) else side


def _is_engine(item: Mention) -> bool:
    return item.kind is Kind.THING and item.thing is not None and item.thing.category is Category.ENGINE


def _said_to_have_changed(passage: Passage, topic: Thing) -> Iterator[Thing]:
    """As in "since the driver update", "the latest llama.cpp", "slower since 0.7" and "this commit slowed it"."""
    for thing, versions in versions_by_thing(passage.found).items() if passage.has(Kind.SLOWER) else ():
        if any(item.stage is Stage.BEFORE for item in versions):  # "slower with drivers above 576.33"
            yield thing
    for clause in clauses(passage.found):
        for place, cue in enumerate(clause):
            if not _tells_of_a_change(clause, place, passage):
                continue
            passed = (Kind.TO, Kind.FROM, Kind.LATER, Kind.EARLIER)
            behind = neighbour(clause, place, 1, *passed)
            if behind.word in ("with", "in", "of", "by", "on"):
                behind = neighbour(clause, clause.index(behind), 1, *passed)
            named = behind.thing if cue.word != "slowed" else None
            if named is None and cue.kind is not Kind.LATER:
                named = neighbour(clause, place, -1, Kind.PAST, Kind.RELEASE).thing
            if named is None and behind.kind is Kind.RELEASE:
                named = neighbour(clause, clause.index(behind), 1, Kind.WORD).thing or topic
            if named and named.category:
                yield named


def _tells_of_a_change(clause: Sequence[Mention], place: int, passage: Passage) -> bool:
    cue = clause[place]
    if cue.word in _NEWEST:  # nearly every report is of "the latest version", and that alone is no change
        is_cue = passage.is_short or passage.has(Kind.SLOWER, Kind.CHANGE, Kind.FIGURE, Kind.BAD)
    elif cue.word in ("update", "upgrade"):  # else it is advice
        is_cue = place > 0 and clause[place - 1].kind not in (Kind.MARK, Kind.TO)
    elif cue.word.startswith(("switch", "mov", "migrat", "swap")):  # else it is to a rival
        is_cue = any(item.kind in (Kind.VERSION, Kind.RELEASE) for item in clause)
    elif cue.word in ("after", ">=", "≥"):
        is_cue = neighbour(clause, place, 1).kind is Kind.VERSION
    else:
        is_verb = cue.kind in (Kind.CHANGE, Kind.BACK) and not cue.word.startswith("install")
        is_cue = is_verb or cue.word.startswith(("since", "starting", "slowed", "regress"))
    is_advice = "you" in passage.text.lower() and not passage.has(Kind.SLOWER, Kind.FIGURE)
    return is_cue and not is_advice and not _UNDONE.search(passage.text, clause[0].start, cue.start)


def _take_back(passage: Passage, story: Story) -> None:
    if passage.text.endswith("?"):
        return
    for clause in filter(None, clauses(passage.found)):
        words = passage.text[clause[0].start : clause[-1].end]
        named = {item.thing for item in clause if item.kind is Kind.THING and item.thing and item.thing.category}
        if _CLEARS.search(words):
            story.cleared |= named
        elif _FOUND_OUT.search(words) and not _UNDONE.search(words) and not named.isdisjoint(story.moves):
            story.cleared = story.cleared - named | story.moves.keys() - named
            story.own_fault = None
    is_of_a_setting = passage.has(Kind.FLAG) or _OF_A_SETTING.search(passage.text)
    is_found = bool(is_of_a_setting and _FOUND_OUT.search(_CLEARS.sub("not", passage.text)))
    is_aside = re.search(r"\b(?:if|maybe|perhaps|probably|forgot to (?:mention|say|add that))\b", passage.text, re.I)
    # Beside two versions, a setting that mends it is only a way round.
    is_mended = _SOLVED.match(passage.text) and is_of_a_setting
    is_found = is_found or bool(is_mended and not any(move.old and move.new for move in story.moves.values()))
    if (is_found or _OWN_FAULT.search(passage.text)) and not is_aside:
        story.own_fault = passage.text
