"""Dates as people remember them: 2026-07-20, "Jul 20", "last tuesday", "3 days ago"."""

import calendar
import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from spark_updates.model.errors import UsageError
from spark_updates.model.record import Struct

_HOURS_IN = {"minute": 1 / 60, "hour": 1, "day": 24, "week": 7 * 24, "month": 30 * 24, "year": 365 * 24}
_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_AGO = re.compile(rf"(?:(\d{{1,4}}|an?|{'|'.join(_NUMBERS)}) ?|(last) )({'|'.join(_HOURS_IN)})s?(?(2)| ago)")
_CLOCK = re.compile(r"(?:^| )(?:at )?([01]?\d|2[0-3]):([0-5]\d)$")


class When(Struct, frozen=True):
    """A moment, or all of a day."""

    start: datetime
    end: datetime

    @property
    def middle(self) -> datetime:
        return self.start + timedelta(minutes=round((self.end - self.start).total_seconds() / 120))


def parse_when(flag: str, text: str, zone: tzinfo, now: datetime) -> When:
    try:
        start, end = _span(" ".join(text.lower().replace(",", " ").split()), now.astimezone(zone))
        if not 1970 <= start.year <= 2200:
            raise ValueError(start)
        return When(
            *((stamp if stamp.tzinfo else stamp.replace(tzinfo=zone)).astimezone(UTC) for stamp in (start, end))
        )
    except (ValueError, OverflowError) as error:
        examples = '2026-07-20, "2026-07-20 18:00", "last tuesday" or "3 days ago"'
        raise UsageError(f"{flag}: cannot read {text!r} as a time. Write it like {examples}.") from error


def _span(words: str, now: datetime) -> tuple[datetime, datetime]:
    if words == "now":
        return now, now
    if re.match(r"\d{4}-\d\d-\d\d[ t]\d\d", words):
        moment = datetime.fromisoformat(words.upper())
        return moment, moment
    if clock := _CLOCK.search(words):
        day = _day(words[: clock.start()] or "today", now.date())
        moment = datetime.combine(day, time(int(clock[1]), int(clock[2])))
        return moment, moment
    if (ago := _AGO.fullmatch(words)) and _HOURS_IN[ago[3]] < 24:
        moment = now.astimezone(UTC) - _distance(ago)
        return moment, moment
    day = _day(words, now.date())
    return datetime.combine(day, time.min), datetime.combine(day, time(23, 59, 59))


def _distance(ago: re.Match[str]) -> timedelta:
    word = ago[1] or "a"
    count = int(word) if word.isdigit() else _NUMBERS.index(word) if word in _NUMBERS else 1
    return timedelta(hours=count * _HOURS_IN[ago[3]])


def _day(words: str, today: date) -> date:
    if words in ("today", "yesterday"):
        return today - timedelta(days=words == "yesterday")
    if ago := _AGO.fullmatch(words):
        return today - _distance(ago)
    for weekday, name in enumerate(calendar.day_name):
        if words.removeprefix("last ").removeprefix("on ") in (name.lower(), name[:3].lower()):
            return today - timedelta(days=(today.weekday() - weekday - 1) % 7 + 1)
    from spark_updates.readers.dates import AHEAD, parse_date

    stamp = parse_date(words, reference=datetime.combine(today, time.min) - AHEAD)
    if stamp is None or not stamp.date_only or (stamp.ambiguous and "." not in words):
        raise ValueError(words)
    return stamp.value.date()
