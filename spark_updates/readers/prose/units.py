"""The units that speeds and durations are written in."""

import re
from functools import lru_cache

from spark_updates.model.record import Struct

_WORK = {
    "tok": r"tokens?|toks?|tks?|t",
    "it": r"iterations?|iters?|its?",
    "step": r"steps?",
    "batch": r"batch(?:es)?",
    "epoch": r"epochs?",
    "sample": r"samples?|examples?|seqs?|sequences?|sentences?|docs?|items?|embeddings?",
    "image": r"images?|imgs?",
    "frame": r"frames?",
    "req": r"requests?|reqs?|quer(?:y|ies)",
}
_SECONDS = {
    "ms": (r"milliseconds?|msecs?|ms", 1e-3),
    "µs": (r"microseconds?|[uµμ]s", 1e-6),
    "min": (r"minutes?|mins?", 60.0),
    "h": (r"hours?|hrs?|h", 3600.0),
    "s": (r"seconds?|secs?|s", 1.0),
}
_SHORT = {"tps": "tok/s", "tks": "tok/s", "fps": "frame/s", "rps": "req/s", "qps": "req/s", "ips": "image/s"}
_SHOWN = {"frame/s": "fps", "image/s": "images/s", "sample/s": "samples/s", "step/s": "steps/s"}
_ANY_WORK = "|".join(_WORK.values())
_ANY_TIME = "|".join(pattern for pattern, _ in _SECONDS.values())
_PER = r"(?: ?/ ?| per |_per_| an? )"
_CAPACITY = r"[gm]i?b(?:it)?(?:/s(?:ec)?|ps)|[tg]flops?(?:/s)?"

# Written without look-around, since polars searches with it too.
SPEED = rf"(?:{_ANY_WORK}){_PER}(?:{_ANY_TIME})|(?:{_ANY_TIME}){_PER}(?:{_ANY_WORK})|{'|'.join(_SHORT)}"
UNIT = rf"{SPEED}|{_CAPACITY}|{_ANY_TIME}"


class Unit(Struct, frozen=True):
    name: str
    work: str  # figures with the same can be compared; empty for a plain duration
    seconds: float  # in its unit of time
    is_rate: bool
    is_speed: bool = True  # else it is as often a waiting time or a data sheet's figure, and counts only if compared

    def speed(self, value: float) -> float:
        """Work done in a second."""
        return value / self.seconds if self.is_rate else 1 / (value * self.seconds)

    def value(self, speed: float) -> float:
        return speed * self.seconds if self.is_rate else 1 / (speed * self.seconds)


SOME_SPEED = Unit("", "something", 1, is_rate=True, is_speed=False)  # "throughput fell from 1200 to 800"


@lru_cache(maxsize=256)
def unit_named(text: str) -> Unit:
    """`text` matches UNIT."""
    lower = _SHORT.get(text.lower(), text.lower())
    if re.fullmatch(_CAPACITY, lower):
        is_bits = (text[1] == "b" and text[0].isupper()) or "bit" in lower or lower.endswith("bps")
        name = f"{lower[0].upper()}{'FLOPS' if 'flop' in lower else 'b/s' if is_bits else 'B/s'}"
        return Unit(name, name, 1, is_rate=True, is_speed=False)
    first, *rest = re.split(_PER, lower)
    if not rest:
        time = _time_named(first) or "s"
        return Unit(time, "", _SECONDS[time][1], is_rate=False, is_speed=False)
    is_rate = _time_named(first) is None
    counted, timed = (first, rest[0]) if is_rate else (rest[0], first)
    work = next((name for name, pattern in _WORK.items() if re.fullmatch(pattern, counted, re.I)), "it")
    time = _time_named(timed) or "s"
    name = f"{work}/{time}" if is_rate else f"{time}/{work}"
    return Unit(_SHOWN.get(name, name), "it" if work == "step" else work, _SECONDS[time][1], is_rate)


def _time_named(text: str) -> str | None:
    return next((name for name, (pattern, _) in _SECONDS.items() if re.fullmatch(pattern, text, re.I)), None)
