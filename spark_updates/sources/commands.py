"""Runs read-only commands, in the C locale and always with a time-out."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from spark_updates.model.errors import AbsentError, InputError
from spark_updates.sources import limits


@dataclass(frozen=True, slots=True)
class Output:
    status: int
    stdout: bytes
    stderr: bytes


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
