"""Finds where a server's speed changed abruptly. The slow drift of a growing context is no step."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

_WIDEST = 30  # windows on each side: five minutes of vLLM's
_SMALLEST_STEP = np.log(1.25)
# With fewer than three on a side, noise cannot be told from a step.
_SMALLEST_LONE_STEP = np.log(1.5)
_STANDARD_ERRORS = 5


def find_steps(values: NDArray[np.float64], least: int) -> list[int]:
    """The indices at which a new level begins, each with at least `least` values on either side."""
    count = len(values)
    levels = np.log(values)
    if count < 2 * least or np.ptp(levels) <= _SMALLEST_STEP:
        return []
    width = min(max(count // 4, least), _WIDEST)
    series = pl.Series(levels)
    medians, means = (
        rolled.to_numpy()[width - 1 :] for rolled in (series.rolling_median(width), series.rolling_mean(width))
    )
    # The median of the neighbours' differences is 0.95 standard deviations, and a median's error 1.25 times a mean's.
    error = np.median(np.abs(np.diff(levels))) / 0.95 * 1.25 * np.sqrt(2 / width)
    smallest = _SMALLEST_LONE_STEP if width < 3 else max(_SMALLEST_STEP, _STANDARD_ERRORS * error)
    candidates = np.flatnonzero(np.abs(medians[width:] - medians[:-width]) > smallest)
    # Medians differ all around a step. Means differ most at the step itself.
    sharpness = np.abs(means[width:] - means[:-width])[candidates]
    taken = np.zeros(count, dtype=bool)
    steps = []
    for index in candidates[np.argsort(-sharpness, kind="stable")] + width:
        if not taken[index]:
            steps.append(int(index))
            taken[index - width + 1 : index + width] = True
    return sorted(steps)
