"""vLLM's /metrics, which is the only place where it tells how many draft tokens were accepted."""

import re
from collections import Counter

from spark_updates.bench.client import Client

_NAMES = {
    b"generation_tokens": "generated",
    b"spec_decode_num_drafts": "drafts",
    b"spec_decode_num_draft_tokens": "drafted",
    b"spec_decode_num_accepted_tokens": "accepted",
}
_SAMPLE = re.compile(rb"^vllm:(%b)_total(?:\{.*\})? (\S{1,40})\r?$" % b"|".join(_NAMES), re.MULTILINE)


def read_counters(client: Client) -> Counter[str]:
    """Summed over engines and models. Empty when the server does not say."""
    totals: Counter[str] = Counter()
    for name, value in _SAMPLE.findall(client.get_if_there("/metrics")):
        try:
            totals[_NAMES[name]] += int(float(value))
        except (ValueError, OverflowError):
            return Counter()
    return totals
