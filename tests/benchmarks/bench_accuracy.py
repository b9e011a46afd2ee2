"""Checks `bench` against a real llama-server: its speed is the server's own, and a slowed server is caught.

Run on an idle machine, after .ci/install-llama-server:  python -m tests.benchmarks.bench_accuracy
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from tests.bench.llama import find_llama_server, serving, write_model

TOLERANCE = 0.05
HEALTHY_RUNS, SLOWED_RUNS = 5, 2
SECONDS = 4
STEADY = 1.15


def bench(server, home):
    """The exit status, the measured speed and the server's own for the same requests."""
    options = ["--url", server.url, "--seconds", str(SECONDS), "--fail-on", "drop", "--json"]
    environment = os.environ | {"XDG_DATA_HOME": home, "XDG_CONFIG_HOME": home}
    command = [sys.executable, "-m", "spark_updates", "bench", *options]
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, timeout=600)
    report = json.loads(done.stdout)
    own = median(1000 * tokens / ms for _, tokens, ms in server.timings()[-len(report["requests"]) :])
    return done.returncode, report["run"]["metrics"]["decode_tok_s"], own


@contextmanager
def slowed(process):
    """Keeps the process stopped for about a third of the time."""
    finished = threading.Event()

    def throttle():
        while not finished.wait(0.01):
            process.send_signal(signal.SIGSTOP)
            finished.wait(0.005)
            process.send_signal(signal.SIGCONT)

    thread = threading.Thread(target=throttle)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def main():
    if not find_llama_server():
        sys.exit("llama-server was not found. Run .ci/install-llama-server.")
    with tempfile.TemporaryDirectory() as home, serving(write_model(Path(home, "random.gguf"), 128, 4)) as server:
        healthy = [bench(server, home) for _ in range(HEALTHY_RUNS)]
        with slowed(server.process):
            slow = [bench(server, home) for _ in range(SLOWED_RUNS)]
        restored = [bench(server, home)]
    print(f"{'server':9} {'bench':>8} {'timings':>8} {'error':>7}  exit")
    for name, rows in (("healthy", healthy), ("slowed", slow), ("restored", restored)):
        for status, measured, own in rows:
            print(f"{name:9} {measured:8.1f} {own:8.1f} {measured / own - 1:+7.1%}  {status}")
    checks = {
        f"within {TOLERANCE:.0%} of the server's timings": all(
            abs(measured / own - 1) <= TOLERANCE for _, measured, own in healthy + slow + restored
        ),
        "the slowed server trips --fail-on drop": all(status == 3 for status, _, _ in slow),
        "the healthy server does not": all(status == 0 for status, _, _ in healthy + restored),
    }
    for claim, holds in checks.items():
        print(f"{'ok  ' if holds else 'FAIL'} {claim}")
    own_speeds = [own for _, _, own in healthy + restored]
    if max(own_speeds) > STEADY * min(own_speeds):
        print("The healthy server's own speed was not steady. Repeat this on an idle machine.")
    sys.exit(not all(checks.values()))


if __name__ == "__main__":
    main()
