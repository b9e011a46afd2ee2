"""Real apt and dpkg on dummy packages, in a throw-away root with a repository of its own.

APT_CONFIG is read before any other file, so with `Dir` set there apt never sees this machine's sources or hooks.
"""

import gzip
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from spark_updates.sources.machine import MachineFiles

_TOOLS = ("apt", "apt-get", "apt-cache", "apt-mark", "dpkg", "dpkg-deb")
_FOLDERS = (
    *("etc/apt/apt.conf.d", "etc/apt/preferences.d", "etc/apt/sources.list.d", "var/log/apt"),
    *("var/lib/apt/lists/partial", "var/cache/apt/archives/partial", "var/lib/dpkg/updates", "var/lib/dpkg/info"),
)


def changelog(source, *entries):
    """A Debian changelog from (version, one line) pairs, newest first."""
    entry = "{} ({}) unstable; urgency=medium\n\n  * {}\n\n -- Tests <tests@example.org>  {}\n\n"
    return "".join(entry.format(source, *pair, "Wed, 01 Jul 2026 12:00:00 +0200") for pair in entries)


class AptRoot:
    def __init__(self, folder: Path, monkeypatch):
        if absent := [tool for tool in _TOOLS if shutil.which(tool) is None]:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{absent[0]} is not installed")
        self.root, self.repository, self._builds = folder / "root", folder / "repository", folder / "builds"
        self._monkeypatch, self._stanzas = monkeypatch, {}
        for name in _FOLDERS:
            (self.root / name).mkdir(parents=True)
        self.repository.mkdir()
        (self.root / "var/lib/dpkg/status").touch()
        (self.root / "etc/timezone").write_text("UTC\n")
        (self.root / "etc/apt/sources.list").write_text(f"deb [trusted=yes] file:{self.repository} ./\n")
        (folder / "apt.conf").write_text(self._settings())
        monkeypatch.setenv("APT_CONFIG", str(folder / "apt.conf"))
        # Even a call of dpkg that lacked apt's options would miss this machine's database.
        monkeypatch.setenv("DPKG_ADMINDIR", str(self.root / "var/lib/dpkg"))
        monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin:/sbin")  # dpkg insists on seeing ldconfig

    def _settings(self):
        dpkg_options = (
            *(f"--root={self.root}", f"--log={self.root}/var/log/dpkg.log"),
            *("--force-not-root", "--force-script-chrootless", "--force-unsafe-io"),
        )
        return "".join(
            f"{line};\n"
            for line in (
                f'Dir "{self.root}/"',
                f'Dir::State::status "{self.root}/var/lib/dpkg/status"',
                'APT::Sandbox::User "root"',
                'Dir::Cache::pkgcache ""',
                'Dir::Cache::srcpkgcache ""',
                'Dpkg::Use-Pty "false"',
                'Acquire::http::Proxy "DIRECT"',
                *(f'DPkg::Options:: "{option}"' for option in dpkg_options),
            )
        )

    def build(self, name, version, *, depends=None, source=None, log=None, failing=None, compression="gzip"):
        """Adds a package to the repository. `failing` names a maintainer script that exits 1."""
        tree = self._builds / f"{name}_{version}"
        (tree / "DEBIAN").mkdir(parents=True)
        (tree / "DEBIAN").chmod(0o755)
        fields = {"Package": name, "Version": version, "Architecture": "all", "Source": source, "Depends": depends}
        fields |= {"Maintainer": "Tests <tests@example.org>", "Description": "dummy"}
        control = "".join(f"{key}: {value}\n" for key, value in fields.items() if value)
        (tree / "DEBIAN/control").write_text(control)
        if failing:
            (tree / "DEBIAN" / failing).write_text("#!/bin/sh\nexit 1\n")
            (tree / "DEBIAN" / failing).chmod(0o755)
        if log:
            (tree / "usr/share/doc" / name).mkdir(parents=True)
            (tree / "usr/share/doc" / name / "changelog.Debian.gz").write_bytes(gzip.compress(log.encode()))
        deb = self.repository / f"{name}_{version}_all.deb"
        self.run("dpkg-deb", "--root-owner-group", f"-Z{compression}", "--build", tree, deb)
        content = deb.read_bytes()
        where = f"Filename: ./{deb.name}\nSize: {len(content)}\nSHA256: {hashlib.sha256(content).hexdigest()}\n"
        self._stanzas[name, version] = control + where
        return deb

    def withdraw(self, name, version):
        del self._stanzas[name, version]

    def update(self, changelogs=None):
        """`changelogs` is the address pattern that the repository gives for them."""
        index = "".join(f"{stanza}\n" for stanza in self._stanzas.values()).encode()
        (self.repository / "Packages").write_bytes(index)
        if changelogs:
            checksum = f"SHA256:\n {hashlib.sha256(index).hexdigest()} {len(index)} Packages\n"
            date = "Date: Wed, 01 Jan 2020 00:00:00 UTC\n"
            (self.repository / "Release").write_text(
                f"Origin: Tests\nLabel: Tests\nSuite: stable\nChangelogs: {changelogs}\n{date}{checksum}"
            )
        for stale in (self.root / "var/lib/apt/lists").glob("*Packages*"):
            stale.unlink()  # apt goes by the time in seconds, and a test is quicker than that
        self.run("apt-get", "update")

    def install(self, *requests, succeeds=True):
        self.run("apt-get", "-y", "--allow-downgrades", "install", *requests, succeeds=succeeds)

    def run(self, *arguments, succeeds=True):
        environment = os.environ | {"LC_ALL": "C", "DEBIAN_FRONTEND": "noninteractive"}
        done = subprocess.run(
            list(map(str, arguments)), env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=120
        )
        assert (done.returncode == 0) == succeeds, (done.stdout + done.stderr).decode()
        return done.stdout.decode()

    def pose_as_this_machine(self):
        self._monkeypatch.setattr(MachineFiles, "this_one", lambda: MachineFiles(self.root, "this machine", live=True))
