"""Like machines as each other's controls."""

import pytest

from tests.blame.asking import FAST_THEN_SLOW, categories, verdict
from tests.builders import daily, driver, kernel, libc, steady

DRIVER, KERNEL, LIBC = driver("2026-07-06 18:00"), kernel("2026-07-06 18:01"), libc("2026-07-06 18:02")


@pytest.fixture
def fleet(cli):
    def ask(**machines):
        for number, (name, (log, speeds, *gpu)) in enumerate(machines.items()):
            cli.file(f"all/{name}/dpkg.log", libc(f"2026-01-0{number + 1} 10:00") + log)
            columns = {"gpu": gpu * len(speeds)} if gpu else {}
            cli.file(f"all/{name}/runs.csv", daily([round(speed + number / 10, 2) for speed in speeds], **columns))
        return cli.json("blame", "all")

    return ask


def test_what_the_steady_twin_took_too_is_less_suspect(fleet):
    report = fleet(alpha=(DRIVER, steady(80, 12)), beta=(DRIVER + KERNEL, FAST_THEN_SLOW))
    assert verdict(report)[::2] == ("update", "kernel") and report["summary"].startswith("beta is 25% slower")
    assert "alpha has it too, and is fast." in report["suspects"][1]["reasons"]
    assert {suspect["machine"] for suspect in report["suspects"]} == {"beta"}


def test_all_dropping_together_points_to_what_they_share(fleet):
    report = fleet(alpha=(KERNEL, FAST_THEN_SLOW), beta=(DRIVER + KERNEL, steady(80, 6) + steady(55, 6)))
    assert verdict(report) == ("update", "likely", "kernel") and len(report["drops"]) == 2


def test_unlike_hardware_is_no_control(fleet):
    report = fleet(alpha=(DRIVER, steady(80, 12), "L40S"), beta=(DRIVER + KERNEL, FAST_THEN_SLOW, "H100"))
    assert categories(report["suspects"])[0] == "driver"


def test_a_twin_not_measured_since_is_no_control(fleet):
    report = fleet(alpha=(DRIVER, steady(80, 4)), beta=(DRIVER + KERNEL, FAST_THEN_SLOW))
    assert categories(report["suspects"])[0] == "driver"


def test_one_that_was_always_slow_lags_behind_its_twin(fleet):
    report = fleet(alpha=("", steady(80, 3)), beta=(driver("2026-06-20 18:00"), steady(50, 3)))
    assert verdict(report) == ("update", "possible", "driver") and "beta is 37% slower than alpha" in report["summary"]


@pytest.mark.parametrize(("speed", "is_slow"), [(31.2, True), (57, False)])
def test_one_undated_run_from_each(blame, speed, is_slow):
    rows = [("aa", speed, "2.0"), ("bb", 58.9, "1.0"), ("cc", 59.4, "1.0")]
    report = blame("host,model,tok/s,driver\n" + "".join(f"{host},ex-8b,{s},{d}\n" for host, s, d in rows))
    assert (report["verdict"] == "update", report["machine"] == "aa" and bool(report["drops"])) == (is_slow, is_slow)


def test_the_headline_names_the_machine_whatever_the_verdict(fleet):
    report = fleet(alpha=("", steady(80, 12)), beta=(LIBC, steady(80, 6) + steady(40, 3) + steady(80, 3)))
    assert report["verdict"] == "state" and report["summary"].startswith("beta: ")


def test_what_came_after_it_already_lagged_is_no_suspect(fleet):
    report = fleet(alpha=("", steady(80, 12)), beta=(DRIVER, steady(50, 12)))
    assert report["verdict"] == "inconclusive" and "driver" not in categories(report["suspects"])
    assert "spark-updates diff -- beta alpha" in report["next_steps"][0]
