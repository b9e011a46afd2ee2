"""Whatever happened and whatever was tried, the answer holds together."""

import json
import random

import pytest

from tests.blame.asking import booted
from tests.builders import NEW_KERNEL, OLD_KERNEL, daily, driver, kernel, libc, upgrade

NOTES = [
    "rebooted",
    "rolled back",
    "old kernel",
    "unplugged",
    "pip install -U vllm",
    "switched to Q8",
    "reverted my config",
]
FLAGS = ["--was=100", "--was=20 ms", "--good=2026-07-02", "--bad=2026-07-05"]
EXTRAS = [
    "Failed to initialize NVML: Driver/library version mismatch\n",
    "name, clocks.current.sm [MHz], utilization.gpu [%]\nNVIDIA GB10, 611 MHz, 95 %\n",
]


def history(rng):
    def when():
        return f"2026-07-{rng.randint(1, 12):02} {rng.randint(13, 18)}:00"

    changes = (driver(when()), driver(when(), "999.20.02", "999.10.01"), kernel(when()), libc(when()))
    log = upgrade(when(), "tar", "1", "2") + "".join(sorted(rng.sample(changes, rng.randint(0, 4))))
    boots = booted(
        {day: rng.choice([OLD_KERNEL, NEW_KERNEL]) for day in sorted(rng.sample(range(1, 13), rng.randint(0, 4)))}
    )
    stretches = [
        (rng.choice([100, 92, 60]), f"0.{rng.randint(1, 2)}.0", rng.randint(1, 4)) for _ in range(rng.randint(0, 3))
    ]
    speeds = [round(level * rng.gauss(1, 0.01), 2) for level, _, count in stretches for _ in range(count)]
    columns = {"note": [rng.choice(NOTES) if rng.random() < 0.15 else "" for _ in speeds]}
    if rng.random() < 0.4:
        columns["engine_version"] = [version for _, version, count in stretches for _ in range(count)]
    runs = daily(speeds, **columns) if speeds else ""
    if rng.random() < 0.2:
        runs = "".join(line.partition(",")[2] for line in runs.splitlines(keepends=True))
    return [text for text in (log, boots, runs, rng.choice(EXTRAS) if rng.random() < 0.1 else "") if text]


@pytest.mark.parametrize("seed", range(40))
def test_an_investigation_ends_and_every_answer_is_coherent(cli, seed):
    rng = random.Random(seed)
    files = [cli.file(f"input{number}.txt", text) for number, text in enumerate(history(rng))]
    arguments = ["blame", *files, "--no-system", *(flag for flag in FLAGS if rng.random() < 0.2)]
    done = []
    for _ in range(12):
        report = json.loads(cli.text(*arguments, "--json"))
        scores = [suspect["score"] for suspect in report["suspects"]]
        assert scores == sorted(scores, reverse=True) and sum(scores) <= 1.001 and report["next_steps"]
        assert not {item["id"] for item in report["suspects"]} & {item["id"] for item in report["cleared"]}
        if report["next_experiment"] is None:
            break
        name = report["next_experiment"]["id"]
        assert name not in done
        done.append(name)
        arguments.append(f"--tried={name}={rng.choice(['fast', 'slow', 'slow'])}")
    assert report["next_experiment"] is None
    assert "None" not in cli.text(*arguments, "--format", rng.choice(["text", "markdown", "forum", "html"]))
