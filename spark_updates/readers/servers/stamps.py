"""The time and the service of a log line, whatever was put in front of it.

llm-1  | 2026-07-23T07:14:22.123456789Z INFO 07-23 07:14:22 ...
{"log":"INFO 07-23 07:14:22 ...\\n","stream":"stdout","time":"2026-07-23T07:14:22.123456789Z"}
Jul 23 07:14:22 host llama-server[812]: ...
"""

from calendar import isleap
from datetime import date, datetime, timedelta

import polars as pl

from spark_updates.model.wording import listed
from spark_updates.readers.clock import FIRST_YEAR, LAST_YEAR, log_to_utc
from spark_updates.readers.dates import find_date, infer_years
from spark_updates.readers.format import Caveat, ReadOptions
from spark_updates.sources.source import Source

# The first on a line wins, and docker's or the journal's comes before the engine's own.
_STAMP = (
    r"(?:(?:20[0-9]{2}-)?[0-9]{2}-[0-9]{2}[ T]|[A-Z][a-z]{2} [ 0-9]?[0-9] )[0-9]{2}:[0-9]{2}:[0-9]{2}"
    r"(?:(?:\.[0-9]{1,9})?(?:Z|[+-][0-9]{2}:?[0-9]{2}))?"
)
_SERVICE = r"^[> ]*([A-Za-z][A-Za-z0-9_.-]*) +\| "
_LEAP_YEAR = 2000


def located(lines: pl.DataFrame) -> pl.DataFrame:
    """Adds `stamp` (as written) and `service` (Compose's name for it, or ""), and opens docker's json-file lines."""
    text = pl.col("text")
    wrapped = text.str.starts_with('{"log":')
    if lines.select(wrapped.any()).item():
        inner = pl.concat_str(text.str.json_path_match("$.time"), text.str.json_path_match("$.log"), separator=" ")
        plain = inner.str.replace_all(r"\x1b\[[0-9;]*m|[\r\n]", "")
        lines = lines.with_columns(text=pl.when(wrapped).then(plain.fill_null(text)).otherwise(text))
    service = pl.when(text.str.contains(" | ", literal=True)).then(text).str.extract(_SERVICE)
    return lines.with_columns(stamp=text.str.extract(_STAMP, 0), service=service.fill_null(""))


def dated(rows: pl.DataFrame, source: Source, options: ReadOptions) -> tuple[pl.DataFrame, list[str]]:
    """Replaces `stamp` with `time` (UTC, or null) and `zone_assumed`. Also gives what to say of an inferred year."""
    stamp = pl.col("stamp")
    length, has_month_name = stamp.str.len_bytes(), stamp >= "A"
    with_year = pl.when((length >= 19) & ~has_month_name).then(stamp).str.replace("T", " ", literal=True)
    rows = rows.with_columns(
        exact=_parsed(pl.when(length > 19).then(with_year).str.replace("Z", "+00:00"), "%F %T%.f%z", "UTC"),
        wall=_parsed(with_year.str.head(19), "%F %T"),
        yearless=pl.coalesce(
            _parsed(f"{_LEAP_YEAR}-" + pl.when((length < 19) & ~has_month_name).then(stamp), "%F %T"),
            _parsed(f"{_LEAP_YEAR} " + pl.when(has_month_name).then(stamp), "%Y %b %e %T"),
        ),
    )
    warnings = []
    if rows["yearless"].is_not_null().any():
        rows, warning = _with_years(rows, source, options)
        warnings.append(warning)
    known = rows["wall"].is_not_null().arg_true()
    local = (
        rows["exact"].clear(rows.height).scatter(known, log_to_utc(rows["wall"].gather(known), options.runs_zone)[0])
    )
    rows = rows.with_columns(time=pl.coalesce("exact", local), zone_assumed=pl.col("exact").is_null())
    return rows.drop("stamp", "exact", "wall", "yearless"), warnings


def _parsed(text: pl.Expr, layout: str, zone: str | None = None) -> pl.Expr:
    return text.str.to_datetime(layout, strict=False, time_unit="us", time_zone=zone, cache=False)


def _with_years(rows: pl.DataFrame, source: Source, options: ReadOptions) -> tuple[pl.DataFrame, str]:
    """Works on each stretch of lines with the same day, of which there are few."""
    rows = rows.with_columns(day=pl.coalesce("wall", "yearless").forward_fill().backward_fill().dt.date())
    stretch = rows["day"].rle_id()
    firsts = rows.filter(stretch.is_first_distinct())
    days: list[date] = firsts["day"].to_list()
    reference, basis = _reference(source, options)
    years = infer_years(((day.month, day.day) for day in days), reference)
    if (stated := firsts["wall"].is_not_null().arg_true()).len():
        error = days[stated[-1]].year - years[stated[-1]]
        years, basis = [year + error for year in years], "its other dates"
    shifts = pl.Series([_shift_to(year, day) for year, day in zip(years, days, strict=True)], dtype=pl.Duration("us"))
    rows = rows.with_columns(wall=pl.coalesce("wall", pl.col("yearless") + shifts.gather(stretch)))
    used = listed(map(str, sorted(set(years))), most=3)
    warning = f"{source.name}: its times have no year; inferred {used} from {basis}. `docker logs -t` gives full times."
    return rows.drop("day"), Caveat("no year", warning)


def _reference(source: Source, options: ReadOptions) -> tuple[datetime, str]:
    """A time that lies less than a year after the log's end, and where it comes from."""
    if named := find_date(source.name.rpartition("/")[2]):
        return min(named.utc(options.runs_zone) + timedelta(days=180), options.now), "the file's name"
    if source.modified:
        return min(source.modified, options.now), "the file's modification time"
    return options.now, "today's date"


def _shift_to(year: int, day: date) -> timedelta | None:
    exists = FIRST_YEAR <= year <= LAST_YEAR and (isleap(year) or (day.month, day.day) != (2, 29))
    return day.replace(year=year) - day if exists else None
