import numpy as np
import pytest

from spark_updates.model.drops import Pattern
from tests.series.fitting import fitted, noisy

WEEKS = ([50] * 7 + [80] * 7) * 5 + [50] * 7


def patterns(values, **gaps):
    return [drop.pattern for drop in fitted(noisy(values), **gaps).drops]


def test_switching_each_week_is_one_drop():
    fit = fitted(noisy(WEEKS))
    (drop,) = fit.drops
    assert (drop.pattern, drop.spells, drop.first_bad_run, drop.recovered_run) == (Pattern.TWO_SPEEDS, 6, 70, None)
    assert (drop.before, drop.after) == pytest.approx((80, 50), rel=0.02)
    assert drop.probability > 0.9
    assert fit.track.levels == pytest.approx(WEEKS, rel=0.02)
    assert fit.outliers == []


@pytest.mark.parametrize("count", [20, 40, 300, 5000])
@pytest.mark.parametrize("slow", [50, 71])
def test_flipping_from_run_to_run(count, slow):
    assert patterns(np.random.default_rng(2).choice([80, slow], count)) == [Pattern.TWO_SPEEDS]


def test_bursts_of_any_depth():
    values = [value for depth in (60, 45, 64, 52) for value in [80] * 12 + [depth, depth + 3]] + [80] * 5
    (drop,) = fitted(noisy(values)).drops
    assert (drop.pattern, drop.spells, drop.slow_runs) == (Pattern.BURSTS, 4, range(54, 56))


def test_frequent_lone_slow_runs_are_bursts():
    assert patterns(([80] * 6 + [55]) * 10) == [Pattern.BURSTS]


def test_two_dips_are_no_pattern():
    assert patterns(([80] * 7 + [50] * 7) * 2 + [80] * 7) == [None, None]


@pytest.mark.parametrize("repeats", [3, 100])
def test_rare_outliers_are_no_pattern(repeats):
    assert patterns(([80] * 20 + [60] + [80] * 15) * repeats) == []


def test_outliers_do_not_make_a_pattern_of_a_lasting_drop():
    assert patterns(([80] * 6 + [60]) * 2 + [80] * 6 + [60] * 10) == [None]
    assert not any(patterns([80] * 30 + ([60] * 40 + [80]) * 2 + [60] * 40))


def test_spells_that_were_cured_on_purpose_are_no_pattern():
    assert patterns(([80] * 4 + [50] * 4) * 3, cures=[7, 15]) == [None] * 3


def test_a_lasting_drop_after_bursts_is_found_too():
    drops = fitted(noisy(([80] * 8 + [50] * 2) * 4 + [80] * 8 + [55] * 12)).drops
    assert [(drop.pattern, drop.first_bad_run) for drop in drops] == [(Pattern.BURSTS, 38), (None, 48)]


def test_a_lasting_drop_beneath_two_speeds_is_found_too():
    values = np.array(([80.0] * 5 + [45.0] * 5) * 6)
    values[32:] *= 0.9
    drops = fitted(noisy(values)).drops
    assert [(drop.pattern, drop.first_bad_run) for drop in drops] == [(None, 32), (Pattern.TWO_SPEEDS, 55)]


def test_a_spell_a_little_deeper_is_no_drop_of_its_own():
    values = [value for slow in (50, 50, 46, 50, 50) for value in [80] * 7 + [slow] * 7]
    assert patterns(values) == [Pattern.TWO_SPEEDS]
