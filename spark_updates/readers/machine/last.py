"""`last` and `wtmpdb last`, with or without -F, -w, -x, -i, -a and --time-format iso.

    reboot   system boot  6.17.0-1029-nvidia Mon Jul 27 17:40:02 2026   still running
    reboot   system boot  6.17.0-1026-nvid Thu Jul 23 18:20 - 17:38 (3+23:18)

    wtmp begins Wed Jul  1 08:00:11 2026

Without -F there is no year. The weekday and the last line settle it.
"""

import calendar
import re
from datetime import datetime, timedelta, tzinfo

from spark_updates.model.evidence import Evidence
from spark_updates.model.machine import Boot
from spark_updates.readers.clock import to_utc
from spark_updates.readers.dates import parse_date
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions, unreadable_lines
from spark_updates.readers.machine.boots import as_release, clock_was_set, trusted_boots, unset_clock

_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_STAMP = re.compile(
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d\d:?\d\d"
    rf"|(?P<weekday>{'|'.join(_WEEKDAYS)}) \w{{3}} \d\d? \d\d:\d\d(?:(?P<year>:\d\d \d{{4}})|(?![:\d]))"
)
_BOOT = re.compile(r"`?reboot system boot\b")
_OTHER_ROW = re.compile(r"\S+ (?:system down|\(to lvl .\)|(?:pts/|tty|seat|:)\d+|login screen) ")
_BEGINS = re.compile(r"\S*wtmp\S* begins (.*)")
_LONGEST_ROW = 500
_CALENDAR_REPEATS_IN = 28  # years


def read(document: Document, options: ReadOptions) -> Evidence:
    lines = [" ".join(line[:_LONGEST_ROW].split()) for line in document.lines]
    boots, broken = [], []
    begins = None
    # From the bottom, since a listing ends with the date that it begins at.
    for number, line in reversed(list(enumerate(lines, 1))):
        stamp = _STAMP.search(line)
        if footer := _BEGINS.fullmatch(line):
            first = parse_date(footer[1])
            begins = first.utc(options.zone) if first and clock_was_set(first.value) else None
        elif _BOOT.match(line):
            time = _time(stamp, begins, options) if stamp else None
            if time:
                kernel = next(filter(None, map(as_release, line.split())), None)
                boots.append(Boot(time, kernel, source=document.name))
            else:
                broken.append(number)
        elif not (stamp and _OTHER_ROW.match(line)):
            continue
        document.claim([number])
    evidence = trusted_boots(boots, document.name)
    if broken:
        evidence.warnings.append(unreadable_lines(document.source, "`last` output", broken[::-1]))
    return evidence


def _time(stamp: re.Match[str], begins: datetime | None, options: ReadOptions) -> datetime | None:
    if stamp["year"] or not stamp["weekday"]:
        whole = parse_date(stamp[0])
        return whole.utc(options.zone) if whole else None
    yearless = parse_date(stamp[0], reference=options.now)
    if yearless is None:
        return None
    weekday = _WEEKDAYS.index(stamp["weekday"])
    if (start := unset_clock(yearless.value, options.zone)) and start.weekday() == weekday:
        return start
    times = _on_weekday(yearless.value, weekday, options.zone)
    since_it_began = [time for time in times if begins and time > begins - timedelta(days=1)]
    return min(since_it_began) if since_it_began else max(times, default=None)


def _on_weekday(latest: datetime, weekday: int, zone: tzinfo) -> list[datetime]:
    """This day and time in each recent year that puts it on the weekday."""
    years = range(latest.year - _CALENDAR_REPEATS_IN, latest.year + 1)
    days = (
        latest.replace(year=year) for year in years if calendar.isleap(year) or (latest.month, latest.day) != (2, 29)
    )
    return [to_utc(day, zone) for day in days if day.weekday() == weekday]
