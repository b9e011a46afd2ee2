import pytest

from tests.collect.sshd import Hosts


@pytest.fixture
def hosts(tmp_path, monkeypatch):
    return Hosts(tmp_path / "ssh", monkeypatch)
