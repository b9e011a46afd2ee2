"""What the readers of boots share: a kernel's release, and clocks that were never set."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, tzinfo

from spark_updates.model.evidence import Evidence
from spark_updates.model.machine import Boot
from spark_updates.model.wording import counted
from spark_updates.readers.clock import LAST_YEAR

RELEASE = r"[0-9]{1,3}\.[0-9]{1,3}\.[0-9][A-Za-z0-9._+~-]{0,64}"
_ADDRESS = re.compile(r"\d+\.\d+\.\d+\.\d+")
_FIRST_SET_YEAR = 1990
_BOOT_TAKES = timedelta(minutes=10)


def as_release(text: str) -> str | None:
    """`last -i` prints 0.0.0.0 in the release's place."""
    return text if re.fullmatch(RELEASE, text) and not _ADDRESS.fullmatch(text) else None


def from_epoch(seconds: object, per_second: int = 1) -> datetime | None:
    """None for anything but a count since 1970 that ends in a possible year."""
    if type(seconds) is not int or not 0 <= seconds // per_second < (LAST_YEAR - 1970) * 365 * 86_400:
        return None
    return datetime.fromtimestamp(seconds // per_second, UTC)


def clock_was_set(time: datetime) -> bool:
    return time.year >= _FIRST_SET_YEAR


def unset_clock(yearless: datetime, zone: tzinfo) -> datetime | None:
    """The time at which a clock starts from zero, if a stamp with no year is what it shows just afterwards."""
    start = datetime.fromtimestamp(0, zone)
    if yearless.month != start.month:
        return None
    return start if timedelta() <= yearless.replace(year=start.year, tzinfo=zone) - start < _BOOT_TAKES else None


def trusted_boots(boots: Iterable[Boot], name: str) -> Evidence:
    """Oldest first, and without those dated by a clock that was never set."""
    every = sorted(boots, key=lambda boot: boot.time)
    evidence = Evidence(boots=[boot for boot in every if clock_was_set(boot.time)])
    if unset := len(every) - len(evidence.boots):
        evidence.warnings.append(f"{name}: left out {counted(unset, 'boot')} dated 1970: the clock was not yet set.")
    return evidence
