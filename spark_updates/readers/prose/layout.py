"""Cuts the lines that no other reader took into sentences, list lines and table cells."""

import re
from collections.abc import Collection, Iterator

from spark_updates.model.record import replace
from spark_updates.readers.dates import Stamp, find_date, parse_date
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions
from spark_updates.readers.prose.cells import read_cells, tables_in
from spark_updates.readers.prose.mentions import Mention, find_mentions
from spark_updates.readers.prose.naming import name_the_versions
from spark_updates.readers.prose.passage import LONGEST, MOST_CHARACTERS, Passage, label, plain
from spark_updates.readers.prose.units import SOME_SPEED, SPEED, Unit
from spark_updates.readers.prose.vocabulary import Kind

_MOST_LABEL_WORDS = 6
_MOST_DATE_WORDS = 7
_MOST_WRAPPED = 8
_NARROWEST_WRAP = 55
_MID_PHRASE = re.compile(
    r"(?:,|\b(?:to|from|about|the|an?|and|of|with|at|on|in|than|is|was|but|only)(?: [\d.,]{1,9})?) ?$"
)
_OPENING = re.compile(r"[^|:\[{\"]{1,60}: ")
_BULLET = re.compile(r"(?:(#{1,6})|[-*+•·◦▪■‣–]|\d\d?[.)](?! \w{1,9} \d{4})) ")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\bvs\.)(?<!approx\.)(?<!\bca\.)(?<!e\.g\.)(?<!i\.e\.)(?<!\best\.) ")
_DASH_AHEAD_OF_A_FIGURE = re.compile(r"(?<=\d) [-–—] (?=~?\d)")
_LOG_LINE = re.compile(
    r"\b(?:INFO|DEBUG|WARN(?:ING)?|ERROR)\b|Warning:|Avg \w{1,20} throughput|%\||\b(?:level|msg)=|^data: |^[{\"/]"
    r"|Make sure that the latest NVIDIA driver|^[A-Z_]{2,40}=\S{0,40}[<>]="
    r"|\d\.\d\d\.\d{3}\.\d{3} |^(?!llama_(?:print|perf))[a-z]{2,20}_\w{1,40}: {1,9}\D"
    r"|^(?:\S{1,60}@\S{1,60}[$#]|\$) (?!.{0,60}==)|^(?:def|import|print|return|for \w{1,20} in)\b[ (]"
)
_HAS_SPEED = re.compile(rf"\b(?:{SPEED})\b|\d(?:{SPEED})\b", re.IGNORECASE)
_OF_A_SENTENCE = {"i", "we", "it", "is", "are", "i'm", "i’m", "it's", "it’s", "this", "that", "gives", "gave", "has"}


def read_passages(document: Document, options: ReadOptions, results: Collection[int]) -> list[Passage]:
    """`results` are the lines at which other readers found a run."""
    tables = {table.line: table for table in tables_in(document)}
    in_tables = {line for table in tables.values() for line in table.lines}
    passages: list[Passage] = []
    left, unit, read_to = MOST_CHARACTERS, None, 0
    for number, line in enumerate(document.lines, 1):
        if number in results and number in document.claimed:
            passages += _opening_label(number, line)
        if (
            number in document.claimed
            or not line
            or number <= read_to
            or (number in in_tables and number not in tables)
        ):
            continue
        own = tables[number].lines if number in tables else _wrapped(document, number)
        left -= sum(len(document.lines[one - 1]) + 1 for one in own)
        if left < 0:
            break
        if number in tables:
            passages += read_cells(tables[number], unit)
        elif _LOG_LINE.search(line):
            passages += _logged_speeds(number, line)
        else:
            read_to = own[-1]
            for passage in _sentences(number, " ".join(document.lines[number - 1 : read_to]), unit, options):
                passages.append(replace(passage, height=len(own)))
                unit = _last_unit(passage.found) or unit
    name_the_versions([title for passage in passages for title in (passage, *passage.titles)])
    return passages


def _opening_label(number: int, line: str) -> Iterator[Passage]:
    """The "0.7.0:" ahead of a tool's own words."""
    opening = _OPENING.match(line)
    if opening and not _LOG_LINE.search(opening[0]):
        passage = label(opening[0], number)
        if passage.has(Kind.VERSION, Kind.EARLIER, Kind.LATER):
            yield passage


def _wrapped(document: Document, first: int) -> list[int]:
    """A long line that breaks off in mid-phrase goes on in the next."""
    numbers = [first]
    while len(numbers) < _MOST_WRAPPED and (last := numbers[-1]) < len(document.lines):
        line, following = document.lines[last - 1 : last + 1]
        breaks_off = len(line) > _NARROWEST_WRAP and _MID_PHRASE.search(line[-20:]) and not _LOG_LINE.search(line)
        if not (breaks_off and following[:1].isalnum() and last + 1 not in document.claimed):
            break
        numbers.append(last + 1)
    return numbers


def _last_unit(found: list[Mention]) -> Unit | None:
    units = (item.unit for item in reversed(found) if item.unit and (item.kind is Kind.UNIT or item.unit.is_speed))
    return next((unit for unit in units if unit is not SOME_SPEED), None)


def _logged_speeds(number: int, line: str) -> Iterator[Passage]:
    if len(line) <= LONGEST and _HAS_SPEED.search(line):
        kept = (Kind.PREFILL, Kind.DECODE, Kind.MARK)
        found = [item for item in find_mentions(line) if item.kind in kept or (item.unit and item.unit.is_speed)]
        if any(item.kind is Kind.FIGURE for item in found):
            yield Passage(number, line, found, is_short=True, is_logged=True)


def _sentences(number: int, line: str, unit: Unit | None, options: ReadOptions) -> Iterator[Passage]:
    text = _DASH_AHEAD_OF_A_FIGURE.sub(": ", plain(line))
    bullet = _BULLET.match(text)
    date, text = _take_date(text[bullet.end() :] if bullet else text, options)
    sentences = _SENTENCE_END.split(text)
    for sentence in sentences:
        if len(sentence) <= LONGEST:
            found = find_mentions(sentence, unit)
            words = [item.word for item in found if item.text[:1].isalpha()]
            is_short = len(sentences) == 1 and len(words) <= _MOST_LABEL_WORDS and _OF_A_SENTENCE.isdisjoint(words)
            is_short = is_short or (len(sentences) == 1 and len(words) <= 3 and "version" in words)
            unit = _last_unit(found) or unit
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
