"""Runs read-only commands, in the C locale and always with a time-out."""

import os
import select
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from spark_updates.model.errors import AbsentError, InputError
from spark_updates.model.record import Struct
from spark_updates.sources import limits


class Output(Struct, frozen=True):
    status: int
    stdout: bytes
    stderr: bytes

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")


def run_command(
    arguments: Sequence[str],
    seconds: float = limits.COMMAND_SECONDS,
    environment: Mapping[str, str] | None = None,
    folder: Path | None = None,
) -> Output:
    """Raises only when the command is absent or too slow; the caller judges its exit status."""
    try:
        done = subprocess.run(
            arguments,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=seconds,
            env={**os.environ, "LC_ALL": "C", "LANGUAGE": "", **(environment or {})},
            cwd=folder,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise InputError(arguments[0], f"no answer within {seconds:g} seconds", "Try it by hand.") from error
    except OSError as error:
        # A closed folder on PATH turns "not found" into "permission denied".
        if shutil.which(arguments[0], os.F_OK) is None:
            advice = "Install it, or save its output and name that file."
            raise AbsentError(arguments[0], "not installed", advice) from error
        raise InputError(arguments[0], f"cannot be run ({error.strerror})", "Try it by hand.") from error
    return Output(done.returncode, done.stdout, done.stderr)


def start_of_output(arguments: Sequence[str], seconds: float, size: int) -> tuple[bytes, bool]:
    """What a command prints on both streams within those bounds, and whether that was all."""
    deadline = time.monotonic() + seconds
    content = bytearray()
    try:
        process = subprocess.Popen(
            arguments, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
    except OSError as error:
        raise InputError(arguments[0], f"cannot be run ({error.strerror})", "Try it by hand.") from error
    assert process.stdout is not None
    with process:
        try:
            while len(content) < size and (left := deadline - time.monotonic()) > 0:
                if select.select([process.stdout], [], [], left)[0]:
                    if not (block := os.read(process.stdout.fileno(), limits.MIB)):
                        return _if_it_worked(process, bytes(content)), True
                    content += block
        finally:
            process.kill()
    return bytes(content[:size]), False


def _if_it_worked(process: "subprocess.Popen[bytes]", content: bytes) -> bytes:
    with suppress(subprocess.TimeoutExpired):
        if process.wait(1):
            return b""
    return content
