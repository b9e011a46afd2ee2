"""The running engine's own log: a baseline that needed no preparation, and Ollama's history."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta

from spark_updates.collect.case import Case
from spark_updates.collect.homes import place_of
from spark_updates.collect.stack import unseen
from spark_updates.knowledge.engines import OLLAMA
from spark_updates.model.errors import InputError
from spark_updates.model.evidence import Evidence, Lack
from spark_updates.model.runs import SAVED_PREFIX
from spark_updates.model.stack import Inventory
from spark_updates.readers import servers
from spark_updates.readers.format import LineFormat
from spark_updates.readers.registry import read_source
from spark_updates.sources import limits
from spark_updates.sources.commands import start_of_output
from spark_updates.sources.machine import MachineFiles
from spark_updates.sources.source import Source

_DAYS, _SECONDS, _BYTES, _LINES = 60, 5, 32 * limits.MIB, 100_000  # of each log; docs/stack.md states them
_MOST_LOGS = 4
_OLLAMA_UNITS = ("etc/systemd/system/ollama.service", "usr/lib/systemd/system/ollama.service")
_FORMATS = [item for item in servers.FORMATS if isinstance(item, LineFormat)]


@dataclass(frozen=True, slots=True)
class _Log:
    name: str
    engine: str | None
    command: tuple[str, ...] = ()  # with none, `name` is a file
    in_container: bool = False


def add_engine_logs(case: Case, with_speeds: bool = True) -> None:
    """Call it before the timeline is built. Runs that the user named are the ones to judge, so they get no rivals."""
    for part in case.machines:
        machine, evidence = part.machine, part.evidence
        if machine is None or not machine.live:
            continue
        with_speeds &= all(run.source.startswith(SAVED_PREFIX) for run in evidence.runs)
        logs = dict.fromkeys(_logs(machine, [item for item in evidence.inventories if item.time >= part.now]))
        for log in [log for log in logs if with_speeds or (log.engine == OLLAMA and not log.in_container)][:_MOST_LOGS]:
            found = _read(log, machine, part)
            evidence.absorb(found if with_speeds else replace(found, runs=[], warnings=[]))


def _logs(machine: MachineFiles, present: list[Inventory]) -> Iterator[_Log]:
    processes = [process for inventory in present for process in inventory.processes if process.engine]
    for process in processes:
        if process.unit:
            yield _journal(process.unit, process.engine, process.is_user_unit)
        elif process.log_file:
            yield _Log(process.log_file, process.engine)
    if any(map(machine.readable, _OLLAMA_UNITS)):
        yield _journal("ollama.service", OLLAMA, is_user_unit=False)
    for inventory in present:
        # A container that was replaced but not removed holds the speeds from before.
        if not (inventory.runtime and inventory.engines) or all(item.finished for item in inventory.containers):
            continue
        for container in inventory.containers[-2:]:
            command = (
                inventory.runtime,
                "logs",
                "--timestamps",
                f"--since={24 * _DAYS}h",
                f"--tail={_LINES}",
                container.id,
            )
            yield _Log(f"{inventory.runtime} logs {container.name}", inventory.engines[0], command, in_container=True)


def _journal(unit: str, engine: str | None, is_user_unit: bool) -> _Log:
    """Newest first, so that what a bound cuts off is the oldest."""
    which = f"--user-unit={unit}" if is_user_unit else f"--unit={unit}"
    command = (
        "journalctl",
        which,
        "--no-pager",
        "--quiet",
        "--all",
        "--reverse",
        "--output=short-iso",
        f"--since=-{_DAYS}d",
    )
    return _Log(f"{unit.removesuffix('.service')}'s journal", engine, command)


def _read(log: _Log, machine: MachineFiles, case: Case) -> Evidence:
    name = log.name if log.command else place_of(machine, log.name.strip("/"))
    try:
        content, is_whole = _content(log, machine)
        if not content.strip():
            is_journal = log.command[:1] == ("journalctl",)
            raise InputError(name, "empty, or only for the adm group" if is_journal else "empty", "")
        found = read_source(Source.from_bytes(name, content), case.options, _FORMATS)
    except InputError as error:
        gap = unseen(name, error.cause, Lack.UNUSABLE)
        is_history = log.engine == OLLAMA and not log.in_container
        return Evidence(missing=[gap if is_history else replace(gap, would_add="the engine's log", topic=None)])
    oldest = case.now - timedelta(days=_DAYS)
    runs = [replace(run, in_container=log.in_container) for run in found.runs if (run.time or case.now) >= oldest]
    # Nobody asked for this log, so an account of its lines is only noise.
    cut = [] if is_whole else [f"{name}: only part of it was read. Save it to a file and name that, to read it all."]
    evidence = replace(found, runs=runs, setups=[], warnings=cut)
    if log.engine == OLLAMA and not log.in_container and found.setups:
        evidence.inventories.append(Inventory(name, case.now, (OLLAMA,)))
    return evidence


def _content(log: _Log, machine: MachineFiles) -> tuple[bytes, bool]:
    if not log.command:
        content = machine.tail(log.name, _BYTES)
        return content, len(content) < _BYTES
    content, is_whole = start_of_output(log.command, _SECONDS, _BYTES)
    lines = content.split(b"\n")[: None if is_whole else -1]
    if log.in_container:  # its two streams arrive out of step
        return b"\n".join(sorted(lines, key=lambda line: line[:30])), is_whole and len(lines) < _LINES
    return b"\n".join(reversed(lines)), is_whole
