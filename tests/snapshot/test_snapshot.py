import gzip
import os
import tarfile
import time
from importlib.resources import files

import pytest

from spark_updates.sources.machine import MachineFiles
from tests.builders import OLD_KERNEL, daily, driver, kernel, steady, upgrade
from tests.readers.machine.made_up import WORKING_PROGRAMS, install_programs, login_record, sample, write_tree

TOKEN = "hf_" + "Ab1" * 11
HISTORY = f"""
Start-Date: 2026-07-23  18:00:00
Commandline: env HF_TOKEN={TOKEN} apt install /home/patricia/driver.deb
Requested-By: patricia (1000)
Upgrade: libcurand-13-0:arm64 (10.3.9.90, 10.4.0.35)
End-Date: 2026-07-23  18:00:30
"""
CHANGELOG = "".join(
    f"nvidia-graphics-drivers-999 ({version}-0ubuntu1) noble; urgency=medium\n\n  * {text}\n\n"
    " -- Packager <packager@example.org>  Mon, 20 Jul 2026 10:00:00 +0000\n\n"
    for version, text in (("999.20.02", "Made-up fix for a GPU clock regression."), ("999.10.01", "Made-up release."))
)
INSTALLED = {
    "nvidia-driver-999-open": "999.20.02-0ubuntu1",
    "nvidia-dkms-999-open": "999.20.02-0ubuntu1",
    "linux-image-nvidia-hwe-24.04": "6.99.0-1002.1",
    "linux-image-6.99.0-1002-nvidia": "6.99.0-1002.1",
}
PLAN = (
    "Inst linux-image-6.99.0-1003-nvidia (6.99.0-1003.1 Ubuntu:24.04/noble-updates [arm64])\n"
    "Inst linux-image-nvidia-hwe-24.04 [6.99.0-1002.1] (6.99.0-1003.1 Ubuntu:24.04/noble-updates [arm64])\n"
)
FILES = {
    "var/log/dpkg.log": kernel("2026-07-27 17:30")
    + "2026-07-27 17:31:00 conffile /home/patricia/my settings install\n",
    "var/log/dpkg.log.2.gz": gzip.compress(
        (driver("2026-07-23 18:00") + upgrade("2026-07-23 18:00", "libcurand-13-0", "10.3.9.90", "10.4.0.35")).encode()
    ),
    "var/log/apt/history.log": HISTORY,
    "var/log/kern.log": sample("kern.log") + "2026-07-29T12:00:00+02:00 testbox kernel: [UFW] SRC=192.168.7.7\n",
    "var/log/wtmp": login_record("2026-07-02 08:00:20", OLD_KERNEL)
    + login_record("2026-07-03 09:00", "192.168.7.7", user="patricia"),
    "var/lib/dpkg/status": "".join(
        f"Package: {name}\nStatus: install ok installed\nArchitecture: arm64\nVersion: {version}\n\n"
        for name, version in INSTALLED.items()
    ),
    "var/lib/apt/lists/mirror.testbox.lan_dists_noble_InRelease": "",
    "usr/share/doc/libnvidia-common-999/changelog.Debian.gz": gzip.compress(CHANGELOG.encode()),
    "boot/initrd.img-6.99.0-1002-nvidia": bytes(1 << 20),
    "run/reboot-required": "",
    "run/reboot-required.pkgs": "libc6\n",
    "proc/cmdline": "ro kho=off ip=192.168.7.7\n",
    "proc/4242/cgroup": f"0::/system.slice/docker-{'ab' * 32}.scope\n",
    "etc/hostname": "testbox\n",
    "etc/timezone": "Europe/Berlin\n",
}


@pytest.fixture
def root(cli):
    root = write_tree(cli.folder / "root", FILES)
    for name in ("nvidia-driver-999-open", "libnvidia-compute-999"):
        (root / "usr/share/doc" / name).symlink_to("/usr/share/doc/libnvidia-common-999")
    for path in (root / "var/lib/apt/lists", *(root / "var/lib/apt/lists").iterdir()):
        os.utime(path, (time.time() - 9.5 * 86_400,) * 2)
    return root


@pytest.fixture
def live(cli, root, monkeypatch):
    """A made-up machine in this one's place, with saved runs."""
    apt = f"printf '%s' '{PLAN}'"
    df = "echo 'Filesystem 1024-blocks Used Available Capacity Mounted on'; echo '/dev/sda1 9000 8000 1000 89% /boot'"
    install_programs(cli.folder / "bin", monkeypatch, **WORKING_PROGRAMS, apt_get=apt, df=df)
    monkeypatch.setattr(MachineFiles, "this_one", lambda: MachineFiles(root, "this machine", live=True))
    monkeypatch.setenv("TZ", "Europe/Berlin")
    runs = cli.file("runs.csv", daily(steady(107, 27) + steady(60, 4)))
    assert cli.run("import", runs).status == 0


def members(path):
    with tarfile.open(path) as archive:
        contents = {item.name: archive.extractfile(item).read() for item in archive}
    return {name: gzip.decompress(data) if name.endswith(".gz") else data for name, data in contents.items()}


