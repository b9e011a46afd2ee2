"""The usual owner measured nothing before it got slow."""

import pytest

from tests.blame.asking import asked, booted, drops, verdict
from tests.builders import OLD_KERNEL, daily, driver, kernel, libc, steady

BEFORE_THE_RUNS = driver("2026-06-29 18:00")
ROLLBACK = driver("2026-07-04 18:00", "999.20.02", "999.10.01")


@pytest.mark.parametrize("was", ["107", "107 tok/s", "107t/s", "~107 tokens per second", "107,0", "100-114 t/s"])
@pytest.mark.parametrize("runs", [[45], [45, 45, 45]])
def test_a_remembered_speed_makes_a_drop(blame, was, runs):
    report = blame(BEFORE_THE_RUNS, daily(runs), was=was)
    assert verdict(report) == ("update", "possible", "driver") and drops(report) == [(107, 45)]


@pytest.mark.parametrize("style", ["text", "markdown", "html", "forum"])
def test_every_format_shows_a_remembered_drop(cli, style):
    files = cli.file("dpkg.log", BEFORE_THE_RUNS), cli.file("runs.csv", daily(steady(45, 6)))
    assert "58% slower than you remember" in cli.text("blame", *files, "--was", "107", "--format", style)


def test_a_remembered_time_is_compared_with_times(blame):
    assert drops(blame(BEFORE_THE_RUNS, daily([50, 50], "median_itl_ms"), was="29 ms")) == [(29, 50)]


def test_a_remembered_speed_in_another_unit_is_not_compared(blame):
    report = blame(BEFORE_THE_RUNS, daily([45, 45]), was="2.1 it/s")
    assert not report["drops"] and "--was was not used" in report["warnings"][0]


def test_as_fast_as_remembered(blame):
    assert [blame(BEFORE_THE_RUNS, daily(runs), was=107)["verdict"] for runs in ([104], [104, 105])] == ["no-drop"] * 2


@pytest.mark.parametrize("was", ["fast", "0", "-5", ""])
def test_a_speed_that_cannot_be_read(cli, was):
    result = cli.run("blame", "--no-system", f"--was={was}")
    assert result.status == 2 and "--was: cannot read" in result.err


@pytest.mark.parametrize("fast_runs", [1, 3])
@pytest.mark.parametrize("flags", [{}, {"was": 107}, {"good": "2026-06-28"}])
def test_a_rise_after_a_rollback_shows_what_was_lost(blame, fast_runs, flags):
    boots = booted(dict.fromkeys((2, 4), OLD_KERNEL))
    report = blame(BEFORE_THE_RUNS + ROLLBACK, boots, daily(steady(45, 4) + steady(106, fast_runs)), **flags)
    assert (verdict(report), asked(report)) == (("update", "likely", "driver"), None)
    assert report["drops"][0]["slowdown"] == pytest.approx(0.58, abs=0.01)


def test_a_rise_after_going_back_to_a_version_that_only_the_runs_show(blame):
    report = blame(daily(steady(45, 3) + steady(106, 2), engine_version=["0.91.0"] * 3 + ["0.90.0"] * 2))
    assert verdict(report)[::2] == ("engine", "engine") and report["suspects"][0]["new_version"] == "0.91.0"


def test_a_rise_after_unplugging_was_a_state(blame):
    runs = daily(steady(45, 3) + steady(106, 2), note=["", "", "", "unplugged it", ""])
    assert blame(BEFORE_THE_RUNS, runs)["verdict"] == "state"


def test_a_rise_after_an_upgrade_is_no_drop(blame):
    assert blame(driver("2026-07-03 18:00"), daily(steady(45, 3) + steady(106, 3)))["verdict"] == "no-drop"


@pytest.mark.parametrize("log", [BEFORE_THE_RUNS, BEFORE_THE_RUNS + libc("2026-07-03 18:00"), "nothing known\n"])
def test_only_slow_runs_give_no_all_clear(blame, log):
    report = blame(log, daily(steady(45, 6)))
    assert report["confidence"] == "possible" and "roll anything back" not in report["summary"]
    assert "--was" in report["next_steps"][0]


