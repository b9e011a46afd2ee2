"""Times the whole program beside its floor, on made-up inputs: speed.py [small] [large] [detection] [server] [growth]

Each figure is the best of several alternating runs. `detection` needs `pip install apache-otava==0.8.0`.
"""

import compileall
import os
import random
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

PROGRAM = str(Path(sys.executable).with_name("spark-updates"))
START = datetime(2021, 1, 1)
FIVE_YEARS = timedelta(days=1825)
RISKY = {
    "999.{}.01-0ubuntu1": [
        f"{part}-999" for part in ("nvidia-driver", "libnvidia-compute", "nvidia-utils", "nvidia-dkms")
    ],
    "2.99-0ubuntu{}": ["libc6", "libc-bin", "locales"],
    "6.99.0-{0}.{0}": ["linux-image-generic", "linux-headers-generic"],
}


def write_dpkg_log(path, lines):
    """Seven lines an event and 40 events an update; nearly every version pair differs."""
    chance, updates = random.Random(1), lines // 280
    with path.open("w") as log:
        for number in range(updates):
            stamp = f"{START + FIVE_YEARS * number / updates:%F %T}"
            moves = [(f"package{n}", f"{n}.{{}}+dfsg-1ubuntu0.{n % 7}") for n in chance.sample(range(3000), 40)]
            if number % 5 == 0:
                pattern = chance.choice(list(RISKY))
                moves[: len(RISKY[pattern])] = [(name, pattern) for name in RISKY[pattern]]
            for name, pattern in moves:
                package, old, new = f"{name}:arm64", pattern.format(number), pattern.format(number + 1)
                log.write(f"{stamp} upgrade {package} {old} {new}\n")
                log.writelines(
                    f"{stamp} status {state} {package} {old}\n" for state in ("half-configured", "half-installed")
                )
                log.write(f"{stamp} status unpacked {package} {new}\n")
            for name, pattern in moves:
                package, new = f"{name}:arm64", pattern.format(number + 1)
                log.write(f"{stamp} configure {package} {new} <none>\n")
                log.writelines(
                    f"{stamp} status {state} {package} {new}\n" for state in ("half-configured", "installed")
                )


def speeds(count):
    chance = random.Random(2)
    return [(80 if run < 0.6 * count else 60) * chance.gauss(1, 0.01) for run in range(count)]


def write_runs(path, count):
    rows = (
        f"{START + FIVE_YEARS * run / count:%FT%T}Z,made-up,{speed:.2f}\n" for run, speed in enumerate(speeds(count))
    )
    path.write_text("timestamp,model,tokens_per_second\n" + "".join(rows))


def write_server_log(path, size):
    request = '(APIServer pid=1) INFO:     127.0.0.1:50000 - "POST /v1/chat/completions HTTP/1.1" 200 OK\n' * 19
    chance, now = random.Random(3), datetime(2026, 1, 1)
    with path.open("w") as log:
        for _ in range(size // (len(request) + 240)):
            now += timedelta(seconds=10)
            log.write(
                f"{request}(APIServer pid=1) INFO {now:%m-%d %T} [loggers.py:259] Engine 000: Avg prompt throughput: "
                f"0.0 tokens/s, Avg generation throughput: {chance.gauss(80, 1):.1f} tokens/s, Running: 1 reqs, "
                "Waiting: 0 reqs, GPU KV cache usage: 1.2%, Prefix cache hit rate: 0.0%\n"
            )


def timed(command):
    """Seconds and peak megabytes. The output goes to a file, since grep stops early when it is /dev/null."""
    with tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            sys.exit(f"{command} failed: {output.read().decode()}")
        return time.perf_counter() - began, usage.ru_maxrss / 1024


def compare(work, ours, floor, repeats):
    pairs = [(timed(ours), timed(floor)) for _ in range(repeats)]
    (seconds, megabytes), (least, _) = (min(side) for side in zip(*pairs, strict=True))
    print(f"{work}: {seconds:.2f} s and {megabytes:.0f} MB, against {least:.2f} s: {seconds / least:.2f}x")


def blame(folder, lines, runs):
    log, table = folder / f"dpkg-{lines}.log", folder / f"runs-{runs}.csv"
    write_dpkg_log(log, lines)
    write_runs(table, runs)
    return [PROGRAM, "blame", log, table]


def small(folder):
    imports = [sys.executable, "-c", "import polars, numpy, typer, jinja2"]
    compare("30,000 log lines, 50 runs", blame(folder, 30_000, 50), imports, 15)


def large(folder):
    ours = blame(folder, 1_000_000, 1000)
    compare("1,000,000 log lines, 1,000 runs", ours, ["grep", "-cE", " (install|upgrade|remove|purge) ", ours[2]], 7)


def growth(folder):
    for lines, runs in ((300_000, 500), (1_000_000, 1000)):
        compare(
            f"{lines * 10:,} lines against a tenth", blame(folder, lines * 10, runs * 10), blame(folder, lines, runs), 2
        )


def server(folder):
    log = folder / "vllm.log"
    write_server_log(log, 10**9)
    compare(
        "1 GB vLLM log", [PROGRAM, "blame", log, "--no-system"], ["grep", "-c", "Avg generation throughput", log], 3
    )


def detection(_):
    import numpy as np
    from otava.analysis import compute_change_points

    from spark_updates.series.levels import find_shifts, jumps

    values = speeds(100_000)
    odds = np.full(len(values) - 1, 0.5 / len(values))

    def best_of_three(detect):
        results = []
        for _ in range(3):
            began, found = time.perf_counter(), detect()
            results.append((time.perf_counter() - began, len(found)))
        return min(results)

    ours, our_count = best_of_three(lambda: jumps(find_shifts(np.log(values), odds, odds, 0.015).drop, 0.7))
    peer, peer_count = best_of_three(lambda: compute_change_points(values)[0])
    print(f"100,000 points with one drop: {our_count} found in {ours:.3f} s; by Otava, {peer_count} in {peer:.2f} s")
    print(f"{peer / ours:.0f}x faster")


if __name__ == "__main__":
    # An installed program has its bytecode, as the floor's libraries do; a checkout may not.
    compileall.compile_dir(Path(__file__).parents[2] / "spark_updates", quiet=1)
    measures = {measure.__name__: measure for measure in (small, large, detection, server, growth)}
    for name in sys.argv[1:] or measures:
        with tempfile.TemporaryDirectory() as scratch:
            measures[name](Path(scratch))
