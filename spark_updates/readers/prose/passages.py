"""Cuts the lines that no other reader took into sentences, list lines and table cells, and finds their mentions."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from html import unescape

from spark_updates.model.component import Category
from spark_updates.readers.dates import Stamp, find_date, parse_date
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions
from spark_updates.readers.markdown_tables import MarkdownTable, find_tables
from spark_updates.readers.prose import things
from spark_updates.readers.prose.mentions import Mention, find_mentions
from spark_updates.readers.prose.things import Thing
from spark_updates.readers.prose.units import SOME_SPEED, Unit
from spark_updates.readers.prose.vocabulary import Kind

# Longer than any thread. What is longer still is data, with at most a remark above it.
MOST_CHARACTERS = 100_000
_LONGEST_SENTENCE = 600
_MOST_LABEL_WORDS = 6
_MOST_DATE_WORDS = 7
_MOST_COLUMNS = 24
_MARKUP = re.compile(r"</?[a-z][a-z0-9]{0,9}(?: [^<>]{0,200})?/?>|\*\*|__|`|\]\(http[^()]{0,300}\)")
_BULLET = re.compile(r"(?:(#{1,6})|[-*+•·◦▪■‣–]|\d\d?[.)](?! \w{1,9} \d{4})) ")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\bvs\.)(?<!approx\.)(?<!\bca\.)(?<!e\.g\.)(?<!i\.e\.)(?<!\best\.) ")
_DASH_AHEAD_OF_A_FIGURE = re.compile(r"(?<=\d) [-–—] (?=~?\d)")
_LOG_LINE = re.compile(
    r"\b(?:INFO|DEBUG|WARN(?:ING)?|ERROR)\b|Avg \w{1,20} throughput|%\||\b(?:level|msg)=|^\$ |^\S{1,60}@\S{1,60}[$#] "
    r"|\d\.\d\d\.\d{3}\.\d{3} |^(?!llama_(?:print|perf))[a-z]{2,20}_\w{1,40}: {1,9}\D"
    r"|^data: |^[{\"]|^(?:def|import|print|return|for \w{1,20} in)\b[ (]"
)
_OF_A_SENTENCE = {"i", "we", "it", "is", "are", "i'm", "i’m", "it's", "it’s", "this", "that", "gives", "gave", "has"}
_NO_FIGURES = re.compile(
    r"\b(?:change|delta|diff(?:erence)?|speed-?up|ratio|gain|slowdown|drop|std\w{0,4})\b|[Δ%]", re.I
)


@dataclass(slots=True)
class Passage:
    line: int
    text: str
    found: list[Mention]
    is_short: bool  # a label or a line of a list, and no sentence
    level: int = 0  # of a markdown heading
    date: Stamp | None = None
    titles: Sequence["Passage"] = field(default_factory=tuple)  # of a cell: its column's, then its row's

    def has(self, *kinds: Kind) -> bool:
        return any(item.kind in kinds for item in self.found)


def read_passages(document: Document, options: ReadOptions) -> list[Passage]:
    tables = {
        table.line: table
        for table in find_tables(document)
        if len(table.header) <= _MOST_COLUMNS and document.claimed.isdisjoint(table.lines)
    }
    in_tables = {line for table in tables.values() for line in table.lines}
    passages: list[Passage] = []
    left, unit = MOST_CHARACTERS, None
    for number, line in enumerate(document.lines, 1):
        if number in document.claimed or not line:
            continue
        left -= len(line)
        if left < 0:
            break
        if number in tables:
            passages += _cells(tables[number], unit)
        elif number not in in_tables and not _LOG_LINE.search(line):
            for passage in _sentences(number, line, unit, options):
                passages.append(passage)
                unit = next((item.unit for item in reversed(passage.found) if _sets_the_unit(item)), unit)
    name_the_versions([title for passage in passages for title in (passage, *passage.titles)])
    return passages


def label(text: str, line: int = 0) -> Passage:
    text = _plain(text)[:_LONGEST_SENTENCE]
    return Passage(line, text, find_mentions(text, is_label=True), is_short=True)


def has_a_column_to_each_side(header: Sequence[str]) -> bool:
    """Before and after, main and PR, or v0.5 and v0.7."""
    if len(header) > _MOST_COLUMNS:
        return False
    sides = (Kind.VERSION, Kind.EARLIER, Kind.LATER)
    return len({tuple(item.word for item in label(name).found if item.kind in sides) for name in header} - {()}) > 1


def has_several_speeds(cells: Sequence[str]) -> bool:
    firsts = (item for cell in cells[:_MOST_COLUMNS] for item in label(cell).found[:2] if item.kind is Kind.FIGURE)
    return sum(item.unit is not None and item.unit.is_speed for item in firsts) > 1


def name_the_versions(passages: Sequence[Passage]) -> None:
    """One with no name beside it is that of the thing it has elsewhere, or fits, or that the text is about."""
    mentions = [item for passage in passages for item in passage.found]
    known = {item.text: item.thing for item in reversed(mentions) if item.kind is Kind.VERSION and item.thing}
    series = {_series(text): thing for text, thing in known.items() if thing and thing.category}
    topics = list(dict.fromkeys(item.thing for item in mentions if item.kind is Kind.THING and item.thing))[:20]
    for passage in passages:
        near: list[Thing] = []
        for place, item in enumerate(passage.found):
            if item.kind is Kind.NUMBER and "." in item.text and item.text in known:
                item.kind = Kind.VERSION
            elif item.kind is Kind.NUMBER and place < 2 and things.DRIVER in topics and _is_branch(item):
                item.kind, item.thing = Kind.VERSION, things.DRIVER
            if item.kind is Kind.THING and item.thing:
                near.insert(0, item.thing)
            elif item.kind is Kind.VERSION and item.thing is None:
                item.thing = known.get(item.text) or things.thing_by_shape(item.text) or series.get(_series(item.text))
                item.thing = item.thing or _likeliest(item.text, [*near, *topics])
                known[item.text] = item.thing


def _is_branch(item: Mention) -> bool:
    return item.text.isdecimal() and 400 <= int(item.text) < 700 and int(item.text) % 5 == 0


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
        fitting = [thing for thing in fitting if thing.category is Category.ENGINE]
    return fitting[0] if fitting else things.SOME_ENGINE


def _sets_the_unit(item: Mention) -> bool:
    return item.unit not in (None, SOME_SPEED) and (item.kind is Kind.UNIT or bool(item.unit and item.unit.is_speed))


def _plain(line: str) -> str:
    return " ".join(unescape(_MARKUP.sub("", line)).split())


def _sentences(number: int, line: str, unit: Unit | None, options: ReadOptions) -> Iterator[Passage]:
    text = _DASH_AHEAD_OF_A_FIGURE.sub(": ", _plain(line))
    bullet = _BULLET.match(text)
    date, text = _take_date(text[bullet.end() :] if bullet else text, options)
    sentences = _SENTENCE_END.split(text)
    for sentence in sentences:
        if len(sentence) <= _LONGEST_SENTENCE:
            found = find_mentions(sentence, unit)
            words = [
                item.word for item in found if item.kind not in (Kind.MARK, Kind.FIGURE) and item.text[:1].isalpha()
            ]
            is_short = len(sentences) == 1 and len(words) <= _MOST_LABEL_WORDS and _OF_A_SENTENCE.isdisjoint(words)
            unit = next((item.unit for item in reversed(found) if _sets_the_unit(item)), unit)
            passage = Passage(number, sentence, found, is_short, len(bullet[1] or "") if bullet else 0, date)
            if not _is_a_logs_remark(passage):
                yield passage


def _is_a_logs_remark(passage: Passage) -> bool:
    """A line that opens with a time of day counts only for a speed, or for a version in a few words."""
    if passage.date is None or passage.date.date_only or not passage.found:
        return False
    has_speed = any(item.unit and item.unit.is_speed for item in passage.found)
    return not (has_speed or (passage.is_short and passage.has(Kind.VERSION, Kind.EARLIER, Kind.LATER)))


def _take_date(text: str, options: ReadOptions) -> tuple[Stamp | None, str]:
    """The date of a list's line, and the line without it. One that opens the line needs no year."""
    words = text.split()
    if len(words) > 2 * _MOST_DATE_WORDS or not any(character.isdigit() for character in text):
        return None, text
    day_first = options.table.day_first
    for count in range(min(len(words), _MOST_DATE_WORDS), 0, -1):
        opening = " ".join(words[:count]).strip(" :=,;|–—-[]()")
        is_version = re.fullmatch(r"\d\d?\.\d\d?(?:\.\d\d?)?", opening)
        if not is_version and (stamp := parse_date(opening, day_first, options.now)):
            return stamp, " ".join(words[count:])
    stamp = find_date(text, day_first)
    if stamp and text[stamp.span[0] - 1] == "(":
        return stamp, text[: stamp.span[0]] + text[stamp.span[1] :]
    return None, text


