import pytest

from spark_updates.model.runs import Phase
from tests.tables.helpers import figures, points, sample, series_values, table


def test_engines_models_and_headings():
    evidence = sample("typed.txt")
    assert [(run.tool, run.model, run.metric(Phase.DECODE).value) for run in evidence.runs] == [
        ("vLLM", "Example-27b (BF16)", 4),
        ("Ollama", "Example 3.1–8B (4bit quantized)", 40),
        ("typed speeds", "Example-30B", 45.5),
        ("typed speeds", "Example-30B", 25.1),
    ]
    assert figures(evidence)[-1] == {"decode_tok_s": 25.1, "prefill_tok_s": 1190.5}


@pytest.mark.parametrize(
    "text",
    [
        "before: 107 tok/s\nafter: 60 tok/s",
        "before: 107 tok/s, after: 60 tok/s",
        "- **Before:** ~107 t/s\n- **After the BIOS update:** 60 t/s",
        "now: 60 tok/s\nlast week: 107 tok/s",
        "107 tok/s before, 60 tok/s after",
        "Before\nTokens per second: 107\n\nAfter\nTokens per second: 60",
        "Jul 1 2026 tok/s: 107\nJul 8 2026 tok/s: 60",
        "Example-30B: 107 tok/s -> 60 tok/s",
    ],
)
def test_before_and_after_are_one_series_in_order(text):
    evidence = table(text)
    assert series_values(evidence) == [[107, 60]] and not any(run.settings for run in evidence.runs)


def test_dated_lines():
    text = "2026-07-20 107 tok/s\n2026-07-21 09:15: 12.50 tok/s (hot day)\nJul 22: 60,5 t/s\n"
    assert points(table(text)) == [("07-20 12:00", 107), ("07-21 09:15", 12.5), ("07-22 12:00", 60.5)]


def test_versions_and_settings():
    runs = table("vLLM 0.90.2: 60 tok/s\nvLLM 0.92.0: 28 tok/s").runs
    assert [run.software for run in runs] == [{"engine": "0.90.2"}, {"engine": "0.92.0"}]
    runs = table("with MTP: 90 tok/s\nwithout MTP: 60 tok/s").runs
    assert [run.settings["setting"] for run in runs] == ["with MTP", "without MTP"]


@pytest.mark.parametrize(
    "text",
    [
        "I get about 45 tok/s but others report 60 tok/s.",
        "Expected: 90 tok/s\nTheoretical limit: 100 tok/s",
        "Example-27b: 40-50 tok/s",
        "no-apc-140.49 tok/s\nalign-mode0%137.18 tok/s\nall-mode54.4%125.17 tok/s",
        "GPU KV cache size: 451,520 tokens",
        "Processed prompts: 100%|###| 1/1 [00:01<00:00, est. speed input: 10.5 toks/s, output: 50.1 toks/s]",
        "speed: 45 tok/s\n\nSomeone else, with another model:\n\n\n\nspeed: 20 tok/s",
    ],
)
def test_not_measurements(text):
    assert table(text).runs == []
