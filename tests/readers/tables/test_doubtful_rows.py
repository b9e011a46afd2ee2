import json

import pytest

from spark_updates.model.errors import LimitError, NotEvidenceError
from tests.readers.tables.helpers import points, table


@pytest.mark.parametrize(
    ("dates", "warned"),
    [(("26-07-01", "26-07-02"), True), (("26/07/01", "26/07/02"), True), (("01.07.26", "02.07.26"), False)],
)
def test_two_digit_years(dates, warned):
    evidence = table("date,tok/s\n" + "".join(f"{day},45\n" for day in dates))
    assert [f"{run.time:%F}" for run in evidence.runs] == ["2026-07-01", "2026-07-02"]
    assert any("year first" in warning for warning in evidence.warnings) == warned


@pytest.mark.parametrize(
    ("last", "runs", "warning"),
    [
        ("10", 2, "left out line 4, which is cut off at 10"),
        ("10\n", 3, "line 4 may be cut off"),
        ("60.5\n", 3, None),
        ("60,c", 3, None),
    ],
)
def test_a_last_row_that_was_cut_off(last, runs, warning):
    evidence = table(f"date,tok/s,note\n2026-07-01,107.2,a\n2026-07-02,106.9,b\n2026-07-03,{last}")
    assert len(evidence.runs) == runs
    assert warning in evidence.warnings[0] if warning else not evidence.warnings


def test_a_cut_in_the_last_column():
    assert "may be cut off" in table("date,tok/s\n2026-07-01,107.2\n2026-07-02,106.9\n2026-07-03,10").warnings[0]


def test_dates_left_blank_by_merged_cells():
    evidence = table("date,model,tok/s\n2026-07-01,a,45\n,b,5\n2026-07-10,a,30\n,b,3\n")
    assert points(evidence) == [("07-01 12:00", 45), ("07-01 12:00", 5), ("07-10 12:00", 30), ("07-10 12:00", 3)]
    assert "merged cells" in evidence.warnings[0]


WIDE = {"date": "2026-07-01", "tok/s": "45"} | {f"a rather long name {number}": "1" for number in range(600)}


@pytest.mark.parametrize(
    "text", [f"{','.join(WIDE)}\n{','.join(WIDE.values())}\n", json.dumps([WIDE, WIDE])], ids=["CSV", "JSON"]
)
def test_the_column_limit_is_named(text):
    with pytest.raises(LimitError, match="limit of 500"):
        table(text)


def test_a_last_record_with_no_values_is_counted():
    evidence = table('{"tok_s": 45}\n{"tok_s": 46}\n{"tok_s": null}\n')
    assert points(evidence) == [(None, 45), (None, 46)]
    assert "the first at line 3" in evidence.warnings[0]


def test_a_cut_off_record_on_the_line_of_whole_ones_is_counted():
    evidence = table('[{"model": "m", "tok_s": 45}, {"model": "m", "tok_s": 46}, {"model": "m", "tok_s": ')
    assert points(evidence) == [(None, 45), (None, 46)]
    assert "1 piece of cut-off or broken JSON" in evidence.warnings[0]


def test_a_named_metric_with_only_differences_is_refused():
    with pytest.raises(NotEvidenceError, match="no speed, latency or bandwidth column"):
        table("metric,delta\ntok/s,5\nttft,3\n", columns=("ttft",))
