"""The programs that .ci/install-guard unpacks."""

import os
from pathlib import Path

import pytest

_PREFIX = Path(__file__).parent.parent / ".tools/guard"


def unpacked() -> Path:
    if not (_PREFIX / "complete").exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("run .ci/install-guard first")
    return _PREFIX.resolve()


def script(path: Path, body: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path
