"""Real GRUB on empty kernels, in a throw-away root.

Its scripts are copied with every path moved under that root. Only `grub-probe`, which wants a disk, and `sudo` are
stand-ins. `grub-emu` then chooses an entry as the boot loader would.
"""

import os
import pty
import re
import select
import subprocess
from contextlib import suppress
from pathlib import Path

from tests.guard_tools import script, unpacked

DISK = "12ab-34cd"
_PROBE = f"""case "$*" in
  *=device*) echo /dev/none;; *=fs_uuid*) echo {DISK};; *=fs) echo ext2;;
esac"""


class GrubRoot:
    def __init__(self, root: Path, *kernels: str):
        tools, self.root = unpacked(), root
        self._emulator = tools / "usr/bin/grub-emu"
        self._programs = f"{root}/usr/sbin:{root}/usr/bin:{tools}/usr/bin"
        self._libraries = ":".join(str(path) for path in tools.glob("**/lib/*-linux-gnu"))
        for name in ("boot/grub", "etc/default/grub.d", "etc/grub.d", "usr/sbin", "usr/bin", "usr/share/grub"):
            (root / name).mkdir(parents=True, exist_ok=True)
        for name in (
            *("etc/grub.d/00_header", "etc/grub.d/10_linux", "usr/share/grub/grub-mkconfig_lib"),
            *("usr/sbin/grub-mkconfig", "usr/sbin/grub-reboot", "usr/sbin/grub-set-default"),
        ):
            text = re.sub(r'(?<=[ "=])/(usr|etc|boot|vmlinu[xz])\b', rf"{root}/\1", (tools / name).read_text())
            script(root / name, text.replace("EUID=`id -u`", "EUID=0"))
        for name in ("grub-editenv", "grub-script-check", "grub-file"):
            (root / "usr/bin" / name).symlink_to(tools / "usr/bin" / name)
        script(root / "usr/sbin/grub-probe", _PROBE)
        script(root / "usr/bin/grub-mkrelpath", "echo /boot")
        script(root / "usr/bin/sudo", 'exec "$@"')
        script(root / "usr/sbin/update-grub", f"exec {root}/usr/sbin/grub-mkconfig -o {root}/boot/grub/grub.cfg")
        self.add_kernels(*kernels)

    def add_kernels(self, *releases):
        for release in releases:
            (self.root / f"boot/vmlinuz-{release}").touch()

    def configure(self, settings="", drop_in=""):
        usual = "GRUB_DEFAULT=0\nGRUB_TIMEOUT=0\nGRUB_DISTRIBUTOR=Ubuntu\nGRUB_TERMINAL=console\n"
        (self.root / "etc/default/grub").write_text(f"{usual}{settings}\n")
        (self.root / "etc/default/grub.d/no-grubmenu.cfg").write_text(f"{drop_in}\n")
        self.run("update-grub")

    def run(self, command, succeeds=True, shell="bash", typed=""):
        """A command as it was printed, but for the root in front of its paths."""
        moved = re.sub(r" /(boot|etc)/", rf" {self.root}/\1/", command)
        done = subprocess.run(
            [shell, "-c", moved], env=self._environment, cwd=self.root, input=typed, capture_output=True, text=True
        )
        assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
        return done.stdout + done.stderr

    def files(self):
        folders = (self.root / "boot", self.root / "etc")
        return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}

    def boot(self):
        """The release that starts, with " single" after it in recovery mode."""
        menu = (self.root / "boot/grub/grub.cfg").read_text()
        menu = re.sub(r"(?m)^\s*(search|insmod|set root|load_video).*", "true", menu)
        menu = re.sub(r"(?m)^\s*linux\s+\S*vmlinuz-(\S+) \S+ ro(.*)", r"echo BOOTS \1 \2 END; reboot", menu)
        folder = self.root / "emulated"
        folder.mkdir(exist_ok=True)
        (folder / "grub.cfg").write_text(menu)
        (folder / "device.map").touch()  # so that it sees no disk
        saved = self.root / "boot/grub/grubenv"
        (folder / "grubenv").write_bytes(saved.read_bytes() if saved.exists() else b"")
        screen = self._on_a_terminal([self._emulator, "-r", "host", "-d", folder, "-m", folder / "device.map"])
        if saved.exists():
            self.run(f"grub-editenv {saved} unset next_entry")  # GRUB cannot write to the host's files
        found = re.search(r"BOOTS (.*?) END", screen)
        assert found, screen
        return " ".join(found[1].replace("recovery", "single").split())

    @property
    def _environment(self):
        path = f"{self._programs}:{os.environ['PATH']}"
        return os.environ | {"PATH": path, "LD_LIBRARY_PATH": self._libraries, "LC_ALL": "C", "TERM": "dumb"}

    def _on_a_terminal(self, arguments):
        ours, theirs = pty.openpty()
        screen = b""
        with subprocess.Popen(arguments, env=self._environment, stdin=theirs, stdout=theirs, stderr=theirs) as process:
            os.close(theirs)
            with suppress(OSError):
                while b" END" not in screen and select.select([ours], [], [], 20)[0]:
                    screen += os.read(ours, 4096)
            process.kill()
        os.close(ours)
        return screen.decode(errors="replace")
