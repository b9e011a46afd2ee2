"""Made-up binary records, roots and programs."""

import sqlite3
import struct
from contextlib import closing
from pathlib import Path

from tests.builders import utc

SAMPLES = Path(__file__).parents[2] / "samples/machine"


def sample(name):
    return (SAMPLES / name).read_text()


def login_record(when, host, user="reboot", layout="aarch64"):
    """One struct utmp, as glibc lays it out."""
    tail = {"aarch64": "qqq16x20x4x", "x86_64": "iii16x20x"}[layout]
    kind = 2 if user == "reboot" else 7
    fields = (kind, 0, b"~", b"~~", user.encode(), host.encode(), 0, int(utc(when).timestamp()), 123456)
    return struct.pack(f"<h2xi32s4s32s256s4x{tail}", *fields)


def database(table, rows):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"CREATE TABLE {table}")
        connection.executemany(f"INSERT INTO {table.partition('(')[0]} VALUES ({','.join('?' * len(rows[0]))})", rows)
        connection.commit()
        return connection.serialize()


def fwupd_database(*rows):
    return database(
        "history(display_name, guid_default, version_old, version_new, update_state, device_modified)", rows
    )


def write_tree(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def install_programs(folder, monkeypatch, **scripts):
    """These shell scripts become the only programs on PATH. `show NAME` prints a sample."""
    folder.mkdir(exist_ok=True)
    for name, script in scripts.items():
        path = folder / name.replace("_", "-")
        path.write_text(f'#!/bin/sh\nPATH=/usr/bin:/bin\nshow() {{ cat "{SAMPLES}/$1"; }}\n{script}\n')
        path.chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))


WORKING_PROGRAMS = {
    "nvidia_smi": 'case "$*" in *compute-apps*) echo "4242, VLLM::EngineCore";; *) show nvidia-smi-query.csv;; esac',
    "journalctl": 'case "$*" in *list-boots*) show list-boots.txt;; *) show kern.log;; esac',
    "fwupdmgr": 'case "$1" in get-history) show fwupd-history.json;; *) exit 2;; esac',
}
