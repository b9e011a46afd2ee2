"""What the words beside a typed speed say: `vLLM 0.10: Gemma3-27b (FP8), after the update`."""

import re
from datetime import datetime

from spark_updates.knowledge.engines import engine_named, engine_spellings
from spark_updates.readers.dates import find_date, parse_date
from spark_updates.readers.tables.labels import ORDER_WORDS

_VERSION = r"[vb]?\d+(?:\.\d+[\w+-]*)+|b\d{4}"
_HOST_VERSION = re.compile(r"\b(?:nvidia )?(driver|kernel) (\d[\w.+-]*)", re.I)
_CONCURRENCY = re.compile(
    r"\b(?:(\d{1,4}) (?:concurrent(?: requests| users)?|users?|streams?|clients?)"
    r"|(?:concurrency|batch|c) ?=? ?(\d{1,4}))\b",
    re.I,
)
_LENGTH = re.compile(r"\b\d{1,7}k? (?:tokens|context|ctx)\b", re.I)
_PREFILL = re.compile(r"\b(?:prefill|prompt(?: processing| eval(?:uation)?)?|pp(\d*))\b", re.I)
_DECODE = re.compile(r"\b(?:decod(?:e|ing)|(?:token |text )?gen(?:eration)?|eval|output|tg(\d*))\b", re.I)
_PLAIN = re.compile(r"\b(?:speed|throughput|rate|result|about|around|approx|only|the|an?|on|at|of|in|it)\b(?!-)", re.I)
_ORDER = re.compile(
    rf"(?<![\w-])(?:(?:pre|post)-\w+|(?:\d+|an?|two|three) (?:day|week|month)s? ago|{ORDER_WORDS.pattern})(?![\w-])",
    re.I,
)
_MODEL = re.compile(
    r"\d[bB](?![a-z])|\b(?:llama|gemma|qwen|mistral|mixtral|deepseek|phi-?\d|gpt|nemotron|glm|granite|kimi|minimax)",
    re.I,
)
# Sentences, hopes, other people's figures and log lines.
_NO_MEASUREMENT = re.compile(
    r"\b(?:i|we|you|they|my|your|their|is|are|be|get|gets|got|getting|see|seeing|should|would|could|can|if|but|to|than"
    r"|expect\w*|theoretical\w*|ideal|target|goal|claim\w*|advertised|report\w*|others?|blog|limit|max\w*|peak|min"
    r"|est|estimate\w*|total|avg|accepted|drafted|info|debug|warn\w*|error)\b|[\[\]{}<>?%\"#$]|\d:\d\d|\d ?[-–]$",
    re.I,
)
_MOST_WORDS = 5
_MOST_DATE_WORDS = 7
_EDGES = " :=,;|/@*_`→–—-"


Label = dict[str, str]  # by the names a table's columns would have, with "tool" and "phase" besides


def read_label(text: str, now: datetime) -> Label | None:
    """None for words that are prose."""
    label, text = _take_date(text, now)
    label |= {match[1].lower(): match[2] for match in _HOST_VERSION.finditer(text)}
    engines = re.compile(rf"\b({engine_spellings()})\b(?: ({_VERSION})\b)?", re.I | re.ASCII)
    if (named := engines.search(text)) and (engine := engine_named(named[1])):
        label |= {"tool": engine.name, "engine": named[2]}
    if concurrency := _CONCURRENCY.search(text):
        label["concurrency"] = concurrency[1] or concurrency[2]
    if phase := _PREFILL.search(text) or _DECODE.search(text):
        label |= {"phase": "prefill" if phase.re is _PREFILL else "decode", "test": phase[1] and phase[0].lower()}
    if length := _LENGTH.search(text):
        label["test"] = f"{label.get('phase', 'decode')} {length[0]}"
    is_ordered = _ORDER.search(text) is not None
    said = _tidied(text)
    for pattern in (_HOST_VERSION, engines, _CONCURRENCY, _LENGTH, _PREFILL, _DECODE):
        text = pattern.sub(" ", text)
    rest = _tidied(_PLAIN.sub(" ", _ORDER.sub(" ", text)))
    if _NO_MEASUREMENT.search(rest) or len(rest.split()) > _MOST_WORDS:
        return None
    if _MODEL.search(rest):
        label |= {"model": rest, "note": " ".join(match[0] for match in _ORDER.finditer(said))}
    elif is_ordered or "date" in label:  # "after the BIOS update" is no setting
        label["note"] = _tidied(text)
    else:
        label["setting"] = rest
    return {key: value for key, value in label.items() if value}


def _tidied(text: str) -> str:
    return " ".join(re.sub(r"\([ ,]*\)|\*\*|:(?= )", " ", text).split()).strip(_EDGES + ".")


def _take_date(text: str, now: datetime) -> tuple[Label, str]:
    """The date, and the text without it. One that opens the line needs no year; one inside a name is no date."""
    words = text.split()
    for count in range(min(len(words), _MOST_DATE_WORDS), 0, -1):
        opening = " ".join(words[:count]).strip(_EDGES + "[]()")
        if parse_date(opening, reference=now):
            return {"date": opening}, " ".join(words[count:])
    if stamp := find_date(text):
        start, end = stamp.span
        if text[start - 1] in " (":
            return {"date": text[start:end]}, text[:start] + text[end:]
    return {}, text
