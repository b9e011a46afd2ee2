"""The time and the service of a log line, whatever was put in front of it.

llm-1  | 2026-07-23T07:14:22.123456789Z INFO 07-23 07:14:22 ...
{"log":"INFO 07-23 07:14:22 ...\\n","stream":"stdout","time":"2026-07-23T07:14:22.123456789Z"}
Jul 23 07:14:22 host llama-server[812]: ...
"""

from datetime import timedelta

import polars as pl

from spark_updates.model.wording import listed
from spark_updates.readers.clock import FIRST_YEAR, LAST_YEAR, log_to_utc
from spark_updates.readers.dates import find_date, infer_years
from spark_updates.readers.format import ReadOptions
from spark_updates.sources.source import Source

# The first on a line wins, and docker's or the journal's comes before the engine's own.
_STAMP = (
    r"(?:(?:[0-9]{4}-)?[0-9]{2}-[0-9]{2}[ T]|[A-Z][a-z]{2} [ 0-9]?[0-9] )[0-9]{2}:[0-9]{2}:[0-9]{2}"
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
    return lines.with_columns(stamp=text.str.extract(_STAMP, 0), service=text.str.extract(_SERVICE).fill_null(""))


def dated(rows: pl.DataFrame, source: Source, options: ReadOptions) -> tuple[pl.DataFrame, list[str]]:
    """Replaces `stamp` with `time` (UTC, or null) and `zone_assumed`. Also gives what to say of an inferred year."""
    stamp = pl.col("stamp").str.replace("T", " ", literal=True)
    has_year, has_month_name = stamp.str.contains("^[0-9]{4}"), stamp.str.contains("^[A-Z]")
    has_zone = has_year & (stamp.str.len_bytes() > 19)
    in_leap_year = f"{_LEAP_YEAR}-" + stamp
    rows = rows.with_columns(
        exact=_parsed(pl.when(has_zone).then(stamp).str.replace("Z", "+00:00"), "%F %T%.f%z", "UTC"),
        wall=_parsed(pl.when(has_year).then(stamp.str.head(19)), "%F %T"),
        yearless=pl.coalesce(
            _parsed(pl.when(~has_year & ~has_month_name).then(in_leap_year.str.head(19)), "%F %T"),
            _parsed(pl.when(has_month_name).then(in_leap_year), "%Y-%b %e %T"),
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
    time = text.str.to_datetime(layout, strict=False, time_unit="us", time_zone=zone, cache=False)
    return pl.when(time.dt.year().is_between(FIRST_YEAR, LAST_YEAR)).then(time)


def _with_years(rows: pl.DataFrame, source: Source, options: ReadOptions) -> tuple[pl.DataFrame, str]:
    either = pl.coalesce("wall", "yearless").forward_fill().backward_fill()
    rows = rows.with_columns(day=either.dt.date()).with_columns(stretch=pl.col("day").rle_id())
    days = rows.filter(pl.col("stretch").is_first_distinct())["day"]
    if named := find_date(source.name.rpartition("/")[2]):
        reference, basis = named.utc(options.runs_zone) + timedelta(days=180), "the file's name"
    elif source.modified:
        reference, basis = min(source.modified, options.now), "the file's modification time"
    else:
        reference, basis = options.now, "today's date"
    inferred = infer_years(zip(days.dt.month(), days.dt.day(), strict=True), reference)
    years = pl.Series(inferred).gather(rows["stretch"])
    if (stated := rows["wall"].dt.year() - years).is_not_null().any():
        years, basis = years + stated.drop_nulls()[-1], "its other dates"
    years = years.clip(FIRST_YEAR, LAST_YEAR)
    completed = _parsed(pl.lit(years).cast(pl.String) + pl.col("yearless").cast(pl.String).str.slice(4, 15), "%F %T")
    used = listed(map(str, years.filter(rows["yearless"].is_not_null()).unique().sort()), most=3)
    warning = f"{source.name}: its times have no year; inferred {used} from {basis}. `docker logs -t` gives full times."
    return rows.with_columns(wall=pl.coalesce("wall", completed)).drop("day", "stretch"), warning
