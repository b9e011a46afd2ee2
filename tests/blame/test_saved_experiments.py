"""Which saved experiments belong to the case at hand."""

from datetime import UTC, timedelta

import pytest

from spark_updates.blame.analyse import analyse
from spark_updates.blame.question import Question
from spark_updates.model.experiment import Experiment, Origin
from spark_updates.model.timeline import Timeline
from spark_updates.timeline.machines import describe_machine
from tests.builders import daily, read, steady, utc

NOW = utc("2026-07-20 12:00")


def counted(saved, runs="", **question):
    evidence = read(runs or "nothing\n")
    evidence.experiments = [
        Experiment(name, fast, Origin.SAVED, NOW - timedelta(days=age)) for name, fast, age in saved
    ]
    blame = analyse(evidence, describe_machine(evidence, Timeline(), None), Question(UTC, NOW, **question))
    return [(item.id, item.fast) for item in blame.experiments]


@pytest.mark.parametrize(
    ("saved", "kept"),
    [
        ([("reboot", False, 1)], [("reboot", False)]),
        ([("reboot", False, 40)], []),
        ([("reboot", False, 1), ("unplug", True, 0.9)], [("reboot", False), ("unplug", True)]),
        ([("reboot", False, 10), ("unplug", True, 9)], []),
        ([("reboot", False, 10), ("unplug", True, 9), ("restart", False, 0)], [("restart", False)]),
        ([("reboot", True, 1), ("reboot", False, 0.5)], [("reboot", False)]),
    ],
)
def test_an_old_or_settled_case_does_not_colour_a_new_one(saved, kept):
    assert counted(saved) == kept


def test_what_was_tried_before_it_was_last_fast_does_not_count():
    assert counted([("reboot", False, 5)], good=NOW - timedelta(days=3)) == []
    assert counted([("reboot", False, 16)], daily(steady(80, 6) + steady(55, 4))) == []


def test_a_cure_stands_while_no_later_run_is_slow():
    assert counted([("reboot", True, 8)], daily(steady(80, 6) + steady(55, 4))) == [("reboot", True)]
