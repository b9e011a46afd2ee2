"""Finds the typed mentions in one sentence, and settles which bare numbers are figures and which are versions."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import permutations

from spark_updates.model.component import Category
from spark_updates.model.record import Struct
from spark_updates.readers.benchmarks.figures import positive
from spark_updates.readers.prose import things
from spark_updates.readers.prose.things import Thing
from spark_updates.readers.prose.units import SOME_SPEED, Unit, unit_named
from spark_updates.readers.prose.vocabulary import PATTERNS, Kind
from spark_updates.readers.run_order import Stage

_LINKS = (Kind.TO, Kind.THAN, Kind.INSTEAD)
_LINK_WORDS = ("and", "or", "/", ",")
_BESIDE_A_NAME = {
    "above",
    ":",
    "=",
    "-",
    "(",
    "@",
    "is",
    "of",
    "went",
    "going",
    "changed",
    "at",
    "on",
    "between",
    "now",
    "took",
}
_AHEAD_OF_A_VERSION = {"on", "in", "with", "under", "into", "using", "since", "booting", "running", "between", "for"}
_AHEAD_OF_A_FIGURE = {
    *("get", "gets", "getting", "got", "give", "gives", "gave", "see", "seeing", "saw", "does", "did", "at", "is"),
    *("it's", "it’s", "manages", "managed", "makes", "reaches", "reached", "hit", "hits", "takes", "took", "remains"),
}
_BEHIND_A_FIGURE = {"on", "with", "without", "in", "for", "and", "or", "at", "when", "under", "using", "again", "here"}
_AHEAD_OF_A_WAIT = {"for", "every", "within", "wait", "waited", "timeout"}
_NEWER = {"newer", "later", "higher", "above"}
_REACH = 7  # mentions between a unit and its number, or a name and its version
_HIGHEST_MAJOR = 30


class Mention(Struct, eq=False):
    kind: Kind
    text: str
    start: int
    end: int
    values: tuple[float, ...] = ()  # two for a range
    spread: float | None = None
    unit: Unit | None = None
    thing: Thing | None = None
    stage: Stage | None = None  # by the word right beside it: "from", "to", "instead of"

    @property
    def word(self) -> str:
        return self.text.lower()


def find_mentions(text: str, unit: Unit | None = None) -> list[Mention]:
    """`unit` is the one in use where the text stands."""
    found = [item for match in _scanner(things.thing_pattern()).finditer(text) for item in _typed(match)]
    _name_versions(found)
    _find_figures(found, unit)
    _guess_versions(found)
    _share_a_delay(found)
    _mark_moves(found)
    return found


def neighbour(found: Sequence[Mention], place: int, step: int, *passed: Kind) -> Mention:
    """The next mention that way, fillers and the `passed` kinds aside. At the edge it is an empty mark."""
    for index in range(place + step, place + step * _REACH, step):
        if not 0 <= index < len(found):
            break
        if found[index].kind is not Kind.FILLER and found[index].kind not in passed:
            return found[index]
    return Mention(Kind.MARK, "", 0, 0)


@cache
def _scanner(names: str) -> re.Pattern[str]:
    patterns = PATTERNS | {Kind.THING: rf"(?:{names})(?![a-z])|[a-z][\w-]{{1,30}}(?===\d)"}
    return re.compile("|".join(f"(?P<{kind.name}>{pattern})" for kind, pattern in patterns.items()), re.IGNORECASE)


def _typed(match: re.Match[str]) -> Iterator[Mention]:
    mention = Mention(Kind[match.lastgroup or ""], match[0], *match.span())
    match mention.kind:
        case Kind.FIGURE:
            _read_figure(mention, match)
            if role := match["role"]:
                kind = Kind.PREFILL if role.lower().startswith("p") else Kind.DECODE
                yield Mention(kind, "", mention.start, mention.start)
        case Kind.NUMBER:
            mention.values = tuple(filter(None, [positive(match[0])]))
        case Kind.RATIO:
            mention.values = tuple(filter(None, [positive(match["times"] or 2)]))
        case Kind.UNIT if mention.word in ("throughput", "speed"):
            mention.unit = SOME_SPEED
        case Kind.UNIT:
            word = mention.word
            mention.unit = unit_named("s" if "elapsed" in word else "GB/s" if word.startswith("bus") else match[0])
            # A lone "s" or "us" is a unit only in brackets, or after "in".
            if (
                not mention.unit.work
                and "elapsed" not in word
                and not match.string.endswith(("(", "[", " in "), 0, mention.start)
            ):
                mention.kind, mention.unit = Kind.WORD, None
        case Kind.THING:
            mention.thing = things.thing_named(match[0], match.string[mention.end : mention.end + 8])
        case Kind.VERSION:
            _read_version(mention)
    yield mention


def _read_figure(mention: Mention, match: re.Match[str]) -> None:
    if match["minutes"]:
        mention.unit = unit_named("s")
        values = [positive(60 * int(match["minutes"]) + float(match["seconds"]))]
    else:
        mention.unit, mention.spread = unit_named(match["units"]), positive(match["spread"])
        scale, smaller = 1000 if match["thousands"] else 1, int(match["smaller"] or 0) / 60
        values = [value * scale + smaller for text in match.group("digits", "high") if (value := positive(text))]
    mention.values = tuple(filter(None, values))
    if len(mention.values) == 2 and not mention.values[0] < mention.values[1] < 3 * mention.values[0]:
        # No range, but "6.13 - 45 tok/s". The caller sees the first number again.
        mention.values = mention.values[1:]
    if not mention.values:
        mention.kind = Kind.AMOUNT


def _read_version(mention: Mention) -> None:
    word = mention.word.lstrip("+")
    if word.startswith("cu"):
        mention.text, mention.thing = f"{word[2:4]}.{word[4]}", things.CUDA
    elif word.startswith("rocm"):
        mention.text, mention.thing = word[4:], things.ROCM
    else:
        mention.text = mention.text.lstrip("vV")


def _name_versions(found: Sequence[Mention]) -> None:
    """Those that stand beside their thing's name, or are linked to one that does: "driver went from 580 to 595"."""
    name: Thing | None = None
    has_version = False
    for place, item in enumerate(found):
        if item.kind is Kind.BRANCH:
            is_adjective = place and found[place - 1].word in ("the", "my", "our", "a") and item.word[0] == "m"
            is_branch = not is_adjective or neighbour(found, place, 1).word == "branch"
            item.kind = Kind.VERSION if is_branch else Kind.WORD
        if item.kind is Kind.THING:
            name, has_version = item.thing, False
        elif item.kind in (Kind.VERSION, Kind.NUMBER):
            after = found[place + 1] if place + 1 < len(found) else item
            thing = item.thing or name or (after.thing if after.kind is Kind.THING else None)
            if thing and _fits(item, thing, found[place - 1].kind is Kind.RELEASE):
                item.kind, item.thing, has_version = Kind.VERSION, thing, True
            else:
                name = None
        elif has_version:
            is_link = item.kind in (*_LINKS, Kind.RELEASE, Kind.FILLER) or item.word in _LINK_WORDS
            name = name if is_link else None
        elif item.word not in _BESIDE_A_NAME and item.kind not in (
            *(Kind.RELEASE, Kind.FILLER, Kind.FROM, Kind.TO, Kind.CHANGE, Kind.BACK, Kind.PAST),
        ):
            name = None


