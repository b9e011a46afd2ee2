"""Times that carry no zone, to UTC."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo

import polars as pl

# Outside these years a stamp is damage, and near datetime's own ends arithmetic on it overflows.
FIRST_YEAR, LAST_YEAR = 1969, 2200


def to_utc(stamp: datetime, zone: tzinfo) -> datetime:
    """A stamp that has its own zone keeps it. Raises ValueError for an absurd year."""
    if not FIRST_YEAR <= stamp.year <= LAST_YEAR:
        raise ValueError(f"year {stamp.year} is out of range")
    return (stamp if stamp.tzinfo else stamp.replace(tzinfo=zone)).astimezone(UTC)


def is_plausible(wall: pl.Expr) -> pl.Expr:
    return wall.is_between(datetime(FIRST_YEAR, 1, 1), datetime(LAST_YEAR, 12, 31)).fill_null(False)


def log_to_utc(wall: pl.Series, zone: tzinfo) -> tuple[pl.Series, int]:
    """A log's stamps, in the order written. Also counts those that the zone's spring change skips.

    The autumn hour occurs twice: stamps belong to its second pass once the log has stepped back within it.
    """
    if (fixed := zone.utcoffset(None)) is not None:
        return (wall - fixed).dt.replace_time_zone("UTC"), 0
    days = wall.dt.date()
    offsets = {day: _offset_all_day(day, zone) for day in days.rle().struct.field("value").unique()}
    seconds = days.replace_strict(offsets, return_dtype=pl.Int64) if offsets else pl.Series(dtype=pl.Int64)
    skipped = 0
    if seconds.has_nulls():
        rows = seconds.is_null().arg_true()
        found, skipped = _offsets_across_a_change(wall.gather(rows).to_list(), zone)
        seconds = seconds.scatter(rows, found)
    utc = wall - (seconds * 1_000_000).cast(pl.Duration("us"))
    return utc.dt.replace_time_zone("UTC"), skipped


def _offset(stamp: datetime, zone: tzinfo, fold: int = 0) -> int:
    return int((zone.utcoffset(stamp.replace(fold=fold)) or timedelta()).total_seconds())


def _offset_all_day(day: date, zone: tzinfo) -> int | None:
    first = _offset(datetime.combine(day, time.min), zone)
    return first if first == _offset(datetime.combine(day, time.max), zone, fold=1) else None


def _offsets_across_a_change(stamps: list[datetime], zone: tzinfo) -> tuple[list[int], int]:
    offsets, skipped, second_pass = [], 0, False
    previous = None  # the last stamp, if it was in a repeated hour
    for stamp in stamps:
        before, after = _offset(stamp, zone), _offset(stamp, zone, fold=1)
        same_hour = before > after and previous is not None and abs(previous - stamp).total_seconds() < before - after
        second_pass = same_hour and previous is not None and (second_pass or stamp < previous)
        previous = stamp if before > after else None
        skipped += before < after
        offsets.append(after if second_pass else before)
    return offsets, skipped
