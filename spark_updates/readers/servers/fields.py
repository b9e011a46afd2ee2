"""Figures that follow a label in a log line."""

import polars as pl


def number_after(label: str, then: str = "") -> pl.Expr:
    """Null unless something follows the figure, since a line may be cut in the middle of one."""
    pattern = rf"{label} *([0-9]{{1,9}}(?:\.[0-9]+)?){then or '[^0-9.]'}"
    return pl.col("text").str.extract(pattern).cast(pl.Float64)


def step_ms(tokens_per_step: pl.Expr) -> pl.Expr:
    step = 1000 * pl.col("concurrency") * tokens_per_step / pl.col("speed")
    return pl.when(step.is_finite() & (step > 0)).then(step)


def follows_closely(seconds: int, *stream: str) -> pl.Expr:
    """Whether a row comes soon after the one before it. Rows with no time are taken to."""
    gap = pl.col("time").diff().dt.total_seconds().is_between(0, seconds).fill_null(True)
    return (gap & (pl.int_range(pl.len()) > 0)).over(*stream)