def _fits(item: Mention, thing: Thing, is_announced: bool) -> bool:
    if not things.may_have(thing, item.text) or things.thing_by_shape(item.text) in {things.DRIVER} - {thing}:
        return thing.category is Category.DRIVER and item.kind is Kind.VERSION
    if item.kind is Kind.VERSION or is_announced or thing in (things.DRIVER, things.CUDA) or thing.category is None:
        return True
    is_firmware = thing.category is Category.FIRMWARE
    return is_firmware or ("." in item.text and float(item.text.replace(",", "")) < _HIGHEST_MAJOR)


def _find_figures(found: Sequence[Mention], usual: Unit | None) -> None:
    """Numbers that borrow a unit: "tok/s: 107", "from 58 to 31 t/s", "was 45 tok/s, now 12"."""
    numbers = [place for place, item in enumerate(found) if item.kind is Kind.NUMBER and item.values]
    for place in reversed(numbers):
        link = neighbour(found, place, 1)
        if link.kind in _LINKS or link.word in ("and", "/", "or"):
            other = neighbour(found, found.index(link), 1)
            if other.kind is Kind.FIGURE and not _follows_a_version_cue(found, place, ("between", "in")):
                found[place].kind, found[place].unit = Kind.FIGURE, other.unit
    written = next((item.unit for item in found if item.kind is Kind.FIGURE), None)
    for place in numbers:
        item = found[place]
        if item.kind is Kind.NUMBER and _stands_alone(found, place) and not _follows_a_version_cue(found, place):
            earlier = [other for other in found[:place] if other.unit]
            unit = earlier[-1].unit if earlier else written or usual
            unit = (written or usual or unit) if unit is SOME_SPEED else unit
            is_named = earlier and earlier[-1].kind is Kind.UNIT and earlier[-1] in found[max(0, place - _REACH) :]
            if unit and (is_named or _is_cued(found, place, has_unit=bool(earlier or written))):
                item.kind, item.unit = Kind.FIGURE, unit
    for place, item in enumerate(found):
        if item.kind is Kind.FIGURE and item.unit and not item.unit.is_speed:
            ahead, behind = neighbour(found, place, -1), neighbour(found, place, 1)
            if ahead.word in (*_AHEAD_OF_A_WAIT, "after") or behind.word in ("ago", "later"):
                item.kind = Kind.AMOUNT
        elif (
            item.kind is Kind.CLOCK
            and _is_cued(found, place, has_unit=False)
            and neighbour(found, place, -1).word != "at"
        ):
            seconds = sum(int(part) * 60**power for power, part in enumerate(item.text.split(":")[::-1]))
            item.kind, item.unit, item.values = (
                Kind.FIGURE if seconds else Kind.CLOCK,
                unit_named("s"),
                (float(seconds),),
            )


