import numpy as np
import pytest

from spark_updates.model.record import replace
from spark_updates.model.runs import Metric, Phase
from spark_updates.series.drops import fit_track
from spark_updates.series.phases import compare_phases, phase_changes
from spark_updates.series.tracks import judged_tracks
from tests.series.fitting import latency, series_of, speed

SERIES = series_of(*((speed(value), latency(200)) for value in (80, 80, 80, 60, 60, 60)))
(DROP,) = fit_track(judged_tracks(SERIES)[0], np.ones(5)).drops


def test_a_derived_step_time_stays_on_the_original_runs():
    series = series_of(*((speed(100), Metric("accept_length", size, "", True, Phase.ACCEPTANCE)) for size in (2, 3)))
    (track,) = judged_tracks(series)
    assert (track.metric.phase, track.values, track.series.runs) == (Phase.STEP, (20, 30), series.runs)


def test_each_phase_is_compared_across_the_drop():
    assert phase_changes(SERIES, DROP, []) == {Phase.OVERALL: -0.25, Phase.PREFILL: 0}
    table = compare_phases(SERIES, DROP)
    assert table.times is None
    assert [(row.values, row.gain) for row in table.rows] == [([80, 60], -0.25), ([200, 200], 0)]


def test_a_few_runs_get_a_column_each():
    table = compare_phases(series_of((latency(100),), (latency(125),)), None)
    assert (table.times, table.rows[0].gain) == ((None, None), pytest.approx(-0.2))


def test_a_remembered_speed_has_no_runs_before_it():
    remembered = replace(DROP, first_bad_run=0)
    assert phase_changes(SERIES, remembered, []) == {}
    assert compare_phases(SERIES, remembered).rows[0].values == [None, 80]
