import pytest

from spark_updates.model.runs import Phase
from tests.readers.tables.helpers import figures, points, sample, series_values, table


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
    assert [run.software for run in runs] == [{"engine": "vLLM 0.90.2"}, {"engine": "vLLM 0.92.0"}]
    runs = table("with MTP: 90 tok/s\nwithout MTP: 60 tok/s").runs
    assert [run.settings["setting"] for run in runs] == ["with MTP", "without MTP"]


@pytest.mark.parametrize(
    ("text", "read", "unread"),
    [
        ("I get about 45 tok/s but others report 60 tok/s.", [45], [1]),
        ("Expected: 90 tok/s\nTheoretical limit: 100 tok/s", [], [1, 2]),
        ("273 GB/s / 64 GB = 4 tok/s", [], [1]),
        ("It is now 12 tok/s slower.", [], [1]),
        ("GPU KV cache size: 451,520 tokens", [], []),
        ("The build took 40 minutes and the link does 200 Gb/s.", [], []),
        ("INFO worker 3 did 50.1 toks/s", [], [1]),
        ("word " * 200 + "45 tok/s", [], [1]),
        ("speed: 45 tok/s\n\nSomeone else, with another model:\n\n\n\nspeed: 20 tok/s", [45], [7]),
    ],
)
def test_what_is_no_run_is_listed(text, read, unread):
    evidence = table(text)
    assert [run.metrics[0].value for run in evidence.runs] == read
    assert [item.line for item in evidence.unread] == unread


def test_a_figure_that_is_worked_out_keeps_those_that_were_written():
    assert figures(table("Example-27b: 40-50 tok/s")) == [
        {"decode_tok_s": 45, "lowest_decode_tok_s": 40, "highest_decode_tok_s": 50}
    ]
    assert figures(table("before: 2 it/s\nafter: 1.25 s/it")) == [{"it_s": 2}, {"it_s": 0.8, "s_it": 1.25}]


def test_a_table_that_lost_its_spaces():
    runs = table("ModeHitsSpeed\nno-cache-90.5 tok/s\nhalf-mode0%81.25 tok/s\nfull-mode61.2%70.75 tok/s").runs
    assert [run.metrics[0].value for run in runs] == [90.5, 81.25, 70.75]
    assert len({run.settings["setting"] for run in runs}) == 3
