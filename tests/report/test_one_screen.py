"""A usual answer fits 32 rows of 80 columns, and speaks in the user's terms."""

import pytest

from tests.blame.asking import FAST_THEN_SLOW, booted
from tests.builders import NEW_KERNEL, OLD_KERNEL, daily, driver, kernel, libc, steady, upgrade

EVENING = "2026-07-06 18:00"
PARTS = ("cfg1", "common", "decode", "encode", "extra", "fbc1", "gl", "nscq", "egl", "opencl", "ml", "ngx")
LOG = libc("2026-06-10 18:00") + driver(EVENING) + kernel(EVENING) + libc(EVENING)
LOG += "".join(upgrade(EVENING, f"libnvidia-{part}-999", "999.10.01-0ubuntu1", "999.20.02-0ubuntu1") for part in PARTS)


def answer(cli, runs, *flags):
    files = cli.file("dpkg.log", LOG), cli.file("kern.log", booted({1: OLD_KERNEL, 6: NEW_KERNEL}))
    return cli.text("blame", *files, cli.file("runs.csv", runs), *flags)


@pytest.mark.parametrize("tried", [[], ["kernel=slow"], ["kernel=fast"], ["kernel=slow", "driver=fast"]])
def test_every_stage_fits(cli, tried):
    runs = daily(FAST_THEN_SLOW, mean_ttft_ms=[100] * 12)
    text = answer(cli, runs, *(f"--tried={item}" for item in tried))
    assert sum(max(1, -(-len(line) // 80)) for line in text.splitlines()) <= 32
    assert "Suspects" in text and "HIGH" not in text


def test_only_what_a_user_would_suspect_is_cleared_and_the_rest_is_behind_all(cli):
    brief, whole = (answer(cli, daily(FAST_THEN_SLOW), *flags) for flags in ([], ["--all"]))
    assert "Jun 10" not in brief and "Jun 10" in whole and "Probability" in whole


@pytest.mark.parametrize("style", ["text", "markdown", "html"])
def test_no_internal_name_reaches_a_person(cli, style):
    text = answer(cli, daily(steady(2, 6) + steady(4, 6), "s/it"), "--all", "--format", style).partition(
        "What was read"
    )[0]
    assert not any(name in text for name in ("table:", "table is", ">table", "per_it", "per it", "update, possible"))


def test_names_that_hold_commas_stay_apart(cli):
    runs = "date,model,concurrency,tok/s\n" + "".join(
        f"2026-07-{day:02} 12:00,ex-8b,{users},{speed}\n"
        for users, speeds in ((1, FAST_THEN_SLOW), (2, steady(90, 12)), (4, steady(99, 12)))
        for day, speed in enumerate(speeds, 1)
    )
    assert "ex-8b, concurrency 2; ex-8b, concurrency 4 did not slow then" in " ".join(answer(cli, runs).split())
