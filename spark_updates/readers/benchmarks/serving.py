"""A serving benchmark's figures to a run. vLLM's client and SGLang's, which grew from it, share their names."""

from collections.abc import Mapping

from spark_updates.model.record import replace
from spark_updates.model.runs import Metric, Phase, Run
from spark_updates.readers.benchmarks.figures import count, delay, number, positive, rate
from spark_updates.readers.benchmarks.results import known
from spark_updates.readers.json_values import as_text

VLLM, SGLANG = "vllm bench serve", "sglang bench_serving"


def serving_run(blank: Run, figures: Mapping[str, object]) -> Run:
    """`figures` has the keys of vLLM's JSON. `max_concurrency` is absent if unknown, and None if there was no cap."""
    completed = count(figures.get("completed"))
    unanswered = max(count(figures.get("num_prompts")) - completed, 0) if completed else 0
    failed = count(figures["failed"]) if "failed" in figures else unanswered
    offered = positive(figures.get("request_rate"))
    cap = count(figures.get("max_concurrency")) or None
    speculating = any(
        number(figures.get(f"spec_decode_acceptance_{part}")) is not None for part in ("rate", "length")
    ) or bool(figures.get("speculative_algorithm"))
    # With no rate, every request that the cap allows is sent at once, so their number is part of the load.
    sent = completed + failed
    at_once = min(cap or sent, sent) if sent and not offered and "max_concurrency" in figures else None
    settings = {
        "requests at once": at_once,
        "dataset": figures.get("dataset_name"),
        "burstiness": positive(figures.get("burstiness")) if offered else None,
        "temperature": number(figures.get("temperature")),
    }
    return replace(
        blank,
        metrics=_metrics(figures, speculating, blank.tool == SGLANG),
        model=as_text(figures.get("model_id")),
        concurrency=cap or (1 if at_once == 1 else None),
        prompt_tokens=_each(figures.get("total_input_tokens"), completed),
        output_tokens=_each(figures.get("total_output_tokens"), completed),
        workload=known({"request rate": offered_rate(offered), "speculation": "on" if speculating else None}),
        settings={**blank.settings, **known(settings)},
        rate_limited=offered is not None,
        failed_requests=failed,
    )


def offered_rate(per_second: float | None) -> str | None:
    """To the two decimals that the text report keeps, so that it and the JSON agree."""
    return f"{round(per_second, 2) or per_second:g}/s" if per_second else None


def _each(total: object, requests: int) -> float | None:
    tokens = positive(total)
    return tokens / requests if tokens and requests else None


def _metrics(figures: Mapping[str, object], speculating: bool, sglang: bool) -> tuple[Metric, ...]:
    # Under speculation vLLM's ITL is the time of one engine step. SGLang's is per step or per token, by backend.
    # Some SGLang versions print no TPOT.
    decode = "median_itl_ms" if sglang and not speculating else "median_tpot_ms"
    phases = {decode: Phase.DECODE, "mean_ttft_ms": Phase.PREFILL}
    if speculating and not sglang:
        phases["mean_itl_ms"] = Phase.STEP
    length_phase = Phase.ACCEPTANCE if sglang else None
    # Embedding benchmarks generate nothing, and have only the total.
    total_phase = None if "output_throughput" in figures else Phase.OVERALL
    latencies = (f"{average}_{part}_ms" for part in ("itl", "tpot", "ttft", "e2el") for average in ("mean", "median"))
    speeds = [
        *rate("output_tok_s", figures.get("output_throughput"), Phase.OVERALL),
        *(metric for name in latencies for metric in delay(name, figures.get(name), phases.get(name))),
    ]
    others = [
        *rate("acceptance_rate_pct", figures.get("spec_decode_acceptance_rate"), Phase.ACCEPTANCE, unit="%"),
        *rate("acceptance_length", figures.get("spec_decode_acceptance_length"), length_phase, unit="tokens"),
        *rate("total_tok_s", figures.get("total_token_throughput"), total_phase),
        *rate("requests_s", figures.get("request_throughput"), unit="req/s"),
    ]
    return (*speeds, *others) if speeds else ()
