"""The options that choose the output, and writing it."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from spark_updates.report.style import Style

if TYPE_CHECKING:
    from spark_updates.report.view import View


@dataclass(frozen=True)
class OutputOptions:
    format: Annotated[Style | None, Option(help="Default: by the suffix of -o, else text.")] = None
    json: Annotated[bool, Option("--json", help="Short for --format json.")] = False
    output: Annotated[Path | None, Option("-o", "--output", metavar="FILE", help="Write here.", readable=False)] = None
    no_redact: Annotated[bool, Option("--no-redact", help="Keep user names, host names and addresses.")] = False


def show(view: "View", options: OutputOptions) -> None:
    from spark_updates.report.render import RenderOptions, render

    text = render(view, RenderOptions(Style.JSON))
    if options.output:
        options.output.write_text(text)
    else:
        sys.stdout.write(text)
