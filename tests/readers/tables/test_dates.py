from datetime import UTC, datetime, time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spark_updates.readers.dates import date_from_number, find_date, infer_years, parse_clock, parse_date
from tests.builders import NOW, utc


@pytest.mark.parametrize(
    "text",
    [
        "2026-08-16 19:44",
        "2026-08-16T19:44:00Z",
        "2026-08-16T21:44:00.000000000+02:00",
        "2026-08-16 21:44:00 +0200",
        "2026-08-16 19:44:00,000",
        "2026-08-16 19:44:00 UTC",
        "2026-08-16_19-44-00",
        "2026/8/16 19:44",
        "2026年8月16日 19:44",
        "16.08.2026 19:44",
        "16.8.26, 19.44",
        "16/08/2026 19:44:00",
        "8/16/26 7:44 PM",
        "8/16/2026, 7:44:00 p.m.",
        "Aug 16, 2026 at 7:44pm",
        "Sunday, August 16th 2026 19:44",
        "16-Aug-26 19:44",
        "16. August 2026 19:44 Uhr",
        "Sun Aug 16 19:44:00 2026",
        "Sun Aug 16 12:44:00 PM PDT 2026",
        "Sun 16 Aug 2026 09:44:00 PM CEST",
        "Sun Aug 16 23:44:00 +04 2026",
        "Sun, 16 Aug 2026 19:44:00 GMT",
        "Sun Aug 16 2026 21:44:00 GMT+0200 (Central European Summer Time)",
        "20260816-194400",
        "20260816T194400Z",
        "20260816194400",
    ],
)
def test_spellings_of_one_moment(text):
    assert parse_date(text).utc(UTC) == utc("2026-08-16 19:44")


@pytest.mark.parametrize("text", ["12.5", "42", "", "1.2.3", "580.95.05", "2026-13-01", "0001-01-01 10:00", "Aug 16"])
def test_not_dates(text):
    assert parse_date(text) is None


def test_a_day_alone_is_noon():
    stamp = parse_date("16 Aug 2026")
    assert (stamp.value, stamp.date_only, stamp.zone_assumed) == (datetime(2026, 8, 16, 12), True, True)


def test_an_abbreviation_that_names_several_zones_is_no_zone():
    assert parse_date("Sun Aug 16 19:44:00 CST 2026").value == datetime(2026, 8, 16, 19, 44)


def test_day_and_month_that_could_be_swapped():
    assert parse_date("03/04/2026").ambiguous
    told = parse_date("03/04/2026", day_first=True)
    assert (told.value.month, told.ambiguous) == (4, False)
    assert parse_date("13/04/2026", day_first=False) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("results/vllm-0.10.12-20260806-074423.json", "2026-08-06 07:44:23"),
        ("bench_2026-08-06_0744.txt", "2026-08-06 07:44"),
        ("pair-20260806.txt", "2026-08-06 12:00"),
        ("Date: Thu Aug  6 07:44:23 UTC 2026", "2026-08-06 07:44:23"),
        ("August 3, 2026, 5:26pm", "2026-08-03 17:26"),
        ("2026-07-20 12.50 tok/s", "2026-07-20 12:00"),
        ("2026-07-20 1050 tok/s", "2026-07-20 12:00"),
        ("kernel 6.11.10 with 2048 tokens", None),
        ("pp2048 on 10.12.24", None),
        ("took 0.20260806 s", None),
    ],
)
def test_a_date_among_other_text(text, expected):
    stamp = find_date(text)
    assert (stamp and stamp.utc(UTC)) == (expected and utc(expected))


@pytest.mark.parametrize("number", [1786909440, 1786909440_000, 1786909440_000_000_000, 46250.822222])
def test_numbers_that_count_time(number):
    assert date_from_number(number).utc(UTC) == utc("2026-08-16 19:44")


@pytest.mark.parametrize("number", [12.5, 42, -1, 1e300, float("nan")])
def test_other_numbers(number):
    assert date_from_number(number) is None


def test_clocks():
    assert [parse_clock(text) for text in ("12:05 AM", "7pm", "25:00", "12.50")] == [time(0, 5), time(19), None, None]


def test_a_missing_year_is_the_latest_that_is_not_ahead():
    assert [parse_date(text, reference=NOW).value.year for text in ("Aug 16", "24 Dec", "Feb 29")] == [2026, 2025, 2024]


def test_a_log_across_new_year():
    days = [(12, 30), (1, 1), (12, 31), (1, 2)]
    assert infer_years(days, utc("2027-01-05")) == [2026, 2027, 2026, 2027]


@given(st.text("0123456789-/.:, TZ+AugPMſİ٣", max_size=30))
def test_any_text_is_a_usable_date_or_none(text):
    for stamp in (parse_date(text, reference=NOW), find_date(text)):
        assert stamp is None or stamp.utc(UTC).tzinfo is UTC
