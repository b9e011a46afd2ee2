"""`runs`: the measurements, as understood."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from spark_updates.model.runs import Run, Series
from spark_updates.report.blocks import Block, Heading
from spark_updates.report.style import Style
from spark_updates.report.view import View


@dataclass(frozen=True)
class RunsView(View):
    series: Sequence[Series]

    @property
    def title(self) -> str:
        return "Benchmark runs"

    def blocks(self, style: Style) -> list[Block]:
        return [Heading(series.name) for series in self.series]

    def data(self) -> dict[str, Any]:
        return {"runs": [_run_record(run, series) for series in self.series for run in series.runs]}


def _run_record(run: Run, series: Series) -> dict[str, Any]:
    return {
        "time": run.time,
        "time_source": run.time_source,
        "format": run.format,
        "source": run.source,
        "line": run.line,
        "series": series.name,
        "metrics": {metric.name: metric.value for metric in run.metrics},
        "software": dict(run.software),
        "failed_requests": run.failed_requests,
        "note": run.note,
    }
