import os
import pwd
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

import spark_updates
from spark_updates.model.errors import InputError
from spark_updates.watch.apt_hook import hook_owner, hook_text
from tests.apt_root import AptRoot
from tests.guard_tools import script
from tests.preflight import machines as m

PASSWORD = "made-up-password"
needs_root = pytest.mark.skipif(os.getuid() != 0, reason="only root can change its groups, as apt's hook does")


@pytest.fixture
def folder():
    """One that another user can enter."""
    path = Path(tempfile.mkdtemp())
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def apt(tmp_path, monkeypatch):
    apt = AptRoot(tmp_path / "apt", monkeypatch)
    (apt.root / "etc/apt/apt.conf.d/10proxy").write_text(f'Acquire::ftp::Proxy "ftp://me:{PASSWORD}@proxy.example";')
    for name in ("tzdata", "nvidia-driver-999-open", f"linux-image-{m.NEW_KERNEL}"):
        apt.build(name, m.OLD)
    apt.update()
    return apt


def hook(apt, tool, user, **options):
    (apt.root / "etc/apt/apt.conf.d/80spark-updates").write_text(hook_text([str(tool)], pwd.getpwnam(user), **options))


def install(apt, name):
    printed = apt.run("sh", "-c", f"apt-get -y install {name} 2>&1")
    assert f"Setting up {name}" in printed and PASSWORD not in printed
    return printed


@needs_root
def test_it_speaks_only_of_a_risky_plan(apt, folder, private_home):
    source = Path(spark_updates.__file__).parent.parent
    apt.install("nvidia-driver-999-open")
    body = f'HOME={private_home} PYTHONPATH={source} exec {sys.executable} -m spark_updates "$@" --root {apt.root}'
    hook(apt, script(folder / "my tool", body), "root")
    assert "spark-updates" not in install(apt, "tzdata")
    printed = install(apt, f"linux-image-{m.NEW_KERNEL}")
    assert "would break something" in printed and "comes with no NVIDIA module" in printed
    assert not any(PASSWORD.encode() in path.read_bytes() for path in private_home.rglob("*") if path.is_file())


@needs_root
def test_the_tool_runs_as_its_owner_and_gets_the_plan(apt, folder):
    hook(apt, script(folder / "tool", "id -un; grep CapEff /proc/self/status; head -n1; printf '\\033[2J'"), "nobody")
    assert "nobody\nCapEff:\t0000000000000000\nVERSION 3\n^[[2J" in install(apt, "tzdata")


@needs_root
@pytest.mark.parametrize("body", [None, "exit 7", "kill -9 $$", "trap '' TERM; sleep 1000", "setsid sleep 8 &"])
def test_a_removed_failing_or_hanging_tool_never_blocks_apt(apt, folder, body):
    hook(apt, script(folder / "tool", body) if body else folder / "tool", "nobody", seconds=1)
    install(apt, "tzdata")


@needs_root
def test_under_sudo_the_owner_of_the_files_is_used(folder):
    tool = script(folder / "venv/python", "")
    assert hook_owner([tool]).pw_uid == 0
    tool.parent.chmod(0o777)
    with pytest.raises(InputError, match="others than root"):
        hook_owner([tool])
    shutil.chown(tool.parent, "nobody")
    assert hook_owner([tool]).pw_name == "nobody"


def test_a_path_that_would_break_apts_settings_is_refused():
    with pytest.raises(InputError, match="cannot hold"):
        hook_text(['/home/a"b/python'], pwd.getpwuid(0))


def test_apt_reads_the_printed_file(apt, cli, monkeypatch):
    monkeypatch.setattr(os, "getuid", lambda: pwd.getpwnam("nobody").pw_uid)
    (apt.root / "etc/apt/apt.conf.d/80spark-updates").write_text(cli.text("watch", "apt-hook"))
    assert "spark_updates preflight --from-apt" in apt.run("apt-config", "dump", "DPkg::Pre-Install-Pkgs")
