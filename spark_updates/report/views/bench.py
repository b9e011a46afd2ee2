"""`bench`: one new run, beside the earlier ones."""

from collections.abc import Iterable, Sequence
from statistics import median
from typing import Any

from spark_updates.bench.compare import Comparison
from spark_updates.bench.measure import Measurement, Sample
from spark_updates.model.drops import Drop
from spark_updates.model.machine import GpuReading
from spark_updates.model.runs import Metric, Phase, Run
from spark_updates.model.wording import counted, figure, listed
from spark_updates.report.blocks import Block, Headline, Paragraph, Table
from spark_updates.report.gauges import Gauge, blame_gauges
from spark_updates.report.records import drop_record, run_record
from spark_updates.report.style import Style
from spark_updates.report.view import View
from spark_updates.report.wording.headline import headline
from spark_updates.report.wording.telling import Telling

_LABELS = {
    "decode_tok_s": "decode tok/s",
    "prefill_tok_s": "prefill tok/s",
    "ttft_ms": "first token ms",
    "step_ms": "ms per step",
    "acceptance_rate_pct": "drafts accepted %",
}
_PHASES = {
    Phase.DECODE: "decode",
    Phase.PREFILL: "prefill speed",
    Phase.STEP: "the rate of engine steps",
    Phase.ACCEPTANCE: "draft acceptance",
}
_AFTER_A_FIRST_RUN = (
    "If this is its usual speed, run `spark-updates bench` again before and after each update, or let "
    "`spark-updates watch install` do it nightly. If it used to be faster, run `spark-updates blame --was FIGURE`."
)
_AFTER_A_SLOW_START = (
    "As you call it slow, matching this run will not mean that it is well. "
    "Run `spark-updates blame --was FIGURE` with the speed you remember."
)


class BenchView(View, frozen=True):
    url: str
    measurement: Measurement
    comparison: Comparison

    @property
    def run(self) -> Run:
        return self.comparison.run

    @property
    def summary(self) -> str:
        comparison = self.comparison
        return headline(Telling(comparison.blame, comparison.question, self.case.evidence, comparison.machine))

    @property
    def title(self) -> str:
        return f"{figure(self.run.metrics[0].value)} tok/s from {self.run.model}"

    @property
    def drops(self) -> Sequence[Drop]:
        return self.comparison.blame.drops

    def blocks(self, style: Style) -> list[Block]:
        run = self.run
        requests = counted(len(self.measurement.samples), "request")
        software = ", ".join(text if key == "engine" else f"{key} {text}" for key, text in run.software.items())
        facts = (
            f"Median of {requests} to {self.url}" + (f" ({software})." if software else "."),
            _under_load(run.gpu) if run.gpu else "",
            f"To remove this run: `spark-updates forget {run.source}`.",
        )
        blocks: list[Block] = [self._headline(), self._table()]
        if self.comparison.needs_a_look:
            blocks.append(Paragraph(f"{self.summary} `spark-updates blame` shows the evidence and what to try."))
        elif not self.comparison.earlier:
            blocks.append(Paragraph(_AFTER_A_SLOW_START if self.comparison.called_slow else _AFTER_A_FIRST_RUN))
        return [*blocks, Paragraph(" ".join(filter(None, facts)), quiet=True)]

    def data(self) -> dict[str, Any]:
        blame = self.comparison.blame
        return {
            "url": self.url,
            "run": run_record(self.run, self.comparison.series),
            "spreads": {metric.name: metric.spread for metric in self.run.metrics},
            "requests": [_request_record(sample) for sample in self.measurement.samples],
            "earlier_runs": len(self.comparison.earlier),
            "in_a_drop": self.comparison.in_a_drop,
            "verdict": blame.verdict,
            "summary": self.summary,
            "drops": [drop_record(drop) for drop in self.drops],
        }

    def gauges(self) -> Iterable[Gauge]:
        return blame_gauges(self.comparison.blame, self.case.evidence)

    def rows(self) -> list[Sequence[object]]:
        return [("metric", "value", "spread"), *((item.name, item.value, item.spread) for item in self.run.metrics)]

    def _headline(self) -> Headline:
        if not self.comparison.earlier:
            return Headline(f"{self.title}. Saved as the first run.", "first run")
        if self.comparison.in_a_drop:
            return Headline(f"{self.title}. {self._what_slowed()}", "drop", "bad")
        if self.comparison.needs_a_look:
            return Headline(f"{self.title}.", "unsure")
        earlier = counted(len(self.comparison.earlier), "earlier run")
        if self.comparison.called_slow:
            return Headline(f"{self.title}. No slower than {earlier}, but you have called it slow.", "unsure")
        return Headline(f"{self.title}. No drop beyond noise against {earlier}.", "no drop", "good")

    def _what_slowed(self) -> str:
        """The title's figure is decode's, which may be as fast as ever."""
        phases = self.comparison.slowed_phases
        named = listed(words for phase, words in _PHASES.items() if phase in phases)
        return f"Slower than it was in {named}." if Phase.DECODE in phases else f"{named.capitalize()} fell."

    def _table(self) -> Table:
        header = ["", "this run", "spread", *(["last run", "earlier median"] if self.comparison.earlier else [])]
        return Table(header, [self._row(metric)[: len(header)] for metric in self.run.metrics], range(1, len(header)))

    def _row(self, metric: Metric) -> list[str]:
        earlier = [{item.name: item.value for item in run.metrics}.get(metric.name) for run in self.comparison.earlier]
        known = [value for value in earlier if value is not None]
        values = (metric.value, metric.spread, earlier[-1] if earlier else None, median(known) if known else None)
        return [_LABELS[metric.name], *("-" if value is None else figure(value) for value in values)]


def _under_load(gpu: GpuReading) -> str:
    figures = ((gpu.sm_clock_mhz, " MHz"), (gpu.power_w, " W"), (gpu.temperature_c, " C"), (gpu.utilisation, "% busy"))
    known = [*(f"{value:.0f}{unit}" for value, unit in figures if value is not None), *gpu.throttle_reasons]
    return f"GPU under load: {', '.join(known)}." if known else ""


def _request_record(sample: Sample) -> dict[str, Any]:
    reply = sample.reply
    return {
        "prompt_tokens": reply.prompt_tokens,
        "output_tokens": reply.output_tokens,
        "chunks": len(reply.chunks),
        "ttft_ms": round(1000 * reply.first_token_seconds, 3),
        "decode_tok_s": round(reply.decode_tok_s, 3),
    }
