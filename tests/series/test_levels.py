import numpy as np
import pytest

from spark_updates.series.levels import find_shifts, jumps


def drops_in(speeds):
    odds = np.full(len(speeds) - 1, 0.5 / len(speeds))
    return sorted(jump.gap + 1 for jump in jumps(find_shifts(speeds, odds, odds, 0.015).drop, 0.7))


def noise(count, scale=0.01):
    return scale * np.random.default_rng(1).standard_t(4, count)


@pytest.mark.parametrize(("count", "start"), [(8, 5), (100, 37), (1000, 411), (1000, 996), (100_000, 61_234)])
def test_a_step_is_placed_exactly(count, start):
    speeds = noise(count)
    speeds[start:] -= 0.2
    assert drops_in(speeds) == [start]


@pytest.mark.parametrize("count", [30, 300, 100_000])
def test_noise_and_outliers_are_no_step(count):
    speeds = noise(count)
    speeds[10::40] -= 0.3
    assert drops_in(speeds) == []


def test_flipping_between_two_speeds_is_no_step():
    assert drops_in(noise(300) - 0.4 * np.random.default_rng(2).integers(0, 2, 300)) == []


def test_correlated_noise_is_no_step():
    speeds = noise(300, 0.015)
    for run in range(1, len(speeds)):
        speeds[run] += 0.8 * speeds[run - 1]
    assert drops_in(speeds) == []
