"""The systemd user timer."""

import os
from collections.abc import Sequence
from pathlib import Path

from spark_updates.model.errors import InputError
from spark_updates.sources.commands import run_command
from spark_updates.sources.user_folders import config_folder
from spark_updates.watch.settings import write

NAME = "spark-updates-watch"
MINUTES_AFTER_BOOT = 15  # a large model takes long to load
# The user's systemd has none of the shell's variables, and would find another history and no nvidia-smi.
_CARRIED = ("PATH", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME")
_SERVICE = """[Unit]
Description=Measure the model server, for spark-updates

[Service]
Type=oneshot
{environment}ExecStart={command}
TimeoutStartSec=2h
"""
_TIMER = """[Unit]
Description=Measure the model server nightly and after each boot

[Timer]
OnCalendar=*-*-* {at}
OnBootSec={minutes}min

[Install]
WantedBy=timers.target
"""


def unit_path(kind: str) -> Path:
    return config_folder().parent / f"systemd/user/{NAME}.{kind}"


def install_timer(program: Sequence[str], at: str) -> None:
    """Nothing is left behind where systemd refuses."""
    _systemctl("daemon-reload")
    carried = (f"{name}={os.environ[name]}" for name in _CARRIED if os.environ.get(name))
    environment = "".join(f"Environment={_quoted(setting)}\n" for setting in carried)
    # The colon keeps systemd from reading a $ as a variable.
    command = " ".join(map(_quoted, (f":{program[0]}", *program[1:], "watch", "run")))
    write(unit_path("service"), os.fsencode(_SERVICE.format(environment=environment, command=command)))
    write(unit_path("timer"), _TIMER.format(at=at, minutes=MINUTES_AFTER_BOOT).encode())
    try:
        _systemctl("daemon-reload")
        _systemctl("enable", f"{NAME}.timer")
        _systemctl("restart", f"{NAME}.timer")
    except InputError:
        remove_timer()
        raise


def remove_timer() -> list[str]:
    """Returns a warning if systemd could not be told. The files go all the same."""
    warnings = []
    try:
        _systemctl("disable", "--now", f"{NAME}.timer")
    except InputError as error:
        warnings.append(f"systemctl {error.cause}, so a running timer lasts until you log out or reboot.")
    timer = unit_path("timer")
    for path in (timer, unit_path("service"), timer.parent / "timers.target.wants" / timer.name):
        path.unlink(missing_ok=True)
    return warnings


def next_start() -> str | None:
    """In systemd's words. None if the timer is not running."""
    shown = _systemctl("show", "--property=ActiveState,NextElapseUSecRealtime", f"{NAME}.timer")
    values = dict(line.partition("=")[::2] for line in shown.splitlines())
    return values.get("NextElapseUSecRealtime", "") if values.get("ActiveState") == "active" else None


def lingers(user: str) -> bool:
    """Otherwise the user's timers run only while they are logged in."""
    return os.path.lexists(f"/var/lib/systemd/linger/{user}")


def _systemctl(*arguments: str) -> str:
    advice = "Run this from a login of your own, not under sudo or su. Without systemd, have cron run `watch run`."
    try:
        answer = run_command(("systemctl", "--user", *arguments))
    except InputError as error:
        raise InputError("systemctl", error.cause, advice) from error
    if answer.status:
        said = " ".join(answer.stderr.decode(errors="replace").split())[:200].rstrip(".")
        raise InputError("systemctl", f"failed ({said})", advice)
    return answer.text


def _quoted(word: str) -> str:
    for plain, escaped in (("\\", "\\\\"), ('"', '\\"'), ("%", "%%"), ("\n", "\\n")):
        word = word.replace(plain, escaped)
    return f'"{word}"'
