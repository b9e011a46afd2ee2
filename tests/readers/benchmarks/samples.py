from pathlib import Path

from spark_updates.series.grouping import group_series
from tests.builders import read

FOLDER = Path(__file__).parents[2] / "samples" / "tools"


def sample(name):
    return (FOLDER / name).read_text()


def runs_in(*texts, **options):
    """The runs of several files, none of which may give a warning."""
    found = [read(text, f"file{index}", **options) for index, text in enumerate(texts)]
    assert [warning for evidence in found for warning in evidence.warnings] == []
    return [run for evidence in found for run in evidence.runs]


def series_sizes(*texts):
    return sorted(len(series.runs) for series in group_series(runs_in(*texts)))


def judged(run):
    return {
        metric.phase.value: metric.value
        for metric in run.metrics
        if metric.phase and run.metric(metric.phase) is metric
    }
