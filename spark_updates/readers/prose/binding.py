"""Gives each figure of a sentence its own words, and each version its side."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from spark_updates.model.record import Struct, replace
from spark_updates.readers.prose.labels import Labels, labels_in, nearest_first
from spark_updates.readers.prose.mentions import Mention, neighbour
from spark_updates.readers.prose.things import Thing
from spark_updates.readers.prose.vocabulary import Kind
from spark_updates.readers.run_order import Stage

_PARTING = {";": 6, Kind.CONTRAST: 5, Kind.THAN: 5, Kind.INSTEAD: 5, "|": 4, ",": 3, "and": 2, Kind.TO: 1, "/": 1}
_OPPOSITE = {Stage.BEFORE: Stage.AFTER, Stage.AFTER: Stage.BEFORE}


class Bound(Struct, frozen=True):
    figure: Mention
    labels: Labels
    words: str


def bind(text: str, found: Sequence[Mention], *, is_short: bool) -> list[Bound]:
    figures = _telling([item for item in found if item.kind is Kind.FIGURE])
    if not figures:
        return []
    parts = _parts(found, figures)
    labels = [labels_in(text, part, figure, is_short=is_short) for part, figure in zip(parts, figures, strict=True)]
    labels = _with_both_sides(_with_cure_last(labels, figures), figures)
    for thing, versions in versions_by_thing(found).items():
        for place, version in _share_out(versions, figures, parts, labels).items():
            labels[place] = replace(labels[place], versions={**labels[place].versions, thing: version.text})
    for place in range(1, len(labels)):
        is_other_work = _work(figures[place]) != _work(figures[place - 1])
        labels[place] = _carried_on(labels[place], labels[place - 1], is_other_work)
    if figures[0].stage is not None:  # "from 58 to 31 t/s in decode"
        labels[0] = labels[0].over(
            Labels(phase=labels[-1].phase, model=labels[-1].model) if len(labels) == 2 else Labels()
        )
    return [
        Bound(figure, label, text[part[0].start : part[-1].end])
        for figure, label, part in zip(figures, labels, parts, strict=True)
    ]


def heading_labels(text: str, found: Sequence[Mention], *, is_short: bool) -> Labels:
    """What words with no figure say of those that follow. Words about two sides say nothing of either."""
    labels = labels_in(text, found, None, is_short=is_short)
    named = versions_by_thing(found)
    single = {thing: items[0].text for thing, items in named.items() if len({item.text for item in items}) == 1}
    if len({item.text for item in found if item.kind is Kind.MODEL}) > 1:
        labels = replace(labels, model=None)
    if {Kind.PREFILL, Kind.DECODE} <= {item.kind for item in found}:
        lengths = [item.text for item in found if item.kind in (Kind.PREFILL, Kind.DECODE) and item.text[-1:].isdigit()]
        name = " ".join(filter(None, (*lengths, labels.name))) if is_short else labels.name  # "pp128 tg32"
        labels = replace(labels, phase=None, test=None, name=name or None)
    words = {item.word for item in found}
    if len(single) < len(named) or {"before", "after"} <= words or {"old", "new"} <= words:
        return labels.without_side()
    return replace(labels, versions=single)


def versions_by_thing(found: Sequence[Mention]) -> dict[Thing, list[Mention]]:
    named: dict[Thing, list[Mention]] = {}
    for item in found:
        if item.kind is Kind.VERSION and item.thing and item.thing.category:
            named.setdefault(item.thing, []).append(item)
    return named


def clauses(found: Sequence[Mention]) -> Iterator[list[Mention]]:
    clause: list[Mention] = []
    for item in found:
        if item.kind is Kind.CONTRAST or item.word in (",", ";", "and"):
            yield clause
            clause = []
        clause.append(item)
    yield clause


def _telling(figures: Sequence[Mention]) -> list[Mention]:
    """Beside "59.3 tok/s", the "8.62s" and the "17 ms per token" say the same again."""

    def standing(figure: Mention) -> tuple[bool, bool]:
        return (figure.unit.is_speed, figure.unit.is_rate) if figure.unit else (False, False)

    best = max(map(standing, figures), default=None)
    kept = [item for item in figures if standing(item) == best or item.stage is not None]
    if len(kept) == 1 and kept[0].unit:  # but "2.1 it/s" may have become "1.4 s/it"
        return [
            item for item in figures if item is kept[0] or (item.unit and item.unit.work == kept[0].unit.work != "tok")
        ]
    return kept


def _parts(found: Sequence[Mention], figures: Sequence[Mention]) -> list[Sequence[Mention]]:
    """Between two figures, the sentence is cut where it parts most strongly."""
    places = [found.index(figure) for figure in figures]
    words_follow = not any(item.kind is not Kind.FILLER for item in found[: places[0]])
    cuts = [0]
    for left, right in pairwise(places):
        depth = 0
        strengths: dict[int, int] = {}
        for place in range(left + 1, right):
            item = found[place]
            depth += (item.text == "(") - (item.text == ")")
            strength = _PARTING.get(item.word if item.kind in (Kind.MARK, Kind.WORD) else item.kind, 0)
            if strength and not (item.kind is Kind.TO and neighbour(found, place, 1) is not found[right] and strengths):
                strengths[place] = strength - 10 * (depth > 0)
        opened = [place for place in range(left + 1, right) if found[place].text == "("]
        closed = [place + 1 for place in range(left + 1, right) if found[place].text == ")"]
        if depth > 0 and opened:  # "13 t/s (was 36)"
            strengths[opened[-1]] = 7
        plain = right if words_follow else closed[0] if closed and opened[:1] == [left + 1] else left + 1
        best = max(strengths, key=strengths.__getitem__, default=plain)
        cuts.append(best if strengths.get(best, 0) > 0 else plain)
    return [found[start:end] for start, end in pairwise([*cuts, len(found)])]


def _with_cure_last(labels: list[Labels], figures: Sequence[Mention]) -> list[Labels]:
    """In "a reboot took it from 12 to 45", the cure comes between the two."""
    if len(figures) != 2 or (figures[0].stage, figures[1].stage) != (Stage.BEFORE, Stage.AFTER):
        return labels
    cures = labels[0].cures or labels[1].cures
    speeds = [figure.unit.speed(figure.values[0]) for figure in figures if figure.unit]
    if not cures:
        return labels
    if speeds[1] < speeds[0]:
        return [replace(label, stage=figure.stage, cures=()) for label, figure in zip(labels, figures, strict=True)]
    return [replace(labels[0], stage=Stage.AFTER, cures=()), replace(labels[1], stage=Stage.AFTER_A_CURE, cures=cures)]


def _with_both_sides(labels: list[Labels], figures: Sequence[Mention]) -> list[Labels]:
    """In "13 instead of 36", and "13 now, down from 36", one side gives the other."""
    if len(labels) != 2 or labels[0].phase != (labels[1].phase or labels[0].phase):
        return labels
    if _work(figures[0]) != _work(figures[1]):  # "20 req/s, 10308 tok/s" is one run
        return labels
    for known, other in ((0, 1), (1, 0)):
        stage = labels[known].stage
        is_firm = figures[known].stage is not None and figures[other].stage is None
        if stage in _OPPOSITE and (labels[other].stage is None or (is_firm and labels[other].stage is stage)):
            if not (labels[other].hedged or labels[known].hedged):
                labels[other] = replace(labels[other], stage=_OPPOSITE[stage])
            break
    return labels


def _share_out(
    versions: Sequence[Mention],
    figures: Sequence[Mention],
    parts: Sequence[Sequence[Mention]],
    labels: Sequence[Labels],
) -> Mapping[int, Mention]:
    """One thing's versions, by the place of the figure that each goes with."""
    own = [
        [item for item in nearest_first(part, figure) if item in versions]
        for part, figure in zip(parts, figures, strict=True)
    ]
    if len(figures) == 1 and len(versions) > 1 and _are_enumerated(versions, parts[0]):
        return {0: versions[0]}  # "0.7 / 0.8 / 0.9: 13 t/s" began with the first
    if all(own) and (len(figures) > 1 or len(own[0]) == 1) and not _contradicts(own[0][0], labels[0]):
        return {place: items[0] for place, items in enumerate(own)}
    distinct = list({item.text: item for item in versions}.values())
    staged = {item.stage: item for item in reversed(distinct) if item.stage is not None}
    if len(staged) == 2 and all(label.stage is not None for label in labels):
        is_cure = any(label.cures for label in labels)
        sides = {Stage.AFTER: Stage.BEFORE, Stage.AFTER_A_CURE: Stage.AFTER} if is_cure else {}
        stages = [sides.get(label.stage, label.stage) for label in labels if label.stage is not None]
        return {place: staged[stage] for place, stage in enumerate(stages) if stage in staged}
    if len(distinct) == len(figures) > 1:
        is_backwards = [label.stage for label in labels] == [Stage.AFTER, Stage.BEFORE] and figures[1].stage is None
        return dict(enumerate(distinct[::-1] if is_backwards and len(staged) == 2 else distinct))
    shared = {}
    for place, items in enumerate(own):
        # "With 0.7 it fell from 36 to 13" names the version of the second.
        leads_a_move = items and figures[place].stage is Stage.BEFORE and items[0].start < figures[place].start
        if leads_a_move and place + 1 < len(own) and items[0].stage is not Stage.BEFORE:
            shared[place + 1] = items[0]
        elif items and not _contradicts(items[0], labels[place]):
            shared[place] = items[0]
    return shared


def _are_enumerated(versions: Sequence[Mention], part: Sequence[Mention]) -> bool:
    between = part[part.index(versions[0]) : part.index(versions[-1])]
    return all(item in versions or item.word in ("/", ",", "and", "or", "&") for item in between)


def _contradicts(version: Mention, labels: Labels) -> bool:
    return version.stage is Stage.AFTER and labels.stage is Stage.BEFORE


def _work(figure: Mention) -> str | None:
    return figure.unit.work if figure.unit else None


def _carried_on(labels: Labels, previous: Labels, is_other_work: bool) -> Labels:
    """What was measured stays the same until it is named again, and so does the side of another measure."""
    is_other_measure = is_other_work or any(
        getattr(labels, name) not in (None, getattr(previous, name)) for name in ("phase", "model", "streams")
    )
    if is_other_measure and not labels.has_side:
        labels = replace(labels, versions=previous.versions, stage=previous.stage, cures=previous.cures)
    lasting = Labels(engine=previous.engine, model=previous.model, streams=previous.streams)
    if not labels.phase:
        lasting = replace(lasting, phase=previous.phase, test=previous.test)
    return labels.over(replace(lasting, name=previous.name) if labels.has_side or is_other_measure else lasting)
