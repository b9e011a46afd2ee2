import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from spark_updates.cli.inputs import Environments, MachineOptions, open_case
from spark_updates.cli.output import OutputOptions, show
from spark_updates.cli.terminal import say
from spark_updates.model.errors import InputError, UsageError
from spark_updates.model.record import Struct, replace

if TYPE_CHECKING:
    from spark_updates.bench.client import Client
    from spark_updates.bench.server import Server

_DAY_SECONDS = 86_400


class Gate(StrEnum):
    DROP = "drop"


class ServerOptions(Struct, frozen=True):
    url: Annotated[
        str | None,
        Option(
            "--url", metavar="URL", help="The server, with or without /v1. Default: the last one, or the one that runs."
        ),
    ] = None
    model: Annotated[str | None, Option(metavar="NAME", help="Needed once, where the server has several.")] = None
    api_key_file: Annotated[
        Path | None, Option(metavar="FILE", help="Holds the key. Default: $SPARK_UPDATES_API_KEY.", readable=False)
    ] = None
    local: Annotated[
        bool | None,
        Option(
            "--local/--remote", help="Whether it runs on this machine. Default: by its address, which a tunnel hides."
        ),
    ] = None
    timeout: Annotated[float, Option(metavar="SECONDS", help="Give up after this long without a token.")] = 60


def command(
    target: ServerOptions,
    output: OutputOptions,
    note: Annotated[
        str | None, Option(metavar="TEXT", help="What you did since the last run, in your own words.")
    ] = None,
    after_unplug: Annotated[
        bool, Option("--after-unplug", help="The machine was unplugged from the wall since the last run.")
    ] = False,
    seconds: Annotated[float, Option(metavar="N", help="How long to measure. At least 3 requests are made.")] = 25,
    fail_on: Annotated[Gate | None, Option(help="Exit 3 when this run is in a drop that has not recovered.")] = None,
    env: Environments = None,
) -> None:
    """Measure a running OpenAI-compatible server, save the run and compare it with earlier ones.

    \b
    Examples:
      spark-updates bench                          the engine that is running
      spark-updates bench --url http://localhost:8000
      spark-updates bench --note "older kernel"    the same server again
      spark-updates bench --fail-on drop           for a nightly timer
    """
    from spark_updates.bench.compare import compare
    from spark_updates.bench.measure import warm_up
    from spark_updates.bench.remembered import Remembered, remember
    from spark_updates.bench.run import take_run
    from spark_updates.readers.notes import with_deeds
    from spark_updates.report.views.bench import BenchView
    from spark_updates.sources.machine import MachineFiles
    from spark_updates.store.changes import save
    from spark_updates.store.saved import read_saved

    if not (0 <= seconds <= _DAY_SECONDS and 0 < target.timeout <= _DAY_SECONDS):
        raise UsageError(f"--seconds and --timeout take a number of seconds, above 0 and up to {_DAY_SECONDS:,}.")
    store = MachineFiles.this_one().store_path
    with ExitStack() as stack:
        with _interruptible():
            client, server, said_local = _find_server(target)
            local = client.address.on_this_machine if said_local is None else said_local
            read_saved(store)  # a damaged store fails now, not after the wait
            with _progress_bar():
                warm_up(client, server)  # first, so that the engine is seen with all that it loads
            case = stack.enter_context(open_case(None, MachineOptions(env=env)))
            with _progress_bar() as progress:
                run, measurement = take_run(client, server, local, case, seconds, progress)
        try:
            run = with_deeds(save(store, [replace(run, note=note, after_unplug=after_unplug)], case.evidence).added[0])
        except InputError:
            say(f"Measured {run.metrics[0].value:.1f} tok/s, but the run could not be saved.")
            raise
        case.evidence.warnings += measurement.warnings
        case.evidence.warnings += remember(Remembered(client.address.url, server.model, said_local))
        comparison = compare(run, case, local)
        show(BenchView(comparison.case, client.address.url, measurement, comparison), output)
    if fail_on and comparison.in_a_drop:
        raise Exit(3)


def _find_server(target: ServerOptions) -> tuple["Client", "Server", bool | None]:
    from spark_updates.bench.address import parse_address
    from spark_updates.bench.client import Client
    from spark_updates.bench.remembered import recall
    from spark_updates.bench.running import address_to_measure, with_other_engines
    from spark_updates.bench.server import discover

    last = recall()
    url = address_to_measure(last) if target.url is None else target.url
    client = Client(parse_address(url, target.api_key_file), target.timeout)
    if last is None or last.url != client.address.url:
        return client, discover(client, target.model, None), target.local
    try:
        return client, discover(client, target.model, last.model), last.local if target.local is None else target.local
    except InputError as error:
        raise with_other_engines(error, url) from error


@contextmanager
def _interruptible() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        say("spark-updates: interrupted. Nothing was saved.")
        raise Exit(130) from None


@contextmanager
def _progress_bar() -> Iterator[Callable[[float, str], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
    # Drawing takes the interpreter from the thread that times tokens, so it is done seldom.
    bar = Progress(
        *columns, console=Console(stderr=True), transient=True, refresh_per_second=2, disable=not sys.stderr.isatty()
    )
    with bar:
        task = bar.add_task("Warming up", total=1)
        yield lambda share, text: bar.update(task, completed=share, description=text)
