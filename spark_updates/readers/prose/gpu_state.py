"""The GPU's clock and heat, as told in words or in a row of a table."""

import re
from collections.abc import Iterator, Sequence

from spark_updates.model.machine import GpuReading
from spark_updates.readers.document import Document
from spark_updates.readers.markdown_tables import find_tables
from spark_updates.readers.prose.outcomes import UNSURE
from spark_updates.readers.prose.passage import Passage

_MOST_SAMPLES, _LONGEST_SAMPLE = 1000, 100
_CLOCK = re.compile(r"(?<![\d.,])(?:(\d,?\d{2,3})( ?[-–] ?| to | ?(?:->|→) ?))?(\d,?\d{2,3}) ?mhz", re.I)
_CLAUSE_END = re.compile(r", |[;(]|\b(?=but\b|instead of|than\b|vs\b|against\b)", re.I)
_OF_THE_GPU = re.compile(r"\b(?:clocks?|gpu|sm|stuck|pinned|capped|sits|stays|nvidia-smi)\b", re.I)
_OF_ANOTHER = re.compile(
    r"\b(?:cpu|memory|mem|ram|ddr\d|idle|idles|idling|max|boost|rated|normal(?:ly)?|healthy|expected|instead|than|vs"
    r"|against|lock(?:ed|ing)|N/A)\b|\|",
    re.I,
)
_LOAD = re.compile(
    r"(\d{1,3}) ?% (?:gpu[ -])?(?:util|load|usage|busy)|(?:util\w{0,8}|load|usage|mhz at)\D{1,16}(\d{1,3}) ?%", re.I
)
# nvidia-smi's CSV, cut off from its header.
_SAMPLE = re.compile(
    r"(?:[\d/]{10} [\d:.]{8,12}, )?(?=(?:\d{1,3} %, )?(\d{3,4}) MHz)(?=(?:\d+ MHz, )?(\d{1,3}) %)[^M]+MHz[^M]*"
)
_HEAT = re.compile(r"thermal(?:ly)? (?:slowdown (?:is |was )?active|throttl(?:es|ed|ing))", re.I)
_NOT_SO = re.compile(r"\b(?:no|not|nor|never|without|rul(?:ed?|es) out|checked|thought|suspect\w{0,3})\b|n['’]t", re.I)


def told_readings(passages: Sequence[Passage], document: Document) -> Iterator[GpuReading]:
    """Nobody quotes an idle clock without saying so."""
    rows = [row.cells for table in find_tables(document) if table.ruled for row in table.rows[:20]] if passages else []
    texts = [" ".join(cells) for cells in rows if re.search("clock", cells[0], re.I)]
    for line in document.lines[: passages[-1].line + _MOST_SAMPLES] if passages else ():
        if sample := _SAMPLE.fullmatch(line.strip("` ")[:_LONGEST_SAMPLE]):
            yield GpuReading(utilisation=float(sample[2]), sm_clock_mhz=float(sample[1]), source=document.name)
    is_topic = False
    for text in (*texts, *(passage.text for passage in passages if not passage.is_logged)):
        if _HEAT.search(text) and not (_NOT_SO.search(text) or UNSURE.search(text)):
            yield GpuReading(utilisation=100.0, throttle_reasons=("sw_thermal_slowdown",), source=document.name)
        if not (_CLOCK.search(text) and (is_topic or _OF_THE_GPU.search(text))):
            continue
        for clause in _CLAUSE_END.split(text):
            if not (_OF_ANOTHER.search(clause) or UNSURE.search(clause.rstrip("?"))):
                load = _LOAD.search(clause) or _LOAD.search(text)
                for clock in _clocks(clause):
                    is_topic = True
                    utilisation = float(load[1] or load[2]) if load else 100.0
                    yield GpuReading(utilisation=utilisation, sm_clock_mhz=clock, source=document.name)


def _clocks(clause: str) -> Iterator[float]:
    """Both ends of a move, and the top of a range."""
    for first, link, last in _CLOCK.findall(clause):
        if link.strip() not in ("", "-", "–"):
            yield float(first.replace(",", ""))
        yield float(last.replace(",", ""))