def _share_a_delay(found: Sequence[Mention]) -> None:
    """In "2 minutes before and 4 minutes per epoch now", both are per epoch."""
    figures = [item for item in found if item.kind is Kind.FIGURE]
    for plain, other in permutations(figures) if len(figures) == 2 else ():
        is_delay = other.unit and other.unit.work and not other.unit.is_rate
        is_apart = any(item.kind in (Kind.VERSION, Kind.EARLIER, Kind.LATER, Kind.TO) for item in found)
        if is_delay and is_apart and plain.unit and other.unit and other.unit.name.startswith(f"{plain.unit.name}/"):
            plain.unit = other.unit


def _stands_alone(found: Sequence[Mention], place: int) -> bool:
    """It counts nothing: "now 12." but not "now 12 people" or "0.7: ..."."""
    behind = found[place + 1] if place + 1 < len(found) else None
    if behind is None:
        return True
    is_noun = behind.kind in (Kind.WORD, Kind.MODEL, Kind.THING, Kind.RELEASE) and behind.word not in _BEHIND_A_FIGURE
    is_compound = behind.text == "-" and behind.start == found[place].end  # "4-core"
    return not (is_noun or is_compound) and behind.text != ":"


def _follows_a_version_cue(found: Sequence[Mention], place: int, besides: Sequence[str] = ()) -> bool:
    ahead = neighbour(found, place, -1)
    is_move = ahead.kind in (Kind.FROM, Kind.TO) and neighbour(found, found.index(ahead), -1).kind in (
        *(Kind.CHANGE, Kind.BACK),
    )
    is_cue = ahead.kind is Kind.RELEASE or (ahead.word in _AHEAD_OF_A_VERSION and ahead.word not in besides)
    return is_cue or (is_move and "." in found[place].text)


