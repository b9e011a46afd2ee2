"""Runs `blame` in this process: start-up would otherwise be most of a simulation's time."""

import json
import sys
from pathlib import Path
from unittest.mock import patch

from spark_updates.cli import main


def blame(files: list[Path], *options: str) -> dict:
    """The JSON report, which is written beside the files."""
    output = files[0].with_name("report.json")
    arguments = ["spark-updates", "blame", *map(str, files), *options, "--tz", "UTC", "-o", str(output)]
    with patch.object(sys, "argv", arguments):
        try:
            main()
        except SystemExit as stop:
            if stop.code:
                raise
    return json.loads(output.read_text())
