"""`ollama run --verbose`, and the last object of a reply from Ollama's API.

prompt eval count:    18 token(s)
eval count:           831 token(s)
eval rate:            9.95 tokens/s

{"model": "name", "created_at": "2026-03-06T05:56:51Z", "eval_count": 131, "eval_duration": 3661200000}
"""

import re
from collections.abc import Iterator, Mapping

from spark_updates.model.evidence import Evidence
from spark_updates.model.record import replace
from spark_updates.model.runs import Phase, Run
from spark_updates.readers.benchmarks.figures import NUMBER, count, positive, rate
from spark_updates.readers.benchmarks.mentions import MODEL_LABEL, Mentions
from spark_updates.readers.benchmarks.results import Results, known
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions
from spark_updates.readers.json_values import as_text

_ROW = re.compile(
    r"(?<!Prompt )"  # a person wrote that, and it is no decode speed
    rf"((?:total|load) duration|(?:prompt )?eval (?:count|duration|rate)):[ \t*]{{0,40}}((?>{NUMBER}))( tokens?/s)?"
)
_TAG_AS_HEADING = r"^[ *#]{0,8}([a-z][\w./-]{0,80}:[\d.]{1,6}b[\w.-]{0,40})[ *:]{0,8}$"
_MODEL = (MODEL_LABEL, _TAG_AS_HEADING, r"ollama run (?:--[\w=]{1,30} ){0,4}['\"]?(\w[\w./:@+-]{0,300})")
_VERSION = r"ollama version (?:is )?(\d[\w.+-]{0,40})"
_MOST_LINES_BETWEEN_ROWS = 4
# The speed of a shorter reply is mostly that of its first token.
_FEWEST_TOKENS = 16
# Replies and prompts have whatever length they have, so only a prompt long enough to slow decoding sets a run apart.
_PROMPT_BANDS = (65_536, 16_384, 4_096)


def read(document: Document, options: ReadOptions) -> Evidence:
    results = Results(document, options, "ollama-api", "ollama")
    for line, record in results.records("created_at", "done", opening='"eval_count"'):
        if "eval_count" in record:
            _add(results, results.blank(line, record["created_at"]), {**record, **_rates(record)})
    results.format = "ollama-verbose"
    models, versions = Mentions(document, *_MODEL), Mentions(document, _VERSION)
    for line, rows in _blocks(document):
        version = versions.above(line)
        blank = replace(results.blank(line), software={"engine": f"Ollama {version}"} if version else {})
        _add(results, blank, {**rows, "model": models.above(line)})
    return results.evidence()


def _rates(record: Mapping[str, object]) -> dict[str, float]:
    return {
        f"{part}_rate": count(record.get(f"{part}_count")) / nanoseconds * 1e9
        for part in ("eval", "prompt_eval")
        if (nanoseconds := positive(record.get(f"{part}_duration")))
    }


def _blocks(document: Document) -> Iterator[tuple[int, dict[str, str]]]:
    blocks: list[tuple[list[int], dict[str, str]]] = []
    for row in _ROW.finditer(document.text):
        line, key = document.line_at(row.start()), row[1].replace(" ", "_")
        if line in document.claimed or (key.endswith("rate") and not row[3]):
            continue
        lines, rows = blocks[-1] if blocks else ([], {})
        if not lines or key in rows or "eval_rate" in rows or line - lines[-1] > _MOST_LINES_BETWEEN_ROWS:
            blocks.append(([], {}))
        blocks[-1][0].append(line)
        blocks[-1][1][key] = row[2]
    for lines, rows in blocks:
        if any("eval" in key for key in rows):
            document.claim(lines)
            yield lines[0], rows


def _add(results: Results, blank: Run, figures: Mapping[str, object]) -> None:
    if 0 < count(figures.get("eval_count")) < _FEWEST_TOKENS:
        results.skip(blank.line, f"with a reply too short to time (under {_FEWEST_TOKENS} tokens)")
        return
    decode = rate("decode_tok_s", figures.get("eval_rate"), Phase.DECODE)
    # Never judged: it depends on the prompt's length, and on how much of it was cached.
    prefill = rate("prefill_tok_s", figures.get("prompt_eval_rate"))
    prompt = count(figures.get("prompt_eval_count"))
    run = replace(
        blank,
        metrics=(*decode, *prefill) if decode else (),
        model=(as_text(figures.get("model")) or "").removesuffix(":latest") or None,
        concurrency=1,
        workload=known({"prompt": next((f"over {band} tokens" for band in _PROMPT_BANDS if prompt > band), None)}),
    )
    results.add(run)
