"""Small made-up inputs. No figure here says anything about the versions beside it."""

from datetime import UTC, datetime

from msgspec import to_builtins

from spark_updates.readers.format import ReadOptions
from spark_updates.readers.registry import read_source
from spark_updates.sources.source import Source

NOW = datetime(2026, 12, 1, tzinfo=UTC)
OLD_KERNEL, NEW_KERNEL = "6.99.0-1001-nvidia", "6.99.0-1002-nvidia"


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def as_dict(record):
    """With the records inside it, some of which compare by identity."""
    return to_builtins(record, builtin_types=[datetime])


def read(content, name="input.txt", **options):
    """The evidence in one file."""
    data = content.encode() if isinstance(content, str) else content
    return read_source(
        Source.from_bytes(name, data), ReadOptions(**{"zone": UTC, "runs_zone": UTC, "now": NOW} | options)
    )


def upgrade(when, name, old, new):
    """A finished install or upgrade in dpkg.log; `when` has minutes."""
    action = "install" if old is None else "upgrade"
    return f"{when}:00 {action} {name}:arm64 {old or '<none>'} {new}\n{when}:05 status installed {name}:arm64 {new}\n"


def remove(when, name, old):
    return f"{when}:00 remove {name}:arm64 {old} <none>\n{when}:05 status not-installed {name}:arm64 <none>\n"


def driver(when, old="999.10.01", new="999.20.02"):
    names = ("nvidia-driver-999-open", "libnvidia-compute-999", "nvidia-dkms-999-open")
    return "".join(upgrade(when, name, f"{old}-0ubuntu1", f"{new}-0ubuntu1") for name in names)


def kernel(when, old=1001, new=1002):
    image = upgrade(when, f"linux-image-6.99.0-{new}-nvidia", None, f"6.99.0-{new}.1")
    return image + upgrade(when, "linux-image-nvidia-hwe-24.04", f"6.99.0-{old}.1", f"6.99.0-{new}.1")


def libc(when):
    return upgrade(when, "libc6", "2.99-0ubuntu1", "2.99-0ubuntu2")


def boots(*pairs):
    """Kernel-log lines for (time with minutes, kernel release) pairs."""
    line = "{}:00.000000+00:00 host kernel: Linux version {} (buildd@host) (gcc 13.3.0) #1-Ubuntu SMP\n"
    return "".join(line.format(when.replace(" ", "T"), release) for when, release in pairs)


def steady(level, count):
    wobble = (0.003, -0.008, 0.007, -0.001, -0.009, 0.005)
    return [round(level * (1 + wobble[index % len(wobble)]), 2) for index in range(count)]


def daily(values, metric="tokens_per_second", **columns):
    """A CSV with one run at noon each day from 1 July 2026."""
    rows = [["timestamp", metric, *columns]]
    rows += [
        [f"2026-07-{index + 1:02} 12:00:00", value, *(column[index] for column in columns.values())]
        for index, value in enumerate(values)
    ]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)