def test_runs_on_both_sides_give_one(blame):
    report = blame(driver("2026-07-03 18:00"), daily(steady(45, 6)))
    assert (verdict(report), asked(report)) == (("no-drop", "likely", None), None)


def test_a_renamed_column_gives_none(blame):
    later = daily(steady(55, 4), "decode tok/s").replace("07-0", "07-1")
    report = blame(driver("2026-07-03 18:00"), daily(steady(80, 5)), later)
    assert report["verdict"] == "inconclusive" and "31% slower" in report["summary"]


def test_two_speeds_are_one_pattern(blame):
    report = blame(driver("2026-07-04 18:00"), daily((steady(80, 4) + steady(50, 4)) * 3 + steady(80, 4)))
    assert report["verdict"] in ("state", "inconclusive") and "two speeds" in report["summary"]
    assert [drop["pattern"] for drop in report["drops"]] == ["two-speeds"]


def test_far_under_the_ceiling_is_a_finding(blame):
    report = blame("Example-27b (BF16): 0.6 tokens/s\n", gpu="GB10")
    assert "12% of the speed" in report["summary"] and "layers on the CPU" in " ".join(report["explanation"])


def test_a_rise_after_a_logged_reboot_was_a_state(blame):
    report = blame(
        BEFORE_THE_RUNS,
        booted({3: OLD_KERNEL}).replace("07-03", "06-29") + booted({3: OLD_KERNEL}),
        daily([45, 45, 45, 106, 106]),
    )
    assert report["verdict"] == "state" and drops(report) == [(106, 45)]


@pytest.mark.parametrize("flags", [{"good": "2026-07-02", "bad": "2026-07-12"}, {"tried": "reboot=slow"}])
def test_memory_does_not_outweigh_runs_on_both_sides(blame, flags):
    report = blame(driver("2026-07-03 18:00"), daily(steady(80, 8)), **flags)
    assert (
        report["verdict"] == "inconclusive" and "The runs show no drop across it." in report["suspects"][0]["reasons"]
    )


@pytest.mark.parametrize(
    ("column", "value", "was", "before"),
    [("s/it", 2, "2 it/s", 0.5), ("it/s", 2, "0.25 s/it", 4), ("median_tpot_ms", 20, "100 tok/s", 10)],
)
def test_a_rate_and_a_time_are_one_speed(blame, column, value, was, before):
    assert drops(blame(BEFORE_THE_RUNS, daily([value] * 2, column), was=was)) == [(before, value)]


def test_the_ceiling_stays_the_finding_after_an_experiment(blame):
    runs = daily([0.61, 0.59], model=["Example-27b (BF16)"] * 2, concurrency=[1, 1]).replace(
        "tokens_per_second", "decode tok/s"
    )
    assert "of the speed" in blame(runs, gpu="GB10", tried="reboot=slow")["summary"]


def test_a_series_measured_on_one_side_gets_no_all_clear(blame):
    later = daily(steady(9, 2), model=["big"] * 2).replace("07-0", "07-1")
    report = blame(driver("2026-07-03 18:00"), daily(steady(80, 12), model=["small"] * 12), later)
    assert report["confidence"] == "possible" and "big was not measured on both sides" in report["summary"]


def test_an_update_that_waits_for_a_boot_gets_none(blame):
    report = blame(driver("2026-07-03 18:00"), booted({1: OLD_KERNEL}), daily(steady(80, 8)))
    assert report["confidence"] == "possible" and "not in use yet" in report["summary"]


def test_a_slow_run_beats_a_remembered_good_day(blame):
    report = blame(BEFORE_THE_RUNS, daily(steady(45, 4)), was=107, good="2026-07-03")
    assert verdict(report) == ("update", "possible", "driver") and "--good" in report["warnings"][0]


def test_what_was_rolled_back_long_ago_does_not_lead(blame):
    report = blame(BEFORE_THE_RUNS + ROLLBACK + kernel("2026-07-09 18:00"), was=107)
    assert verdict(report) == ("update", "possible", "kernel")


def test_with_no_speeds_the_recent_changes_are_still_ranked(blame):
    assert verdict(blame(BEFORE_THE_RUNS + libc("2026-07-03 18:00"))) == ("inconclusive", "possible", "driver")
