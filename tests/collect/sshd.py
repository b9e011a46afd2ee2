"""Made-up machines behind a real sshd, which ssh starts as its ProxyCommand. No port is opened."""

import getpass
import os
import shutil
import subprocess
from pathlib import Path

import pytest

_UNPACKED = Path(__file__).parents[2] / ".tools/sshd"
_STAND_IN, _STAND_IN_ID = "tester", 1000


def _give_up(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


class Hosts:
    def __init__(self, folder, monkeypatch):
        path = f"/usr/sbin:{os.environ['PATH']}:{_UNPACKED}/usr/sbin:{_UNPACKED}/usr/bin"
        sshd, ssh, keygen = (shutil.which(name, path=path) for name in ("sshd", "ssh", "ssh-keygen"))
        if not (sshd and ssh and keygen):
            _give_up("no sshd; .ci/install-sshd unpacks one")
        folder.mkdir()
        self.folder, self._user = folder, getpass.getuser() if os.getuid() else _STAND_IN
        libraries = ":".join(map(str, (*_UNPACKED.glob("usr/lib/*-linux-*"), *_UNPACKED.glob("lib/*-linux-*"))))
        env = f"env LD_LIBRARY_PATH={libraries}"
        self._program(folder / "sshd", f'exec {self._without_root()} {env} {sshd} "$@"')
        for key in ("host_key", "user_key"):
            subprocess.run([keygen, "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        (folder / "known_hosts").touch()
        self._blocks = []
        self._write_config()
        # ssh finds its configuration through the password file, whatever HOME says.
        self._program(folder / "bin/ssh", f'exec {env} {ssh} -F {folder}/config "$@"')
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
        sshd = f"{self.folder}/sshd -i -f {home}/sshd_config -E {home}/log"
        self._blocks.append(f"Host {name}\n  ProxyCommand {sshd}\n")
        self._write_config()
        with (self.folder / "known_hosts").open("a") as file:
            file.write(f"{name} {(self.folder / 'host_key.pub').read_text()}" if known else "")
        return root

    def _without_root(self):
        """Root's sshd needs a user and a folder on the machine. In a namespace it runs as an ordinary user."""
        if os.getuid():
            return ""
        passwd, wrapper = self.folder / "passwd", self.folder / "as-a-user"
        passwd.write_text(f"{_STAND_IN}:x:{_STAND_IN_ID}:{_STAND_IN_ID}::{self.folder}:/bin/sh\n")
        as_a_user = f"unshare --map-user={_STAND_IN_ID} --map-group={_STAND_IN_ID}"
        self._program(wrapper, f'mount --no-mtab --bind {passwd} /etc/passwd && exec {as_a_user} "$@"')
        command = ["unshare", "--map-root-user", "--mount", str(wrapper)]
        if (trial := subprocess.run([*command, "true"], capture_output=True, text=True)).returncode:
            _give_up(f"as root, sshd needs a user namespace: {trial.stderr}")
        return " ".join(command)

    def _write_config(self):
        """Every other name leads to a program that fails, and so never to the network."""
        rest = f"Host *\n  ProxyCommand false\n  User {self._user}\n  IdentityFile {self.folder}/user_key\n"
        rest += f"  IdentityAgent none\n  UserKnownHostsFile {self.folder}/known_hosts\n"
        rest += "  KexAlgorithms curve25519-sha256\n"  # the quickest
        (self.folder / "config").write_text("".join(self._blocks) + rest)

    @staticmethod
    def _program(path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
