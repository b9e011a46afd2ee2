"""Made-up machines behind a real sshd, which ssh starts as its ProxyCommand. No port is opened."""

import getpass
import os
import shutil
import subprocess
from pathlib import Path

import pytest

_UNPACKED = Path(__file__).parents[2] / ".tools/sshd"


class Hosts:
    def __init__(self, folder, monkeypatch):
        self.folder, self._sshd, ssh = (
            folder,
            shutil.which("sshd", path=f"/usr/sbin:{_UNPACKED}/usr/sbin"),
            shutil.which("ssh"),
        )
        if not (self._sshd and ssh):
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no sshd; .ci/install-sshd unpacks one")
        folder.mkdir()
        for key in ("host_key", "user_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        (folder / "known_hosts").touch()
        self._blocks = []
        self._write_config()
        # ssh finds its configuration through the password file, whatever HOME says.
        self._program(folder / "bin/ssh", f'exec {ssh} -F {folder}/config "$@"')
        monkeypatch.setenv("PATH", f"{folder}/bin:{os.environ['PATH']}")

    def add(self, name, files=(), programs=(), login="", known=True, after=""):
        """Its shell takes a folder for `/`, and finds `programs` before the real ones. Returns that folder."""
        root, home = self.folder / name / "root", self.folder / name
        for inside, content in {"etc/hostname": name, "etc/timezone": "UTC", **dict(files)}.items():
            (root / inside).parent.mkdir(parents=True, exist_ok=True)
            (root / inside).write_text(content)
        absent = dict.fromkeys(("journalctl", "fwupdmgr", "apt-get", "docker", "podman", "nvidia-smi"), "exit 1")
        for program, text in (absent | dict(programs)).items():
            self._program(home / "bin" / program, text)
        shell = f"sed 's|^cd /$|cd {root}|' | $SSH_ORIGINAL_COMMAND {after}"
        self._program(home / "login", f"export HOME={root}/home/me PATH={home}/bin:/usr/bin:/bin\n{login}\n{shell}")
        settings = {
            "HostKey": self.folder / "host_key",
            "AuthorizedKeysFile": self.folder / "user_key.pub",
            "StrictModes": "no",
            "ForceCommand": home / "login",
        }
        if (session := _UNPACKED / "usr/lib/openssh/sshd-session").exists():  # a program of its own since 9.8
            settings["SshdSessionPath"] = session
        if (auth := _UNPACKED / "usr/lib/openssh/sshd-auth").exists():
            settings["SshdAuthPath"] = auth
        (home / "sshd_config").write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
        self._blocks.append(f"Host {name}\n  ProxyCommand {self._sshd} -i -f {home}/sshd_config -E {home}/log\n")
        self._write_config()
        with (self.folder / "known_hosts").open("a") as file:
            file.write(f"{name} {(self.folder / 'host_key.pub').read_text()}" if known else "")
        return root

    def _write_config(self):
        """Every other name leads to a program that fails, and so never to the network."""
        rest = f"Host *\n  ProxyCommand false\n  User {getpass.getuser()}\n  IdentityFile {self.folder}/user_key\n"
        rest += f"  IdentityAgent none\n  UserKnownHostsFile {self.folder}/known_hosts\n"
        rest += "  KexAlgorithms curve25519-sha256\n"  # the quickest
        (self.folder / "config").write_text("".join(self._blocks) + rest)

    @staticmethod
    def _program(path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
