import pytest

from spark_updates.readers.document import Document
from spark_updates.readers.markdown_tables import find_tables
from spark_updates.sources.source import Source


def tables(text):
    found = find_tables(Document(Source.from_bytes("paste", b""), text))
    return [[table.header, *(row.cells for row in table.rows)] for table in found]


@pytest.mark.parametrize(
    "text",
    [
        "| name | speed |\n|---|--:|\n| a | 1 |\n| b | 2 |",
        "name | speed\n--- | ---\na | 1\nb | 2",
        "|name|speed|\n|a|1|\n|b|2|",
        "| **name** | speed |\n\n| — | — |\n\n| `a` | **1** |\n\n| b | 2 |",
        "| name | speed |\n|---|---|\nloading\n| a | 1 |\nloading\n| b | 2 |",
        "| name | speed |\n|---|---|\n| a | 1 |\n|---|---|\n| b | 2 |\n|---|---|",
    ],
)
def test_spellings_of_one_table(text):
    assert tables(f"ls | wc\n\n{text}\n\nls | wc\n") == [[("name", "speed"), ("a", "1"), ("b", "2")]]


def test_a_new_header_starts_a_new_table():
    assert tables("|a|b|\n|-|-|\n|x\\|y|1|\n|c|d|\n|-|-|\n|z|2|") == [
        [("a", "b"), ("x|y", "1")],
        [("c", "d"), ("z", "2")],
    ]
