"""One stream cannot decode faster than the GPU can read the weights: bandwidth over bytes per token."""

import re
from collections.abc import Sequence
from statistics import median

from spark_updates.blame import priors
from spark_updates.knowledge.gpus import Gpu, find_gpu
from spark_updates.knowledge.models import bytes_per_token
from spark_updates.model.errors import UsageError
from spark_updates.model.evidence import Evidence
from spark_updates.model.hypothesis import Ceiling
from spark_updates.model.machine import Fact
from spark_updates.model.runs import Phase, Run, Series
from spark_updates.model.wording import listed

# Sizes from names are rounded, and the embedding table is not read. Beyond this, the size is wrong.
_HIGHEST_SHARE = 1.1

_FIGURE = re.compile(r"([0-9]{1,6}(?:\.[0-9]{1,3})?) ?(?:([GT])B(?:/s|ps)?)?", re.IGNORECASE)
# With no concurrency set, these send requests without waiting for replies.
_LOAD_GENERATORS = ("vllm bench serve", "sglang bench_serving", "guidellm", "aiperf")
_SPECULATION = re.compile(r"specul|draft|^spec-type|(?<![a-z])(?:mtp|eagle|dflash|ngram)(?![a-z])")
_SEVERAL_GPUS = re.compile(r"(?:tensor|pipeline|data).parallel|^(?:tp|pp|nnodes|nodes|gpus|tensor.split)$")
_OFFLOADING = re.compile(r"cpu.moe|cpu.offload|override.tensor|^(?:ncmoe|ot)$")
_OFF = ("", "0", "0.00", "off", "no", "none", "false", "auto")


def identify_gpu(evidence: Evidence, gpus: Sequence[Gpu], named: str | None) -> Gpu | None:
    """`named` is the value of --gpu. Evidence that points to two different GPUs identifies none."""
    if named is not None:
        return _from_flag(named.strip(), gpus)
    reported = {run.gpu_name for run in evidence.runs} | {reading.name for reading in evidence.gpu_readings}
    reported.add(evidence.facts.get(Fact.GPU))
    found = {find_gpu(name, gpus) for name in set(filter(None, reported)) or set(evidence.gpus_mentioned)}
    return found.pop() if len(found) == 1 else None


def check_bandwidth(series: Sequence[Series], gpu: Gpu) -> list[Ceiling]:
    """A ceiling for each series to which one applies and whose model's size is known."""
    return [ceiling for one in series if (ceiling := _ceiling(one, gpu))]


def far_under_ceiling(series: Sequence[Series], gpu: Gpu) -> Ceiling | None:
    """The furthest, unless some series shows that the machine can do better."""
    ceilings = [item for item in check_bandwidth(series, gpu) if item.limit <= priors.OVERHEAD_BOUND_TOK_S]
    is_far = all(item.share < priors.FAR_UNDER_CEILING for item in ceilings)
    return min(ceilings, key=lambda item: item.share, default=None) if is_far else None


def _from_flag(text: str, gpus: Sequence[Gpu]) -> Gpu:
    # Tried as a name first: 4090 is a card, not a bandwidth.
    if gpu := find_gpu(text, gpus) or find_gpu(f"RTX {text}", gpus) or find_gpu(f"DGX {text}", gpus):
        return gpu
    figure = _FIGURE.fullmatch(text)
    if figure and float(figure[1]) > 0 and (figure[2] or not re.fullmatch(r"[1-5]0[5-9]0", text)):
        return Gpu("this GPU", float(figure[1]) * (1000 if figure[2] in ("T", "t") else 1))
    known = listed(dict.fromkeys(gpu.name for gpu in gpus), last="or")
    raise UsageError(f"--gpu {text}: unknown GPU. Give its memory bandwidth, as in --gpu 273GB/s, or one of {known}.")


def _ceiling(series: Series, gpu: Gpu) -> Ceiling | None:
    last = series.runs[-1]
    speeds = [speed for run in series.runs if (speed := _decode_speed(run))]
    if not speeds or not all(map(_is_one_plain_stream, series.runs)):
        return None
    name = " ".join([last.model or "", *last.workload.values()])
    quantisation = last.settings.get("quantization", "")
    size = bytes_per_token(name, quantisation, last.model_bytes, last.model_parameters)
    if not size:
        return None
    ceiling = Ceiling(series, median(speeds), gpu.gb_per_second, size / 1e9)
    return ceiling if max(speeds) <= ceiling.limit * _HIGHEST_SHARE else None


def _decode_speed(run: Run) -> float | None:
    """An overall speed includes the prompt's time, so it can only understate the share reached."""
    decode, overall = run.metric(Phase.DECODE), run.metric(Phase.OVERALL)
    if decode and decode.unit == "ms" and decode.value > 0:
        return 1000 / decode.value
    metric = decode or (None if run.rate_limited else overall)
    return metric.value if metric and metric.unit == "tok/s" and "total" not in metric.name else None


def _is_one_plain_stream(run: Run) -> bool:
    one_stream = run.concurrency == 1 or (run.concurrency is None and run.tool not in _LOAD_GENERATORS)
    if not one_stream or run.metric(Phase.ACCEPTANCE) or _SPECULATION.search((run.model or "").lower()):
        return False
    for key, value in (*run.workload.items(), *run.settings.items()):
        key, value = key.lower(), value.lower()
        if value not in _OFF and (_SPECULATION.search(key) or _OFFLOADING.search(key)):
            return False
        if value not in (*_OFF, "1") and _SEVERAL_GPUS.search(key):
            return False
    return "," not in (run.gpu_name or "")
