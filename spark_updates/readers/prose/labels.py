"""What the words beside a figure say of it."""

import re
from collections.abc import Hashable, Mapping, Sequence
from itertools import takewhile

from spark_updates.knowledge.engines import engine_named
from spark_updates.model.experiment import CURES, Act, Deed
from spark_updates.model.record import Struct, field, replace
from spark_updates.model.runs import Phase
from spark_updates.readers.dates import Stamp
from spark_updates.readers.notes import read_note
from spark_updates.readers.prose.mentions import Mention, neighbour
from spark_updates.readers.prose.things import Thing
from spark_updates.readers.prose.vocabulary import QUANT, Kind
from spark_updates.readers.run_order import Stage

_ORDER = {Kind.EARLIER: Stage.BEFORE, Kind.LATER: Stage.AFTER}
_HINTS = {Kind.GOOD: Stage.BEFORE, Kind.BAD: Stage.AFTER, Kind.CHANGE: Stage.AFTER, Kind.SLOWER: Stage.AFTER}
_SETTING = re.compile(
    r"\bwith(?:out)? (?!(?:the|a|an|my|this|that|same|latest|new|old)\b)[a-z][\w=-]{0,30}(?: [a-z][\w=-]{0,30})?"
    r"|\b(?:(?:turn|switch)(?:ing|ed) (?:on|off)|(?:en|dis)abl(?:ing|ed)) [a-z][\w-]{0,30}"
    r"|\b[a-z][\w-]{0,30} (?:(?:en|dis)abled|off\b|on(?=[,:;.)]| (?:i|it|gives|lifts)\b))|\b[a-z_]{2,30}=\w{1,20}",
    re.IGNORECASE,
)
_VARIANT = re.compile(rf"{QUANT}|vulkan|sycl|metal|opencl|cpu|eager", re.IGNORECASE)
_NO_NAME = re.compile(
    r"\b(?:speed|throughput|rate|results?|total|time|on|at|of|in|it|i|is|get|for|and)\b(?![-=])|[^\w=&/ .+-]", re.I
)
_BEHIND_A_DIFFERENCE = ("slower", "faster", "less", "more", "absolute", "difference")
_NAMING = (Kind.WORD, Kind.NUMBER, Kind.FLAG, Kind.MARK, Kind.AMOUNT, Kind.SKIPPED, Kind.THING)
_NO_PART_OF_A_NAME = re.compile(r"(?:run|try|trial|attempt|round|day|test) ?#?\d+|\d+ tokens|[\d:. Tt-]{5,}", re.I)


class Labels(Struct, frozen=True):
    versions: Mapping[Thing, str] = field(default_factory=dict)
    stage: Stage | None = None
    hint: Stage | None = None  # from "was" or "slow", which say less than "before" and "now"
    cures: tuple[Deed, ...] = ()
    date: Stamp | None = None
    engine: str | None = None
    model: str | None = None
    phase: Phase | None = None
    test: str | None = None  # "tg128"
    streams: int | None = None
    setting: str | None = None  # "without MTP"
    name: str | None = None  # the other words of a short label
    hedged: bool | None = None  # promised, quoted or calculated

    @property
    def has_side(self) -> bool:
        return bool(self.versions) or self.stage is not None

    @property
    def kinds(self) -> set[Hashable]:
        return {name for name in _PLAIN if getattr(self, name) not in (None, ())} | set(self.versions)

    def over(self, other: "Labels") -> "Labels":
        """These, and the other's where they say nothing."""
        missing = {name: getattr(other, name) for name in _PLAIN if getattr(self, name) in (None, ())}
        return replace(self, **missing, versions={**other.versions, **self.versions})

    def without_side(self) -> "Labels":
        return replace(self, versions={}, stage=None, hint=None, cures=())


_PLAIN = tuple(name for name in Labels.__struct_fields__ if name != "versions")


def labels_in(text: str, part: Sequence[Mention], figure: Mention | None, *, is_short: bool) -> Labels:
    """`part` is the stretch of the sentence `text` that belongs to the figure. Versions are bound by the caller."""
    if not part:
        return Labels()
    words = text[part[0].start : part[-1].end]
    ordered = nearest_first(part, figure)
    stage = next((_ORDER[item.kind] for item in ordered if item.kind in _ORDER), None)
    hint = next((_HINTS.get(item.kind, Stage.BEFORE) for item in ordered if item.kind in (*_HINTS, Kind.PAST)), None)
    cures = tuple(deed for deed in read_note(words) if deed.act in CURES and not _only_describes(deed))
    if any(deed.act is Act.UPGRADE for deed in read_note(words)) and not any(item.kind is Kind.BACK for item in part):
        cures = ()  # "after updating and rebooting"
    phase = next((item for item in ordered if _is_phase(part, item, figure)), None)
    streams = next((re.sub(r"\D", "", item.text) for item in ordered if item.kind is Kind.STREAMS), None)
    engines = (engine_named(item.text) for item in ordered if item.kind is Kind.THING)
    return Labels(
        stage=Stage.AFTER_A_CURE if cures else figure.stage if figure and figure.stage is not None else stage,
        hint=hint,
        cures=cures,
        engine=next((engine.name for engine in engines if engine), None),
        model=next((item.text for item in ordered if item.kind is Kind.MODEL), None),
        phase=Phase(phase.kind) if phase else None,
        test=phase.word if phase and phase.text[-1:].isdigit() else None,
        streams=int(streams) if streams else None,
        setting=_setting(text, part),
        name=_name(text, part, figure) if is_short else _variant(part),
        hedged=_is_hedged(part, figure) or None,
    )


