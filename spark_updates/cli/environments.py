"""`--env`, for the commands that take no other choice of evidence."""

from pathlib import Path
from typing import Annotated

from typer import Option

Environments = Annotated[
    list[Path] | None,
    Option("--env", metavar="DIR", help="A Python or conda environment to save too. Repeatable.", readable=False),
]
