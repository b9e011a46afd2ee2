"""Made-up server logs."""

from datetime import datetime, timedelta


def vllm_start(when="07-01 11:58:00", version="9.1.0", arguments="'max_num_seqs': 8"):
    head = f"(APIServer pid=1) INFO {when} [utils.py:1]"
    return (
        f"{head} vLLM API server version {version}\n"
        f"{head} non-default args: {{'model': 'acme/Tiny-7B-FP8', 'port': 8001, 'api_key': ['hunter2'], {arguments}}}\n"
        f"(EngineCore pid=9) INFO {when} [kv_cache_utils.py:1] GPU KV cache size: 200,000 tokens\n"
    )


def vllm_windows(speeds, start="2026-07-01 12:00", running=1, prompt=0.0, cache=0.4, accepted=None):
    """One line every ten seconds. `cache` is a percentage, or one for each line."""
    lines = []
    for index, speed in enumerate(speeds):
        head = f"(APIServer pid=1) INFO {datetime.fromisoformat(start) + timedelta(seconds=10 * index):%m-%d %H:%M:%S}"
        lines.append(
            f"{head} [loggers.py:1] Engine 000: Avg prompt throughput: {prompt} tokens/s, Avg generation throughput: "
            f"{speed:.1f} tokens/s, Running: {running} reqs, Waiting: 0 reqs, GPU KV cache usage: "
            f"{cache[index] if isinstance(cache, list) else cache:.1f}%, Prefix cache hit rate: 0.0%\n"
        )
        if accepted:
            lines.append(
                f"{head} [metrics.py:1] SpecDecoding metrics: Mean acceptance length: {accepted}, Accepted throughput: "
                f"1.00 tokens/s, Avg Draft acceptance rate: {(accepted - 1) / 4:.1%}\n"
            )
    return "".join(lines)


def llama_timing(speed, tokens=200, prompt=40):
    line = "{:>16} = {:10.2f} ms / {:5} tokens ({:8.2f} ms per token, {:8.2f} tokens per second)\n"
    return line.format("prompt eval time", prompt, prompt, 1, 1000) + line.format(
        "eval time", 1000 * tokens / speed, tokens, 1000 / speed, speed
    )
