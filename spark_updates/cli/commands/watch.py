import os
import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spark_updates.cli.commands.bench import ServerOptions
from spark_updates.model.errors import UsageError


class Action(StrEnum):
    SHOW = "show"
    INSTALL = "install"
    REMOVE = "remove"
    RUN = "run"
    APT_HOOK = "apt-hook"


_AT, _SECONDS = "03:30", 25


def command(
    target: ServerOptions,
    action: Annotated[
        Action, Argument(metavar="ACTION", help="show, install, remove, apt-hook, or run, which the timer calls.")
    ] = Action.SHOW,
    at: Annotated[str, Option(metavar="HH:MM", help="When to measure each night.")] = _AT,
    on_drop: Annotated[
        str | None, Option(metavar="COMMAND", help="Run once for each new drop, with blame's answer on stdin.")
    ] = None,
    metrics: Annotated[
        Path | None, Option(metavar="FILE", help="Keep gauges for node_exporter here.", readable=False)
    ] = None,
    seconds: Annotated[float, Option(metavar="N", min=0, max=1200, help="How long to measure.")] = _SECONDS,
) -> None:
    """Measure nightly and after each boot, and warn before apt installs something risky.

    \b
    Examples:
      spark-updates watch install --url http://localhost:8000
      spark-updates watch install --on-drop 'mail -s "GPU slower" me'
      spark-updates watch apt-hook | sudo tee /etc/apt/apt.conf.d/80spark-updates
      spark-updates watch           what is set up, and how the last night went
      spark-updates watch remove
    """
    from spark_updates.cli import watching

    if action is not Action.INSTALL:
        if (target, at, on_drop, metrics, seconds) != (ServerOptions(), _AT, None, None, _SECONDS):
            raise UsageError("Those options go with `spark-updates watch install`.")
        actions = {Action.REMOVE: watching.remove, Action.RUN: watching.run, Action.APT_HOOK: watching.print_hook}
        actions.get(action, watching.show)()
        return
    if not re.fullmatch(r"(?:[01]?[0-9]|2[0-3]):[0-5][0-9]", at):
        raise UsageError(f"--at takes a time of day, such as {_AT}.")
    if not 0 < target.timeout <= 1200:
        raise UsageError("--timeout takes a number of seconds, above 0 and up to 1,200.")
    if metrics and (metrics.suffix != ".prom" or not os.access(metrics.absolute().parent, os.W_OK)):
        raise UsageError(f"--metrics {metrics}: name a file that ends in .prom, in a folder that you can write to.")
    watching.install(watching.settle(target, at, seconds, on_drop, metrics))
