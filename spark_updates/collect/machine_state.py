"""Everything but packages and saved runs: boots, the kernel log, firmware, the GPU, engines and facts."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TypeVar

from spark_updates.collect.containers import RUNTIMES, inspect_all
from spark_updates.collect.facts import current_boot, machine_facts
from spark_updates.collect.gathering import Gatherer
from spark_updates.collect.places import BOOTS, FIRMWARE, GPU, GPU_PROCESSES, KERNEL_LOG
from spark_updates.collect.stack import read_stack
from spark_updates.model.errors import InputError
from spark_updates.model.evidence import Evidence
from spark_updates.model.machine import Boot
from spark_updates.sources.machine import Command

_KINDS = (GPU, BOOTS, KERNEL_LOG, FIRMWARE)  # what the GPU says now goes before what an old log says
_COMMANDS = (GPU_PROCESSES, *(place for kind in _KINDS for place in kind.places if isinstance(place, Command)))
_SAME_BOOT = timedelta(minutes=10)

_Record = TypeVar("_Record")


@contextmanager
def commands_started(gatherer: Gatherer) -> Iterator[Gatherer]:
    """On a live machine they all run at once, while the files are read."""
    machine = gatherer.machine
    commands, runtimes = (_COMMANDS, RUNTIMES) if machine.answers_commands else ((), ())
    with ThreadPoolExecutor(len(_COMMANDS) + len(RUNTIMES)) as pool:
        yield replace(
            gatherer,
            started={item: pool.submit(machine.output, item) for item in commands},
            runtimes={name: pool.submit(inspect_all, machine, name) for name in runtimes},
        )


def read_state(gatherer: Gatherer) -> Evidence:
    machine = gatherer.machine
    evidence = Evidence(facts=machine_facts(machine))
    for kind in _KINDS:
        evidence.absorb(gatherer.gather(kind))
    if evidence.boots:  # the kernel log has them too
        evidence.missing = [item for item in evidence.missing if item.topic is not BOOTS.topic]
    if boot := current_boot(machine, evidence):
        evidence.boots.append(boot)
    on_gpu = ""
    if processes := gatherer.started.get(GPU_PROCESSES):
        with suppress(InputError):  # the GPU's own entry says why
            on_gpu = processes.result().stdout.decode(errors="replace")
    gatherer.progress("Looking for engines")
    evidence.absorb(read_stack(machine, gatherer.options, on_gpu, gatherer.runtimes))
    evidence.boots = _without_journal_start(_distinct(evidence.boots, lambda item: replace(item, source="")))
    evidence.firmware = _distinct(evidence.firmware, lambda item: replace(item, source=""))
    # kern.log and the journal hold the same messages.
    evidence.driver_loads = _distinct(evidence.driver_loads, lambda item: (_minute(item.time), item.version))
    evidence.kernel_errors = _distinct(evidence.kernel_errors, lambda item: (_minute(item.time), item.text))
    evidence.gpu_faults = _distinct(evidence.gpu_faults, lambda item: (_minute(item.time), item.text))
    return evidence


def _without_journal_start(boots: list[Boot]) -> list[Boot]:
    """A journal that has dropped its oldest entries lists its first boot at the first entry that it still has."""
    first = min((boot for boot in boots if boot.boot_id and not boot.kernel), key=lambda boot: boot.time, default=None)
    if first is None:
        return boots
    gaps = [first.time - boot.time for boot in boots if boot.kernel]
    is_confirmed = any(abs(gap) <= _SAME_BOOT for gap in gaps)
    began_earlier = any(gap > _SAME_BOOT for gap in gaps)
    return [boot for boot in boots if boot is not first] if began_earlier and not is_confirmed else boots


def _distinct(records: Iterable[_Record], key: Callable[[_Record], Hashable]) -> list[_Record]:
    first: dict[Hashable, _Record] = {}
    for record in records:
        first.setdefault(key(record), record)
    return list(first.values())


def _minute(time: datetime | None) -> datetime | None:
    return time and time.replace(second=0, microsecond=0)
