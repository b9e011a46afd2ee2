"""What the user remembers or has tried, as the command line gives it."""

import re
from collections.abc import Sequence

from spark_updates.blame.question import Speed
from spark_updates.model.errors import UsageError
from spark_updates.model.experiment import Experiment, Origin

_SPEED = re.compile(r"[~≈]? ?(\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d{1,9}(?:[.,]\d{1,9})?) ?(k\b)? ?(\D{0,30})")
_RANGE = re.compile(r"(\d[\d.,]{0,12}) ?(?:[-–]|to) ?(\d[^-–]{0,40})")
_TOKENS_A_SECOND = re.compile(r"(?:t|tk|toks?|tokens?) ?(?:/|per) ?s(?:ec(?:ond)?)?|tps|tok_s")


def parse_speed(text: str) -> Speed:
    """Of a range, the middle."""
    if ends := _RANGE.fullmatch(text.strip()):
        low, high = parse_speed(ends[1]), parse_speed(ends[2])
        return Speed((low.value + high.value) / 2, high.unit)
    found = _SPEED.fullmatch(text.strip().lower())
    has_thousands = found and re.match(r"[1-9]\d{0,2},\d{3}(?!\d)", found[1])
    value = float(found[1].replace(",", "" if has_thousands else ".")) if found else 0
    if not found or value <= 0:
        raise UsageError(f'--was: cannot read {text!r} as a speed. Write it like 107, "2.1 it/s" or "29 ms".')
    unit = "tok/s" if _TOKENS_A_SECOND.fullmatch(found[3].strip()) else found[3].strip()
    return Speed(value * (1000 if found[2] else 1), unit or None)


def parse_tried(texts: Sequence[str]) -> list[Experiment]:
    experiments = []
    for text in texts:
        name, _, result = (part.strip() for part in text.rpartition("="))
        if not name or result.lower() not in ("fast", "slow"):
            raise UsageError(f"--tried {text}: write ID=fast or ID=slow, as in --tried reboot=slow.")
        experiments.append(Experiment(name.lower(), result.lower() == "fast", Origin.FLAG))
    return experiments