@pytest.mark.parametrize(
    ("command", "keys"),
    [
        ("timeline", ("updates", "boots")),
        ("blame", ("verdict", "confidence", "summary", "drops", "suspects", "cleared")),
        ("preflight", ("risk", "changes", "findings")),
        ("changelog", ("changes",)),
        ("runs", ("runs",)),
    ],
)
def test_it_gives_the_answer_that_the_machine_gave(cli, live, monkeypatch, command, keys):
    monkeypatch.setattr(time, "sleep", lambda _: None)
    expected = cli.json(command)
    cli.text("snapshot", "-o", "taken.tar.gz", "--no-redact")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    monkeypatch.setenv("HOME", str(cli.folder / "another-home"))
    monkeypatch.setenv("PATH", "")
    found = cli.json(command, "--root", "taken.tar.gz")
    assert expected[keys[0]]
    assert {key: found[key] for key in keys} == {key: expected[key] for key in keys}


def test_it_is_redacted_and_versions_survive(cli, live):
    result = cli.run("snapshot", "-o", "taken.tar.gz")
    held = members(cli.folder / "taken.tar.gz")
    everything = b"".join([*held.values(), *map(str.encode, held)])
    for private in (TOKEN, "patricia", "testbox", "192.168.7.7", "SN0042424242", "UFW"):
        assert private.encode() not in everything
    assert b"(10.3.9.90, 10.4.0.35)" in held["var/log/apt/history.log"]
    assert b"libcurand-13-0:arm64 10.3.9.90 10.4.0.35" in held["var/log/dpkg.log.2.gz"]
    assert held["spark-updates/records.json"].count(b'"sm_clock_mhz": 611') == 5
    assert held["usr/share/doc/libnvidia-compute-999/changelog.Debian.gz"] == CHANGELOG.encode()
    assert (result.status, result.out) == (0, "")
    assert "Masked user names, host names and addresses." in result.err
    assert cli.json("blame", "--root", "taken.tar.gz")["suspects"] == cli.json("blame")["suspects"]


def test_secrets_go_even_with_no_redact(cli, root):
    cli.text("snapshot", "--root", root, "-o", "taken.tar.gz", "--no-redact")
    history = members(cli.folder / "taken.tar.gz")["var/log/apt/history.log"].decode()
    assert "patricia" in history and TOKEN not in history


def test_a_root_a_snapshot_of_a_snapshot_and_an_unpacked_one(cli, root):
    (root / "etc/timezone").unlink()
    (root / "etc/localtime").write_bytes(files("tzdata").joinpath("zoneinfo/Asia/Tokyo").read_bytes())
    (root / "var/log/dpkg.log.3.gz").write_bytes(gzip.compress(b"cut off")[:-9])
    cli.text("snapshot", "--root", root, "-o", "first.tar.gz", "--no-redact")
    cli.text("snapshot", "--root", "first.tar.gz", "-o", "second.tar.gz", "--no-redact")
    write_tree(cli.folder / "unpacked", members(cli.folder / "second.tar.gz"))
    expected = cli.json("timeline", "--root", root)
    assert expected["updates"][0]["start"].startswith("2026-07-23T09:00:00")
    assert len(expected["warnings"]) == 1
    for copy in ("first.tar.gz", "second.tar.gz", "unpacked"):
        found = cli.json("timeline", "--root", copy)
        for key in ("updates", "boots", "warnings"):
            assert found[key] == expected[key]


def test_the_default_name_is_dated(cli, root):
    cli.text("snapshot", "--root", root)
    assert len(list(cli.folder.glob("spark-updates-20??????-??????.tar.gz"))) == 1


def test_an_input_is_not_overwritten(cli, root):
    result = cli.run("snapshot", "--root", root, "-o", root / "var/log/dpkg.log")
    assert result.status == 2
    assert (root / "var/log/dpkg.log").read_text() == FILES["var/log/dpkg.log"]


def test_as_a_path_it_points_to_root(cli, root):
    cli.text("snapshot", "--root", root, "-o", "taken.tar.gz")
    result = cli.run("timeline", "taken.tar.gz", "--no-system")
    assert result.status == 1 and "Give it as --root taken.tar.gz" in result.err


FORMAT_1 = {
    "spark-updates/manifest.json": '{"format": 1, "captured": "2026-07-30T10:00:00+00:00"}',
    "spark-updates/records.json": '{"boots": [{"time": "2026-07-27T17:40:02+00:00", "kernel": "6.99.0-1002-nvidia"}]}',
    "etc/timezone": "UTC",
}


def test_format_1_is_read(cli):
    (boot,) = cli.json("timeline", "--root", write_tree(cli.folder / "old", FORMAT_1))["boots"]
    assert boot["kernel"] == "6.99.0-1002-nvidia"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("manifest", '{"format": 2}', "in format 2, and this spark-updates reads up to format 1. Upgrade"),
        ("manifest", "[]", "manifest.json: is damaged"),
        ("records", '{"boots": [{"time": 7}]}', "records.json: is damaged"),
        ("records", '{"facts": 7}', "records.json: is damaged"),
        ("records", "[" * 200_000, "records.json: is damaged"),
    ],
    ids=range(5),
)
def test_a_newer_or_damaged_snapshot_is_a_clear_error(cli, name, content, message):
    folder = write_tree(cli.folder / "odd", FORMAT_1 | {f"spark-updates/{name}.json": content})
    result = cli.run("timeline", "--root", folder)
    assert result.status == 1 and message in result.err
