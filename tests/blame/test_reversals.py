"""Each experiment that the user runs sharpens the next answer."""

from tests.blame.asking import booted, categories, verdict
from tests.builders import NEW_KERNEL, OLD_KERNEL, daily, driver, kernel, steady

UPGRADE = driver("2026-07-04 18:00", "1.1", "1.2")
ROLLBACK = driver("2026-07-09 18:00", "1.2", "1.1")
BOTH = UPGRADE + kernel("2026-07-04 18:01")
DIP = daily(steady(80, 4) + steady(55, 5) + steady(80, 3))
LASTING = daily(steady(80, 4) + steady(55, 8))


def old_kernel_on(*days):
    return booted(dict.fromkeys(days, OLD_KERNEL))


def test_a_rollback_convicts_only_when_a_plain_reboot_had_not_helped(blame):
    assert verdict(blame(UPGRADE + ROLLBACK, old_kernel_on(1, 4, 6, 9), DIP)) == ("update", "likely", "driver")
    unproven = blame(UPGRADE + ROLLBACK, old_kernel_on(1, 4, 9), DIP)
    assert verdict(unproven) == ("update", "possible", "driver")
    assert unproven["drops"][0]["recovered"] and unproven["suspects"][0]["new_version"].startswith("1.2")


def test_one_slow_run_between_an_upgrade_and_its_rollback_is_no_outlier(blame):
    log = UPGRADE + driver("2026-07-05 18:00", "1.2", "1.1")
    assert verdict(blame(log, daily([*steady(80, 4), 62, 80])))[::2] == ("update", "driver")


def test_still_slow_after_the_rollback_clears_it(blame):
    report = blame(BOTH + ROLLBACK, booted({1: OLD_KERNEL, 4: NEW_KERNEL, 9: NEW_KERNEL}), LASTING)
    assert verdict(report) == ("update", "likely", "kernel")
    assert report["cleared"][0]["reasons"] == ["It was still slow after the rollback on Jul 9."]


def test_a_rollback_that_may_not_be_loaded_clears_nothing(blame):
    assert categories(blame(UPGRADE + ROLLBACK, LASTING)["suspects"]) == ["driver"]


def test_booting_the_old_kernel_separates_two_suspects(blame):
    back_again = booted({1: OLD_KERNEL, 4: NEW_KERNEL, 6: NEW_KERNEL, 9: OLD_KERNEL})
    assert verdict(blame(BOTH, back_again, DIP)) == ("update", "likely", "kernel")
    report = blame(BOTH, back_again, LASTING)
    assert verdict(report) == ("update", "likely", "driver")
    assert report["cleared"][0]["reasons"] == [f"It was still slow after booting {OLD_KERNEL}."]
    assert not any("Restart the engine" in step for step in report["next_steps"])


def test_the_old_engine_convicts_or_clears_the_new_one(blame):
    versions = ["1.0"] * 4 + ["2.0"] * 5 + ["1.0"] * 3
    cured = daily(steady(80, 4) + steady(55, 5) + steady(80, 3), engine_version=versions)
    assert verdict(blame(UPGRADE, cured)) == ("engine", "likely", "engine")
    assert verdict(blame(UPGRADE, daily(steady(80, 4) + steady(55, 8), engine_version=versions)))[::2] == (
        "update",
        "driver",
    )


def test_a_dip_between_two_versions_of_one_component_is_that_component(blame):
    log = UPGRADE + driver("2026-07-09 18:00", "1.2", "1.3")
    assert verdict(blame(log, old_kernel_on(1, 4, 9), DIP)) == ("update", "possible", "driver")


def test_recovery_with_no_rollback_is_state_and_names_what_came_with_it(blame):
    report = blame(UPGRADE + kernel("2026-07-09 18:00"), booted({1: OLD_KERNEL, 4: OLD_KERNEL, 9: NEW_KERNEL}), DIP)
    assert verdict(report)[::2] == ("state", "driver")
    assert "kernel 6.99.0-1001 -> 1002 came with the recovery, and may be the cure." in report["explanation"]
