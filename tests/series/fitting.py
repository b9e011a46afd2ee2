import numpy as np

from spark_updates.model.drops import Fit
from spark_updates.model.runs import Metric, Phase, Run, Series
from spark_updates.series.drops import fit_track
from spark_updates.series.tracks import judged_tracks


def series_of(*figures: tuple[Metric, ...]) -> Series:
    return Series("model", tuple(Run("csv", "table", "a.csv", 1, metrics) for metrics in figures), dated=False)


def speed(value: float) -> Metric:
    return Metric("tok_s", value, "tok/s", True, Phase.OVERALL)


def latency(value: float) -> Metric:
    return Metric("ttft_ms", value, "ms", False, Phase.PREFILL)


def fitted(values, weights=None, metric=speed, **gaps) -> Fit:
    (track,) = judged_tracks(series_of(*((metric(value),) for value in values)))
    return fit_track(track, np.array(weights or [0.2] * (len(values) - 1)), **gaps)


def noisy(values, scale=0.006, seed=1) -> list[float]:
    return (values * np.exp(scale * np.random.default_rng(seed).standard_t(4, len(values)))).tolist()