def nearest_first(part: Sequence[Mention], centre: Mention | None) -> list[Mention]:
    """Of "after installing the old one", the first word decides, so a time's preposition comes ahead of all."""
    at = part.index(centre) if centre in part else 0
    places = sorted(range(len(part)), key=lambda place: (abs(place - at), place))
    leading = [item for item in part[:1] if item.word in ("before", "after")] if centre is None else []
    return leading + [part[place] for place in places]


def _only_describes(deed: Deed) -> bool:
    """A note's "old driver" is a rollback, but a report's is how it was before."""
    return deed.act in (Act.ROLLBACK, Act.SETTING_RESTORED) and not re.search(
        r"back|revert|downgrad|und[oi]|restor|return", deed.words, re.I
    )


def _is_phase(part: Sequence[Mention], item: Mention, figure: Mention | None) -> bool:
    if item.kind not in (Kind.PREFILL, Kind.DECODE):
        return False
    # Behind the figure, "(prompt: 17)" is a remark.
    rest = part[part.index(item) + 1 :][:2]
    return figure is None or item.start <= figure.start or not any(other.values for other in rest)


def _is_hedged(part: Sequence[Mention], figure: Mention | None) -> bool:
    if figure is None:
        return any(item.kind is Kind.HEDGE for item in part)
    at = part.index(figure)
    ahead, behind = neighbour(part, at, -1), neighbour(part, at, 1)
    is_difference = ahead.word in ("by", "lost", "loses", "+") or behind.word in _BEHIND_A_DIFFERENCE
    is_worked_out = ahead.text == "=" and any(item.text in ("/", "÷", "*", "×") for item in part[:at])
    is_worked_out = is_worked_out and not any(item.word.endswith("tokens") for item in part[:at])
    # A hedge holds for its own clause: in "as you said, I get 45" the figure is the writer's.
    start = max((place for place in range(at) if _opens_own_words(part[place])), default=0)
    end = next((place for place in range(at + 1, len(part)) if part[place].kind in _CLOSES_A_HEDGE), len(part))
    hedges = {
        item.word
        for item in part[start:end]
        if item.kind is Kind.HEDGE and (item.word != "if" or item.start < figure.start)
    }
    is_said = bool(hedges - ({"up to", "could", "would"} if part[start].word in ("i", "we") else set()))
    return is_difference or is_worked_out or is_said


_CLOSES_A_HEDGE = (Kind.MARK, Kind.CONTRAST, Kind.THAN)


def _opens_own_words(item: Mention) -> bool:
    return item.kind is Kind.CONTRAST or item.word in ("i", "we", "i'm", "i’m", "mine", "actual", "measured", ";")


def _setting(text: str, part: Sequence[Mention]) -> str | None:
    plain = {item.start for item in part if item.kind is Kind.WORD}
    for match in _SETTING.finditer(text, part[0].start, part[-1].end):
        subject = match.start() + (match[0].index(" ") + 1 if match[0].lower().startswith("with") else 0)
        if subject in plain:
            return match[0]
    return next((item.text for item in part if item.kind is Kind.FLAG), None)


def _variant(part: Sequence[Mention]) -> str | None:
    return next((item.text for item in part if item.kind is Kind.WORD and _VARIANT.fullmatch(item.text)), None)


def _name(text: str, part: Sequence[Mention], figure: Mention | None) -> str | None:
    ahead = [item for item in part if figure is None or item.start < figure.start]
    pieces, end = [], 0
    # What follows "after" says when, and not what was measured.
    for item in takewhile(lambda item: item.word not in ("before", "after", "since"), ahead or part):
        is_versioned = item.kind is Kind.THING and any(other.kind is Kind.VERSION for other in part)
        is_engine = item.kind is Kind.THING and engine_named(item.text)
        if item.kind in _NAMING and not (is_versioned or is_engine or _NO_PART_OF_A_NAME.fullmatch(item.text)):
            pieces.append(item.text if item.start == end else f" {item.text}")
            end = item.end
    name = " ".join(_NO_NAME.sub(" ", "".join(pieces)).split()).strip(" .=/+-")
    return name if name.lower() not in ("", "with", "using", "under") else None
