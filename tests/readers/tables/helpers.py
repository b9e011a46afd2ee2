from pathlib import Path

from spark_updates.readers.format import TableHints
from spark_updates.series.grouping import group_series
from tests.builders import read

SAMPLES = Path(__file__).parents[2] / "samples/tables"


def table(content, **hints):
    return read(content, table=TableHints(**hints))


def sample(name):
    return read((SAMPLES / name).read_bytes())


def figures(evidence):
    return [{metric.name: metric.value for metric in run.metrics} for run in evidence.runs]


def points(evidence):
    """Each run's time and main figure."""
    return [(run.time and f"{run.time:%m-%d %H:%M}", run.metrics[0].value) for run in evidence.runs]


def series_values(evidence):
    return [[run.metrics[0].value for run in series.runs] for series in group_series(evidence.runs)]
