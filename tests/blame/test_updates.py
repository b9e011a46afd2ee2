"""Which update, and how sure."""

import pytest

from tests.blame.asking import FAST_THEN_SLOW, booted, categories, verdict
from tests.builders import NEW_KERNEL, OLD_KERNEL, daily, driver, kernel, libc, steady, upgrade

EVENING = "2026-07-06 18:00"
IMAGE = ["example/engine:1"] * 12


def test_the_update_in_the_gap_is_named(blame):
    report = blame(driver(EVENING) + libc("2026-07-09 18:00"), daily(FAST_THEN_SLOW))
    assert verdict(report) == ("update", "likely", "driver")
    (drop,) = report["drops"]
    assert (drop["last_good"][:10], drop["first_bad"][:10], drop["recovered"]) == ("2026-07-06", "2026-07-07", False)
    assert drop["slowdown"] == pytest.approx(0.25, abs=0.01)
    assert report["cleared"][0]["reasons"] == ["It took effect on Jul 9, after the drop."]
    assert "Boot times are missing" in " ".join(report["explanation"])


def test_two_runs_are_enough_for_a_deep_drop_only(blame):
    log = driver("2026-07-01 18:00")
    assert verdict(blame(log, daily([107, 60])))[::2] == ("update", "driver")
    slight = blame(log, daily([107, 98]))
    assert verdict(slight) == ("inconclusive", "possible", "driver")
    assert "more times" in slight["next_steps"][0]
    assert verdict(blame(log, daily([107, 106]))) == ("no-drop", "possible", None)


def test_latency_that_rises_is_a_drop_and_one_that_falls_is_not(blame):
    assert verdict(blame(driver(EVENING), daily(FAST_THEN_SLOW[::-1], "median_itl_ms")))[::2] == ("update", "driver")
    assert blame(driver(EVENING), daily(FAST_THEN_SLOW, "median_itl_ms"))["verdict"] == "no-drop"


def test_a_kernel_is_a_suspect_for_the_day_it_was_booted(blame):
    log = kernel("2026-07-02 18:00") + upgrade(EVENING, "tzdata", "1", "2")
    report = blame(log, booted({1: OLD_KERNEL, 6: NEW_KERNEL}), daily(FAST_THEN_SLOW))
    assert verdict(report) == ("update", "likely", "kernel")
    rebooted = blame(log, booted({1: OLD_KERNEL, 6: NEW_KERNEL, 9: NEW_KERNEL}), daily(FAST_THEN_SLOW))
    assert OLD_KERNEL in rebooted["next_experiment"]["text"]
    unbooted = blame(log, daily(FAST_THEN_SLOW))
    assert categories(unbooted["suspects"])[0] == "kernel" and unbooted["confidence"] == "possible"


def test_what_never_ran_is_cleared(blame):
    report = blame(kernel(EVENING) + libc(EVENING), booted({1: OLD_KERNEL}), daily(FAST_THEN_SLOW, image=IMAGE))
    assert verdict(report) == ("inconclusive", "possible", None)
    assert [item["reasons"][0] for item in report["cleared"]] == [
        "It has never been booted.",
        "The engine runs in a container, which has its own.",
    ]


def test_a_failed_upgrade_is_cleared(blame):
    log = f"{EVENING}:00 upgrade libc6:arm64 1 2\n{EVENING}:01 status installed libc6:arm64 1\n"
    assert categories(blame(log, daily(FAST_THEN_SLOW))["cleared"]) == ["libc"]


def test_routine_packages_are_listed_but_never_accused(blame):
    assert verdict(blame(upgrade(EVENING, "tar", "1", "2"), daily(FAST_THEN_SLOW))) == (
        "inconclusive",
        "possible",
        "routine",
    )


def test_suspects_in_one_gap_get_the_experiment_that_separates_them(blame):
    report = blame(driver(EVENING) + kernel(EVENING), booted({1: OLD_KERNEL, 6: NEW_KERNEL}), daily(FAST_THEN_SLOW))
    assert verdict(report) == ("update", "possible", "driver")
    asked = report["next_experiment"]
    assert OLD_KERNEL in asked["text"] and "the kernel" in asked["if_fast"] and "NVIDIA driver" in asked["if_slow"]


def test_versions_that_the_runs_recorded_beat_the_log(blame):
    log = driver(EVENING) + kernel("2026-07-01 18:00")
    report = blame(log, daily(FAST_THEN_SLOW, driver=["999.10.01"] * 12, kernel=[OLD_KERNEL] * 6 + [NEW_KERNEL] * 6))
    assert verdict(report) == ("update", "likely", "kernel")
    assert report["cleared"][0]["reasons"] == ["The fast and the slow runs both ran 999.10.01."]


def test_a_version_change_needs_no_log(blame):
    report = blame(daily(FAST_THEN_SLOW, driver=["999.10.01"] * 6 + ["999.20.02"] * 6))
    assert (report["verdict"], report["suspects"][0]["title"]) == ("update", "NVIDIA driver 999.10.01 -> 999.20.02")


def test_a_new_engine(blame):
    report = blame(libc(EVENING), daily(FAST_THEN_SLOW, image=IMAGE[:6] + ["example/engine:2"] * 6))
    assert verdict(report) == ("engine", "likely", "engine")
    assert "example/engine:1" in report["next_steps"][0]


def test_a_new_engine_with_new_flags_is_still_pointed_to(blame):
    runs = daily([100, 60], image=["example/engine:1", "example/engine:2"], flags=["--a 1", "--a 2 --b"])
    assert blame(runs)["verdict"] in ("engine", "settings")


