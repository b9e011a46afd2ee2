import os

import pytest

from tests.bench.llama import build_of_llama_server, find_llama_server, serving, write_model
from tests.store.helpers import saved_runs


@pytest.fixture
def model(tmp_path):
    if not find_llama_server():
        reason = "llama-server is neither on PATH nor in .tools/llama/bin; .ci/install-llama-server installs it"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    return write_model(tmp_path / "tiny.gguf")


def test_token_counts_and_version_are_the_servers_own(model, bench, cli, monkeypatch):
    with serving(model, "--api-key", "plainword") as server:
        assert "wants an API key" in cli.run("bench", "--url", server.url).err
        monkeypatch.setenv("SPARK_UPDATES_API_KEY", "plainword")
        report = bench(server)
    counted = [(request["prompt_tokens"], request["output_tokens"]) for request in report["requests"]]
    # The server's log leaves cached tokens out of the prompt, so equal counts also show that none were.
    assert counted == [(prompt, output) for prompt, output, _ in server.timings()[1:]]
    assert [output for _, output in counted] == [128] * 3
    (run,) = saved_runs()
    assert run.software["engine"] == f"llama.cpp {build_of_llama_server()}"
    assert run.model == "tiny.gguf"
    assert [metric.name for metric in run.metrics] == ["decode_tok_s", "prefill_tok_s", "ttft_ms"]


def test_a_model_that_drafts_for_itself_has_nearly_all_accepted(model, bench):
    with serving(model, "--spec-type", "draft-simple", "-md", model, "--spec-draft-p-min", 0) as server:
        metrics = bench(server)["run"]["metrics"]
    assert metrics["acceptance_rate_pct"] > 80
    assert metrics["step_ms"] > 2 * 1000 / metrics["decode_tok_s"]
