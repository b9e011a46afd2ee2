import os

import pytest

from spark_updates.sources.machine import MachineFiles
from tests.bench.made_up_server import MadeUpServer


@pytest.fixture(autouse=True)
def root(tmp_path_factory, monkeypatch):
    """Stands for this machine's files, so that neither its real logs nor its user's keys and proxies play a part."""
    folder = tmp_path_factory.mktemp("root")
    monkeypatch.setattr(MachineFiles, "this_one", classmethod(lambda cls: cls(folder, "this machine", live=True)))
    for name in [name for name in os.environ if name.upper().endswith(("_API_KEY", "_PROXY"))]:
        monkeypatch.delenv(name)
    return folder


@pytest.fixture
def serve():
    started = []

    def start(*arguments, **options):
        started.append(MadeUpServer(*arguments, **options).start())
        return started[-1]

    yield start
    for server in started:
        server.stop()


@pytest.fixture
def bench(cli):
    """Measures with the fewest requests, and returns the JSON."""
    return lambda server, *options: cli.json("bench", "--url", server.url, "--seconds", 0, *options)
