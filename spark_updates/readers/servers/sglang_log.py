"""SGLang's log, which reports every 40 decode steps.

[2026-07-23 07:14:22] Decode batch, #running-req: 1, #token: 104, token usage: 0.15, accept len: 2.80,
    cuda graph: True, gen throughput (token/s): 59.80, #queue-req: 0
"""

import re

import polars as pl

from spark_updates.knowledge.engines import SGLANG
from spark_updates.model.evidence import Evidence
from spark_updates.readers.format import ReadOptions
from spark_updates.readers.servers.fields import follows_closely, number_after, step_ms
from spark_updates.readers.servers.stamps import dated, located
from spark_updates.readers.servers.starts import find_starts, start_up_rows
from spark_updates.readers.servers.summary import LogKind, summarise
from spark_updates.sources.source import Source

_KIND = LogKind("sglang-log", "SGLang log", "window", "steady load, no prefill or idle time", least=3)
_BATCH = r"(?:Decode|Prefill) batch[,. ].*#"
LINE = rf"{_BATCH}|server_args=|SGLang Version [0-9]"

_START_UP = (
    r"(?P<container>SGLang Version) (?P<version>[0-9][\w.+-]{0,80})",  # the banner of NVIDIA's image
    r"server_args=(?:\w{0,40}[({])?(?P<arguments>.+)",  # in any other shape it still marks a start
)
# It prints hundreds of settings, defaults too, and each release adds more.
_MAIN_SETTING = re.compile(
    r"(?:tensor|pipeline|data)-parallel-size|nnodes|dtype|quantization|kv-cache-dtype|context-length"
    r"|mem-fraction-static|max-running-requests|chunked-prefill-size|(?:attention|moe-runner)-backend|cpu-offload-gb"
    r"|disable-(?:cuda-graph|radix-cache|overlap-schedule)|enable-torch-compile"
    r"|speculative-(?:algorithm|draft-model-path|num-steps|num-draft-tokens|eagle-topk)"
)
_LONGEST_INTERVAL = 60  # seconds


def scan(lines: pl.DataFrame) -> pl.DataFrame:
    lines, text = located(lines), pl.col("text")
    is_batch = text.str.contains(_BATCH)
    batches = lines.filter(is_batch).select(
        "line",
        "stamp",
        "service",
        is_window=text.str.contains("Decode batch", literal=True),
        rank=number_after(" DP"),
        speed=number_after(r"gen throughput \(token/s\):"),
        concurrency=number_after("#running-req:").cast(pl.Int32),
        queued=text.str.contains("#queue-req: [1-9]"),
        tokens=number_after("#(?:full )?token:"),
        acceptance_length=number_after("accept len:"),
    )
    return pl.concat([batches, start_up_rows(lines.filter(~is_batch))], how="diagonal").sort("line")


def read(rows: pl.DataFrame, source: Source, options: ReadOptions) -> Evidence:
    rows, warnings = dated(rows, source, options)
    rows, starts = find_starts(rows, _START_UP)
    setups = {
        line: start.setup(source.name, SGLANG, lambda name: bool(_MAIN_SETTING.fullmatch(name)))
        for line, start in starts.items()
    }
    stream, running = ("start", "rank"), pl.col("concurrency")
    # A window runs from the decode line before it, so any prefill or idle time since then is in it.
    unbroken = (pl.col("is_window").shift() & (running == running.shift())).over(stream)
    if rows["is_window"].all():  # prefill lines were filtered out, but a new request shows as a shorter context
        unbroken &= (pl.col("tokens").diff().over(stream) >= 0).fill_null(True)
    quiet = (running > 0) & ~pl.col("queued")
    windows = rows.with_columns(
        comparable=unbroken & quiet & follows_closely(_LONGEST_INTERVAL, *stream),
        speculation=pl.col("acceptance_length").is_not_null(),
        step_ms=step_ms(pl.col("acceptance_length")),
        context=pl.col("tokens") / running,
    ).filter("is_window")
    return summarise(windows, setups, _KIND, source, warnings)
