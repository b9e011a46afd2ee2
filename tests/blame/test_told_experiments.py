"""Experiments that only a label, a note or a bare day records."""

import pytest

from tests.blame.asking import FAST_THEN_SLOW, booted, categories, drops, served, verdict
from tests.builders import NEW_KERNEL, OLD_KERNEL, daily, driver, kernel, libc, steady

DRIVER, KERNEL = driver("2026-07-06 18:00"), kernel("2026-07-06 18:00")
ROLLBACK = driver("2026-07-09 18:00", "999.20.02", "999.10.01")
BACK_TO_THE_OLD = booted({1: OLD_KERNEL, 6: NEW_KERNEL, 12: OLD_KERNEL})


def by_day(values):
    days = (2, 3, 5, 8, 10, 14, 15)
    return "date,tok/s\n" + "".join(f"2026-07-{day:02},{value}\n" for day, value in zip(days, values, strict=True))


def test_runs_with_only_a_day_know_their_kernel(blame):
    cured = blame(KERNEL, BACK_TO_THE_OLD, by_day(steady(80, 3) + steady(55, 2) + steady(80, 2)))
    assert verdict(cured) == ("update", "possible", "kernel")
    assert categories(blame(KERNEL, BACK_TO_THE_OLD, by_day(steady(80, 3) + steady(55, 4)))["cleared"]) == ["kernel"]


def test_a_logged_rollback_explains_an_undated_recovery(blame):
    report = blame(DRIVER + ROLLBACK, served(45) + served(31) + served(45))
    assert verdict(report) == ("update", "possible", "driver")
    assert report["suspects"][0]["new_version"].startswith("999.20") and "rollback on Jul 9" in report["summary"]


@pytest.mark.parametrize(
    "story",
    [
        "before: 45 tok/s\nafter update: 31 tok/s\nafter reboot: 31 tok/s\nafter rolling back the kernel: 45 tok/s\n",
        f"Before:\n{served(45)}After update:\n{served(31)}After downgrading the kernel:\n{served(45)}",
    ],
)
def test_a_label_tells_which_change_was_undone(blame, story):
    report = blame(DRIVER + KERNEL, story)
    assert verdict(report) == ("update", "possible", "kernel") and "your rollback" in report["summary"]


def test_a_file_name_tells_of_a_rollback(cli):
    for name, speed in {"before": 45, "after": 31, "after-rollback": 45}.items():
        cli.file(f"results/{name}.txt", served(speed))
    assert cli.json("blame", "results", "--no-system")["verdict"] == "update"


def test_a_reboot_that_cured_it_is_a_state(blame):
    assert blame(DRIVER, "before: 45 tok/s\nafter update: 33 tok/s\nafter reboot: 45 tok/s\n")["verdict"] == "state"


@pytest.mark.parametrize("note", ["before the rollback", "no rollback needed", "roll back?"])
def test_a_rollback_that_is_only_mentioned_is_none(blame, note):
    table = daily(steady(80, 4) + steady(55, 3) + steady(80, 2), note=[""] * 7 + [note, ""])
    assert blame(driver("2026-07-04 18:00"), table)["verdict"] == "state"


@pytest.mark.parametrize(
    ("log", "table"),
    [
        (DRIVER + ROLLBACK, daily(FAST_THEN_SLOW)),
        (DRIVER, daily([*steady(80, 6), 60, 60.2, 80, 60.1, 59.9])),
        (DRIVER, daily(FAST_THEN_SLOW, note=[""] * 6 + ["switched to Q8_0"] + [""] * 5)),
        (DRIVER, daily(FAST_THEN_SLOW, prompt=["short"] * 6 + ["long"] * 6)),
    ],
)
def test_contrary_evidence_leaves_it_possible(blame, log, table):
    assert verdict(blame(log, table)) == ("update", "possible", "driver")


def test_a_noted_rollback_that_did_not_help_clears_it(blame):
    report = blame(DRIVER, daily(FAST_THEN_SLOW, note=[""] * 9 + ["rolled back the driver", "", ""]))
    assert (report["verdict"], categories(report["cleared"])) == ("inconclusive", ["driver"])


def test_a_note_about_the_update_is_no_rival(blame):
    table = daily(FAST_THEN_SLOW, note=[""] * 6 + ["changed the driver"] + [""] * 5)
    assert verdict(blame(DRIVER, table)) == ("update", "likely", "driver")


def test_the_later_of_two_like_drops_leads(blame):
    report = blame(driver("2026-07-08 18:00"), daily(steady(60, 4) + steady(45, 4) + steady(36, 4)))
    assert verdict(report) == ("update", "likely", "driver") and len(drops(report)) == 2


def test_the_cause_of_a_later_drop_is_not_cleared(blame):
    log = libc("2026-07-04 18:00") + driver("2026-07-08 18:00")
    report = blame(log, daily(steady(90, 4) + steady(45, 4) + steady(39, 4)))
    assert (categories(report["suspects"]), report["cleared"]) == (["libc", "driver"], [])
