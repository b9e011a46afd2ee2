"""`vllm bench throughput` and `vllm bench latency`, as they print and with `--output-json`.

    Throughput: 7.15 requests/s, 4656.00 total tokens/s, 1072.15 output tokens/s
    Avg latency: 1.52 seconds

Only the throughput's total, which counts prompt tokens too, is in both forms, so that is what is judged.
"""

import re

from spark_updates.model.evidence import Evidence
from spark_updates.model.record import replace
from spark_updates.model.runs import Phase, Run
from spark_updates.readers.benchmarks.figures import NUMBER, delay, positive, rate
from spark_updates.readers.benchmarks.mentions import Mentions, command_option
from spark_updates.readers.benchmarks.results import Results, known
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions

_THROUGHPUT = re.compile(
    rf"Throughput: ({NUMBER}) requests/s, ({NUMBER}) total tokens/s(?:, ({NUMBER}) output tokens/s)?"
)
_LATENCY = re.compile(rf"Avg latency: ({NUMBER}) seconds(?:\n\d\d% percentile latency: .*+)*+")
_COMMAND = "bench (?:throughput|latency)"
_OPTIONS = ("input-len", "output-len", "batch-size", "num-prompts")


def read(document: Document, options: ReadOptions) -> Evidence:
    throughput = Results(document, options, "vllm-throughput", "vllm bench throughput")
    latency = Results(document, options, "vllm-latency", "vllm bench latency")
    for line, record in throughput.records("total_num_tokens", "requests_per_second", "tokens_per_second"):
        throughput.add(_throughput(throughput.blank(line), record["requests_per_second"], record["tokens_per_second"]))
    for line, record in latency.records("avg_latency", "latencies"):
        latency.add(_latency(latency.blank(line), record["avg_latency"]))
    for line, match in throughput.matches(_THROUGHPUT):
        throughput.add(_throughput(throughput.blank(line), *match.groups()))
    for line, match in latency.matches(_LATENCY):
        latency.add(_latency(latency.blank(line), match[1]))
    evidence = throughput.evidence()
    evidence.absorb(latency.evidence())
    models = Mentions(document, command_option(_COMMAND, "--model"))
    given = {name: Mentions(document, command_option(_COMMAND, f"--(?:random-)?{name}")) for name in _OPTIONS}
    evidence.runs = [
        replace(run, model=models.above(run.line), settings=known({k: v.above(run.line) for k, v in given.items()}))
        for run in evidence.runs
    ]
    return evidence


def _throughput(blank: Run, requests: object, total: object, output: object = None) -> Run:
    speed = rate("total_tok_s", total, Phase.OVERALL)
    others = (*rate("output_tok_s", output), *rate("requests_s", requests, unit="req/s"))
    # The only trace of the lengths: prompt and reply together.
    tokens = speed[0].value / per_second if speed and (per_second := positive(requests)) else None
    return replace(blank, metrics=(*speed, *others) if speed else (), prompt_tokens=tokens)


def _latency(blank: Run, seconds: object) -> Run:
    return replace(blank, metrics=tuple(delay("mean_latency_s", seconds, Phase.OVERALL, unit="s")))