def test_a_run_with_only_a_day_may_be_before_or_after_that_days_update(blame):
    runs = daily(FAST_THEN_SLOW).replace(" 12:00:00", "")
    for when in ("2026-07-06 08:00", "2026-07-07 18:00"):
        assert verdict(blame(libc(when), runs))[2] == "libc"


def test_undated_runs_rank_the_updates_and_ask_for_dates(blame):
    log, runs = driver("2026-07-02 18:00") + kernel(EVENING), "tokens_per_second\n107\n106\n60\n61\n"
    report = blame(log, runs)
    assert verdict(report) == ("inconclusive", "possible", "driver")
    assert report["drops"][0]["first_bad"] is None and "--good" in report["next_steps"][0]
    assert verdict(blame(log, runs, good="2026-07-05", bad="2026-07-08")) == ("update", "possible", "kernel")


def test_remembered_dates_are_never_more_than_possible(blame):
    assert verdict(blame(driver(EVENING), good="2026-07-05", bad="2026-07-07")) == ("update", "possible", "driver")
    assert blame(driver(EVENING), good="2026-07-01", bad="2026-07-03")["verdict"] == "inconclusive"


def test_the_deeper_of_two_drops_comes_first(blame):
    report = blame(
        libc("2026-07-04 18:00") + driver("2026-07-08 18:00"), daily(steady(80, 4) + steady(70, 4) + steady(40, 4))
    )
    assert verdict(report)[2] == "driver"
    assert [drop["first_bad"][:10] for drop in report["drops"]] == ["2026-07-09", "2026-07-05"]


def test_a_slow_slide_is_not_pinned_on_an_update(blame):
    report = blame(driver("2026-07-10 18:00"), daily([round(100 * 0.985**day, 1) for day in range(20)]))
    assert report["verdict"] == "inconclusive" and report["summary"].startswith("It has lost 25%, but gradually")


def series(model, values, days):
    return "".join(f"2026-07-{day:02} 12:00:00,{model},{value}\n" for day, value in zip(days, values, strict=True))


def test_another_series_narrows_the_window(blame):
    log = driver("2026-07-02 18:00") + libc("2026-07-11 18:00")
    sparse = "timestamp,model,tokens_per_second\n" + series("big", [80, 40, 40], (1, 20, 21))
    quiet_boot = booted({1: OLD_KERNEL, 2: OLD_KERNEL})
    assert verdict(blame(log, quiet_boot, sparse))[2] == "driver"
    both = blame(log, quiet_boot, sparse + series("small", [50, 50, 50, 35, 35], (1, 9, 11, 12, 13)))
    assert verdict(both)[2] == "libc" and "same drop" in " ".join(both["explanation"])


def test_a_steady_series_takes_the_certainty_away(blame):
    days = range(1, 13)
    runs = (
        "timestamp,model,tokens_per_second\n" + series("aa", FAST_THEN_SLOW, days) + series("bb", steady(30, 12), days)
    )
    report = blame(driver(EVENING), runs)
    assert report["confidence"] == "possible" and "bb did not slow" in " ".join(report["explanation"])


def test_a_zone_that_could_change_the_answer_is_flagged(blame):
    log = driver("2026-07-06 13:00")
    assert "--runs-tz" in blame(log, daily(FAST_THEN_SLOW), tz="Europe/Berlin")["warnings"][0]
    assert not blame(log, daily(FAST_THEN_SLOW), tz="Europe/Berlin", runs_tz="UTC")["warnings"]
    assert not blame(driver(EVENING), daily(FAST_THEN_SLOW), tz="Europe/Berlin")["warnings"]


def test_the_order_of_dated_files_changes_nothing(blame):
    header, *rows = daily(FAST_THEN_SLOW).splitlines(keepends=True)
    files = [driver(EVENING), kernel("2026-07-02 18:00"), header + "".join(rows[:5]), header + "".join(rows[5:])]
    forwards, backwards = blame(*files), blame(*reversed(files))
    assert all(forwards[key] == backwards[key] for key in ("summary", "drops", "suspects", "cleared", "next_steps"))


def test_an_update_followed_by_fast_runs_is_only_a_suspect_without_boot_times(blame):
    report = blame(driver("2026-07-01 18:00"), daily([100, 101, 100, 60, 60]))
    assert verdict(report) == ("inconclusive", "possible", "driver")


def test_one_figure_for_each_version_is_enough_for_a_small_drop(blame):
    assert verdict(blame("driver,tok/s\n999.10.01,362\n999.20.02,340\n")) == ("update", "possible", "driver")
    assert blame("driver,tok/s\n999.10.01,362\n999.20.02,359\n")["verdict"] == "no-drop"


def test_a_flag_that_only_sizes_memory_weighs_less_than_a_new_image(blame):
    columns = {"image": IMAGE[:6] + ["example/engine:2"] * 6, "max-model-len": [8192] * 6 + [4096] * 6}
    assert blame(daily(FAST_THEN_SLOW, **columns))["verdict"] == "engine"


def test_many_series_that_drop_together_are_told_by_a_typical_one(blame):
    losses = enumerate((20, 25, 30, 35, 90))
    rows = "".join(series(f"model{n}", [100] * 6 + [100 - loss] * 3, range(1, 10)) for n, loss in losses)
    assert "model2 is 30% slower" in blame(driver(EVENING), "timestamp,model,tokens_per_second\n" + rows)["summary"]