def _is_cued(found: Sequence[Mention], place: int, has_unit: bool) -> bool:
    ahead = neighbour(found, place, -1)
    sides = (Kind.VERSION, Kind.EARLIER, Kind.LATER)
    if ahead.word in (":", "=", "|"):
        label = neighbour(found, found.index(ahead), -1)
        return label.kind in (*sides, Kind.CHANGE) or (label.kind is Kind.NUMBER and "." in label.text)
    if not has_unit and not any(item.kind in (*sides, Kind.BACK) for item in found):
        return False
    if ahead.kind in _LINKS:
        linked = neighbour(found, found.index(ahead), -1)
        return linked.kind in (Kind.FIGURE, Kind.SLOWER) or linked.word in ("back", "up") or ahead.kind is Kind.INSTEAD
    return ahead.word in _AHEAD_OF_A_FIGURE or ahead.kind in (*sides, Kind.PAST, Kind.FROM)


def _guess_versions(found: Sequence[Mention]) -> None:
    """Numbers such as 5.3 with no name beside them. The whole text says later whose they are."""
    for place, item in enumerate(found):
        if item.kind is not Kind.NUMBER or not item.values:
            continue
        ahead = neighbour(found, place, -1)
        is_linked = (ahead.kind in _LINKS or ahead.word in _LINK_WORDS) and ahead.text
        linked = neighbour(found, found.index(ahead), -1) if is_linked else ahead
        is_cued = (
            _follows_a_version_cue(found, place)
            or ahead.kind in (Kind.FROM, Kind.TO, Kind.THAN, Kind.EARLIER, Kind.LATER)
            or (ahead.kind in (Kind.MARK, Kind.CONTRAST) and ahead.text not in (":", "="))
            or linked.kind is Kind.VERSION
            or (things.thing_by_shape(item.text) and any(other.kind is Kind.FIGURE for other in found))
        )
        is_decimal = re.fullmatch(r"\d{1,3}\.\d{1,3}", item.text) is not None
        is_branch = 400 <= item.values[0] < 700 and any(other.thing is things.DRIVER for other in found)
        named = neighbour(found, found.index(ahead), -1) if ahead.text == ":" else ahead
        is_build = named.word in ("build", "version") and item.values[0] > 1000
        if is_build or (is_cued and (is_branch or (is_decimal and not _HIGHEST_MAJOR < item.values[0] < 300))):
            item.kind = Kind.VERSION
    for build, bracket, commit in zip(found, found[1:], found[2:], strict=False):
        if build.kind is commit.kind is Kind.VERSION and bracket.text == "(" and things.rank(commit.text) is None:
            commit.kind = Kind.SKIPPED  # "b1843 (3fa2c1d)" is one version


def _mark_moves(found: Sequence[Mention]) -> None:
    last: dict[Kind, Mention] = {}
    for place, item in enumerate(found):
        if item.kind not in (Kind.FIGURE, Kind.VERSION):
            continue
        passed = (Kind.THING, Kind.RELEASE) if item.kind is Kind.VERSION else ()
        ahead, previous = neighbour(found, place, -1, *passed), last.get(item.kind)
        if previous and item.kind is Kind.VERSION and item.start == previous.end:  # 2.1.0+cu121
            item.stage = previous.stage
            continue
        last[item.kind] = item
        is_surpassed = ahead.word in ("than", "above") and any(other.word in _NEWER for other in found[:place][-4:])
        if ahead.kind in (Kind.FROM, Kind.INSTEAD) or (is_surpassed and item.kind is Kind.VERSION):
            item.stage = Stage.BEFORE
        elif item.kind is Kind.VERSION and ahead.word in ("before", "until", "pre", "<"):
            item.stage = Stage.AFTER  # what came before it was the good one
        elif ahead.kind is Kind.TO:
            item.stage = Stage.AFTER
            if previous and (ahead.word != "to" or neighbour(found, found.index(ahead), -1) is previous):
                previous.stage = previous.stage or Stage.BEFORE
