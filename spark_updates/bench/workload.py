"""The one request that is measured. Changing it means changing `NAME`, so that old runs keep their own series."""

import secrets
from typing import Any

from spark_updates.bench.server import Server

NAME = "essay-128"
OUTPUT_TOKENS = 128
WARM_UP_TOKENS = 48
FEWEST_TOKENS = 32  # a shorter reply says too little about speed

_PROMPT = """\
A small town stands where a river leaves the hills and spreads across a wide plain. For two hundred years its people \
drew water from wells and carried it home by hand. The wells were shallow, and in dry summers half of them failed. In \
wet winters the river rose over its banks, filled the cellars and spoiled the wells that were left. The council has \
now agreed to build a proper water supply, and must choose among three plans.

The first plan is a dam in the hills, with a pipe that runs downhill to the town. It needs no pumps and would hold \
back the winter floods, but it would drown two farms and take eight years to build. The second plan is a set of deep \
wells with electric pumps and a tower beside the market. It is cheap and quick, but nobody knows how much water lies \
under the plain, or how fast the rain replaces it. The third plan takes water straight from the river and cleans it \
in beds of sand. It can grow with the town, but it needs skilled workers every day, and a mill upstream sometimes \
turns the river brown.

The town has nine thousand people and gains about a hundred each year. It has a school, a hospital, a dairy and a \
brewery, and the last two use as much water as all the houses together. It can borrow money for thirty years. The \
farmers fear that deep wells will dry their fields, the fishers fear the dam, and the doctors distrust the river.

Write an essay of at least eight hundred words for the council. Explain how each plan works, compare their costs and \
risks, say what should be measured before any money is spent, and end with a recommendation. Use full paragraphs."""


def request_body(server: Server, tokens: int) -> dict[str, Any]:
    # A prompt cache matches from the start, so a fresh opening defeats it. Digits keep the token count steady.
    opening = f"{secrets.randbelow(10**12):012} is the number of this request."
    return {
        "model": server.model,
        "messages": [{"role": "user", "content": f"{opening}\n\n{_PROMPT}"}],
        "max_tokens": tokens,
        "temperature": 0,
        "stream": True,
        "stream_options": {"include_usage": True},
        **server.own_fields,
    }
