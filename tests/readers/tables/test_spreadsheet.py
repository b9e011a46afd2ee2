import io
import zipfile

import pytest

from spark_updates.model.errors import InputError, LimitError, NotEvidenceError
from spark_updates.sources import limits
from tests.readers.tables.helpers import points, table

RELATION = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def archive(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, text in members.items():
            packed.writestr(name, text)
    return content.getvalue()


def cell(place, value):
    if isinstance(value, str):
        return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
    return f'<c r="{place}"><v>{value}</v></c>'


def xlsx(cells, merged=""):
    body = "".join(f"<row>{cell(*item)}</row>" for item in cells.items())
    merges = merged and f'<mergeCells><mergeCell ref="{merged}"/></mergeCells>'
    link = '<Relationships><Relationship Id="a" Type="' + RELATION + '/{}" Target="{}"/></Relationships>'
    sheets = '<sheets><sheet name="Runs" sheetId="1" r:id="a"/></sheets>'
    return archive(
        {
            "_rels/.rels": link.format("officeDocument", "xl/workbook.xml"),
            "xl/workbook.xml": f'<workbook xmlns:r="{RELATION}">{sheets}</workbook>',
            "xl/_rels/workbook.xml.rels": link.format("worksheet", "worksheets/sheet1.xml"),
            "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{body}</sheetData>{merges}</worksheet>",
        }
    )


def ods(rows):
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    sheet = f'<office:spreadsheet><table:table table:name="Runs">{rows}</table:table></office:spreadsheet>'
    content = f"<office:document-content><office:body>{sheet}</office:body></office:document-content>"
    return archive({"mimetype": kind, "META-INF/manifest.xml": "<manifest:manifest/>", "content.xml": content})


def ods_row(*cells, repeated=1):
    inside = "".join(f"<table:table-cell {attributes}/>" for attributes in cells)
    return f'<table:table-row table:number-rows-repeated="{repeated}">{inside}</table:table-row>'


def test_a_sheet_with_a_title_a_merged_date_and_a_total():
    cells = {"A1": "My Spark", "B3": "Date", "C3": "Tokens/s", "B4": 46216.5, "C4": 1.234, "C5": "60,5"}
    evidence = table(xlsx(cells | {"B6": "Total", "C6": 61.734}, merged="B4:B5"))
    assert (points(evidence), evidence.warnings) == ([("07-13 12:00", 1.234), ("07-13 12:00", 60.5)], [])
    assert evidence.runs[0].line == 4


def test_opendocument():
    header = ods_row(*(f'office:value-type="string" office:string-value="{name}"' for name in ("date", "tok/s")))
    day = 'office:value-type="date" office:date-value="2026-07-13T09:15:00"'
    empty = ods_row('table:number-columns-repeated="16000"', repeated=1_000_000)
    content = ods(header + ods_row(day, 'office:value-type="float" office:value="107.5"') + empty)
    assert points(table(content)) == [("07-13 09:15", 107.5)]


@pytest.mark.parametrize(
    "content",
    [
        xlsx({"A1": "date", "XFD1048576": 1}),
        ods(ods_row('office:value-type="float" office:value="1" table:number-columns-repeated="9999"', repeated=9999)),
    ],
    ids=["xlsx", "ods"],
)
def test_a_tiny_file_that_spans_a_huge_sheet(content):
    with pytest.raises(LimitError, match="cells"):
        table(content)


def test_a_long_text_in_many_cells():
    text = f'office:value-type="string" office:string-value="{"x" * 10_000}"'
    with pytest.raises(LimitError, match="of text"):
        table(ods(ods_row(text, repeated=100_000)))


def test_a_workbook_that_unpacks_past_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 10_000)
    with pytest.raises(LimitError, match="unpacks to more"):
        table(xlsx({"A1": "x" * 20_000}))


def test_a_cut_off_workbook():
    with pytest.raises(InputError, match="damaged workbook"):
        table(xlsx({"A1": "date"})[:-40])


def test_other_archives_are_not_evidence():
    with pytest.raises(NotEvidenceError):
        table(archive({"word/document.xml": "<a/>"}))
