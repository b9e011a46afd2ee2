"""The file for /etc/apt/apt.conf.d that has apt show its plan to `preflight` first."""

import os
import pwd
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from spark_updates.model.errors import InputError

HOOK_FILE = "/etc/apt/apt.conf.d/80spark-updates"
INSTALL_LINE = f"spark-updates watch apt-hook | sudo tee {HOOK_FILE}"
_SECONDS = 30
# apt's settings have no escapes, and a broken file there stops every apt command.
_PLAIN = re.compile(r"[\w ./+@=,:~-]+")
_HOOK = """// spark-updates warns before a risky update, and never stops apt. Delete this file to end that.
DPkg::Pre-Install-Pkgs {{ "{command}"; }};
DPkg::Tools::Options::/usr/bin/setpriv::Version "3";
"""


def hook_text(program: Sequence[str], owner: pwd.struct_passwd, seconds: int = _SECONDS) -> str:
    """apt finds a hook's protocol by its first word, so nothing may stand before setpriv."""
    if odd := next((word for word in program if not _PLAIN.fullmatch(word)), None):
        raise InputError(odd, "has a character that apt's settings cannot hold", "Install spark-updates elsewhere.")
    as_owner = f"/usr/bin/setpriv --reuid={owner.pw_uid} --regid={owner.pw_gid} --clear-groups --no-new-privs"
    # A session of its own and the pipe keep root's terminal from it; cat -v keeps its escape codes from that terminal.
    tool = f"/usr/bin/setsid -w /usr/bin/timeout -k 2 {seconds} {shlex.join([*program, 'preflight', '--from-apt'])}"
    relay = f"/usr/bin/timeout --foreground {seconds + 3} /bin/cat -v"
    return _HOOK.format(command=f"{as_owner} --reset-env {tool} 2>&1 | {relay} || true")


def hook_owner(files: Sequence[Path]) -> pwd.struct_passwd:
    """The caller. Root never runs what someone else could change, so under sudo it is whoever owns `files`."""
    paths = [path for file in files for start in (file, file.resolve()) for path in (start, *start.parents)]
    user = os.getuid() or next(filter(None, (path.lstat().st_uid for path in paths)), 0)
    if user == 0 and (shared := next(filter(_others_can_write, paths), None)):
        raise InputError(str(shared), "can be changed by others than root", "Run this as an ordinary user.")
    try:
        return pwd.getpwuid(user)
    except KeyError as error:
        raise InputError(f"user {user}", "has no account", "Run this as an ordinary user.") from error


def _others_can_write(path: Path) -> bool:
    status = path.stat()
    is_sticky = status.st_mode & 0o1000
    return bool(status.st_mode & (0o022 if status.st_gid else 0o002)) and not is_sticky
