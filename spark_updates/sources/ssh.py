"""Runs a script on another machine through the user's own ssh, and splits up the reply."""

import os
import re
import secrets
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from spark_updates.model.errors import AbsentError, InputError, LimitError, UsageError
from spark_updates.sources.limits import MIB

SECONDS = 180
REPLY_BYTES = 256 * MIB
_MOST_PARTS = 10_000
# Batch mode never asks for a password. The rest turns off what the user's configuration may have meant for logins.
_OPTIONS = (
    "BatchMode=yes",
    "ConnectTimeout=10",
    "ServerAliveInterval=10",
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
)
# ssh hands the name to a shell where a ProxyCommand holds %h, so only these letters may be in it.
_NAME = re.compile(r"(?:\w[\w.-]{0,63}@)?(?:\w[\w.-]{0,252}|[0-9A-Fa-f]{1,4}(?::[0-9A-Fa-f]{0,4}){2,7})", re.ASCII)
# The shell reads all of `main` before it runs any, so no command can eat the rest of the script.
_FRAME = """part() {{ printf '\\n{marker} %s\\n' "$*"; }}\nmain() {{\n{script}\npart end\n}}\nmain </dev/null\n"""


def is_host_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def check_host_name(name: str) -> None:
    if not is_host_name(name):
        advice = "Write it like spark-b or me@spark-b; a port or a key belongs in ~/.ssh/config."
        raise UsageError(f"--host {name}: that is not a host's name. {advice}")


def ask(host: str, script: str, folder: Path) -> dict[str, bytes]:
    """What the script printed after each `part NAME`. A login's own greeting comes before the first, and is dropped."""
    check_host_name(host)
    marker = secrets.token_hex(16)  # no log can hold it
    # The files have no name, as a reply may hold a container's secrets.
    with TemporaryFile(dir=folder) as stdin, TemporaryFile(dir=folder) as stdout, TemporaryFile(dir=folder) as stderr:
        stdin.write(_FRAME.format(marker=marker, script=script).encode())
        stdin.seek(0)
        status = _run(host, stdin, stdout, stderr)
        stdout.seek(0)
        stderr.seek(0)
        reply, complaint = stdout.read(REPLY_BYTES), stderr.read(REPLY_BYTES)
    _, *parts = reply.split(f"\n{marker} ".encode(), _MOST_PARTS)
    found = {name.decode(errors="replace"): content for name, _, content in (p.partition(b"\n") for p in parts)}
    if "end" in found:
        return found
    said = complaint[-2000:].decode(errors="replace").strip().rpartition("\n")[2][:200].rstrip(".")
    cause = "its reply broke off" if found else "cannot be reached" if status == 255 else "runs no shell for us"
    raise InputError(host, f"{cause} ({said or f'exit status {status}'})", _advice(host))


def _run(host: str, stdin: IO[bytes], stdout: IO[bytes], stderr: IO[bytes]) -> int:
    arguments = ["ssh", "-T", "-a", "-x", *(f"-o{option}" for option in _OPTIONS), "--", host, "sh -s"]
    deadline = time.monotonic() + SECONDS
    try:
        process = subprocess.Popen(arguments, stdin=stdin, stdout=stdout, stderr=stderr)
    except OSError as error:
        raise AbsentError(host, f"ssh cannot be run ({error.strerror})", "Install openssh-client.") from error
    try:
        while time.monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.05)
            if sum(os.fstat(file.fileno()).st_size for file in (stdout, stderr)) > REPLY_BYTES:
                cause = f"sent more than the limit of {REPLY_BYTES // MIB} MiB"
                raise LimitError(host, cause, "Take a snapshot there, and give it to --root.")
            if process.returncode is not None:
                return process.returncode
    finally:
        process.kill()
        process.wait()
    raise InputError(host, f"no whole answer within {SECONDS:g} seconds", _advice(host))


def _advice(host: str) -> str:
    return f"Check that `ssh {host} true` works without asking anything."