def _cells(table: MarkdownTable, usual: Unit | None) -> Iterator[Passage]:
    """Each cell that opens with a number, with its column's title and its row's words."""
    columns = [label(name, table.line) for name in table.header]
    units = [next((item.unit for item in column.found if item.unit), None) for column in columns]
    if any(item.word in ("gain", "speedup") for column in columns for item in column.found):
        usual = usual if usual and usual.is_speed else SOME_SPEED
    for row in table.rows:
        cells = [label(cell, row.line) for cell in row.cells[: len(columns)]]
        naming = [place for place, cell in enumerate(cells) if place == 0 or not (_is_value(cell) or units[place])]
        titles = [
            label(f"{columns[place].text} {cells[place].text}", row.line) if _is_value(cells[place]) else cells[place]
            for place in naming
        ]
        row_unit = next((item.unit for title in titles for item in title.found if item.kind is Kind.UNIT), units[0])
        for place, cell in enumerate(cells):
            if place in naming or not _is_value(cell) or _NO_FIGURES.search(columns[place].text):
                continue
            figure = next(item for item in cell.found if item.kind is not Kind.FILLER)
            column = columns[place]
            is_side = column.has(Kind.VERSION, Kind.EARLIER, Kind.LATER) and not any(units)
            stated = [unit for unit in (figure.unit, units[place], row_unit, usual if is_side else None) if unit]
            unit = min(stated, key=lambda unit: unit is SOME_SPEED, default=None)
            if unit and (values := figure.values or _number(figure)):
                value = Mention(Kind.FIGURE, figure.text, 0, len(figure.text), values, figure.spread, unit)
                yield Passage(row.line, figure.text, [value], is_short=True, titles=(column, *titles))


def _is_value(cell: Passage) -> bool:
    first = next((item for item in cell.found if item.kind is not Kind.FILLER), None)
    return first is not None and (first.kind in (Kind.FIGURE, Kind.NUMBER) or bool(_number(first)))


def _number(item: Mention) -> tuple[float, ...]:
    return item.values if item.kind is Kind.VERSION else ()
