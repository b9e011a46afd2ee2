import os

import pytest

from tests.bench.conftest import root, serve  # noqa: F401
from tests.guard_tools import script


@pytest.fixture
def systemctl(tmp_path, monkeypatch):
    """A stand-in that notes its arguments, so that no real systemd is asked."""
    calls = tmp_path / "systemctl-calls"
    script(tmp_path / "bin/systemctl", f'echo "$*" >> {calls}; echo ActiveState=active')
    script(tmp_path / "bin/nvidia-smi", "exit 1")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    return calls
