from zoneinfo import ZoneInfo

import pytest

from spark_updates.cli.when import parse_when
from spark_updates.model.errors import UsageError
from tests.builders import utc

TUESDAY_NOON = utc("2026-07-28 10:00")
BERLIN = ZoneInfo("Europe/Berlin")


@pytest.mark.parametrize(
    ("text", "start", "hours"),
    [
        ("2026-07-20", "2026-07-19 22:00", 24),
        ("2026-07-20 18:30", "2026-07-20 16:30", 0),
        ("2026-07-20T18:30Z", "2026-07-20 18:30", 0),
        ("yesterday", "2026-07-26 22:00", 24),
        ("yesterday 9:15", "2026-07-27 07:15", 0),
        ("Last Tuesday", "2026-07-20 22:00", 24),
        ("fri", "2026-07-23 22:00", 24),
        ("3 days ago", "2026-07-24 22:00", 24),
        ("a week ago", "2026-07-20 22:00", 24),
        ("last week", "2026-07-20 22:00", 24),
        ("two hours ago", "2026-07-28 08:00", 0),
        ("July 20th", "2026-07-19 22:00", 24),
        ("03.04.2026", "2026-04-02 22:00", 24),
        ("Jul 29", "2025-07-28 22:00", 24),
        ("20 Dec", "2025-12-19 23:00", 24),
    ],
)
def test_spellings(text, start, hours):
    when = parse_when("--good", text, BERLIN, TUESDAY_NOON)
    assert (when.start, round((when.end - when.start).total_seconds() / 3600)) == (utc(start), hours)


@pytest.mark.parametrize("text", ["", "soon", "03/04/2026", "2026-13-01", "9999 years ago", "0001-01-01"])
def test_what_cannot_be_read_names_the_flag(text):
    with pytest.raises(UsageError, match="--bad: cannot read"):
        parse_when("--bad", text, BERLIN, TUESDAY_NOON)
