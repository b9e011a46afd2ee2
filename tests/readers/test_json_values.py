import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spark_updates.model.errors import LimitError
from spark_updates.readers.document import Document
from spark_updates.readers.json_values import as_number, as_text, find_damaged_json, find_json
from spark_updates.sources import limits
from spark_updates.sources.source import Source


def document(text):
    return Document(Source.from_bytes("paste", b""), text)


def values(text):
    return [block.value for block in find_json(document(text))]


def test_objects_are_found_between_other_text_with_their_lines():
    found = find_json(document('see [1] {this}\nhere: {"a":\n1}{"b": Infinity}\n[{"c": 3}] bye'))
    assert [(block.value, list(block.lines)) for block in found] == [
        ({"a": 1}, [2, 3]),
        ({"b": math.inf}, [3]),
        ([{"c": 3}], [4]),
    ]


def test_a_cut_line_does_not_take_the_next_with_it():
    text = '{"first": 1, "second":\n{"whole": 2}\n{"whole": 3}\n'
    assert values(text) == [{"whole": 2}, {"whole": 3}]
    assert [damaged.lines for damaged in find_damaged_json(document(text))] == [range(1, 2)]


def test_a_cut_list_keeps_its_whole_objects_but_a_cut_object_yields_no_parts():
    assert values('[\n {"a": 1},\n {"b": {"inner": 2}, "c') == [{"a": 1}]


def test_quotes_curled_by_a_forum():
    assert values("{“a”: “b”}") == [{"a": "b"}]


@pytest.mark.parametrize("depth", [limits.NESTING + 1, 200_000])
def test_deep_nesting_is_refused(depth):
    with pytest.raises(LimitError, match="nested deeper"):
        values("[" * depth + "]" * depth)


def test_nesting_at_the_limit_is_read():
    assert len(values("[" * limits.NESTING + "1" + "]" * limits.NESTING)) == 1


def test_values_that_python_cannot_use_are_tamed():
    (found,) = values('{"huge": ' + "9" * 5000 + ', "half": "\\ud800"}')
    assert as_number(found["huge"]) is None
    assert as_text(found["half"]) == "?"


@given(st.integers(2000, 2060), st.one_of(st.text('ab\\"é\n'), st.floats(allow_nan=False), st.booleans()))
def test_a_value_that_straddles_the_first_window_is_whole(padding, value):
    record = {"pad": "x" * padding, "value": value}
    assert values(f"before {json.dumps(record)} after") == [record]
