"""CSV that a spreadsheet opens without running anything in it."""

import csv
import io
import re
from datetime import UTC, datetime
from functools import cache

from spark_updates.model.errors import UsageError
from spark_updates.report.cleaning import clean
from spark_updates.report.style import RenderOptions
from spark_updates.report.view import View

# In many locales a spreadsheet splits at semicolons, so a formula can start after one too.
_FORMULA_START = re.compile(r"(^|;)(?=[ \"]*+[=+@-])")


def render(view: View, options: RenderOptions) -> str:
    rows = view.rows()
    if not rows:
        raise UsageError("CSV is for lists, such as those of `timeline` and `runs`. Use --format json here.")
    spelled = cache(_spelled)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [spelled(cell) if isinstance(cell, str | datetime) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def _spelled(cell: str | datetime) -> str:
    if isinstance(cell, datetime):
        return cell.astimezone(UTC).isoformat(timespec="seconds")
    return _FORMULA_START.sub(r"\1'", clean(str(cell)))
