"""A snapshot's manifest and records, written and read.

A field may be added with a default; any other change needs a new format version.
"""

import json
from datetime import datetime

from spark_updates import __version__
from spark_updates.model.errors import InputError
from spark_updates.model.evidence import Evidence, Lack, SourceMissing, SourceRead, Topic
from spark_updates.model.machine import Fact, FaultKind, GpuFault, KernelError
from spark_updates.model.runs import EngineSetup
from spark_updates.sources.machine import SNAPSHOT_MANIFEST, SNAPSHOT_RECORDS, MachineFiles
from spark_updates.sources.whole import whole_text
from spark_updates.store import layout
from spark_updates.store.kinds import COUNT, FLAG, NAME, TEXT, TIME, Clean, Kind, choice, optional, record, several

FORMAT_VERSION = 1

_FREE_TEXT_FACTS = (Fact.HOST_NAME, Fact.KERNEL_COMMAND_LINE)
_FACTS = Kind(
    lambda facts, clean: {fact: clean(text) if fact in _FREE_TEXT_FACTS else text for fact, text in facts.items()},
    lambda stored: {fact: NAME.read(text) for fact in Fact if (text := dict(stored).get(fact))},
)
_KERNEL_ERROR = {"time": optional(TIME), "text": TEXT, "xid": optional(COUNT), "source": TEXT, "line": COUNT}
_GPU_FAULT = {"kind": choice(FaultKind), "text": TEXT, "time": optional(TIME), "source": TEXT}
_SETUP = {"source": TEXT, "line": COUNT, "engine": optional(NAME), "in_container": optional(FLAG)}
_MISSING = {"name": TEXT, "cause": TEXT, "would_add": NAME, "topic": optional(choice(Topic)), "lack": choice(Lack)}
# The first snapshots have no topic and no lack. These are the words that they hold, whatever ours become.
_FIRST_TOPICS = {
    "every package change": Topic.PACKAGE_LOG,
    "the command behind each update": Topic.APT_HISTORY,
    "the installed packages": Topic.INSTALLED,
    "boot times to date each kernel and driver": Topic.BOOTS,
    "driver loads and GPU errors": Topic.KERNEL_LOG,
    "firmware updates": Topic.FIRMWARE,
    "GPU clock and load readings": Topic.GPU,
}
_FIRST_LACKS = {
    "not there": Lack.NOT_THERE,
    "not installed": Lack.NOT_KEPT,
    "nothing recorded": Lack.NOT_KEPT,
    "No journal files": Lack.NOT_KEPT,
}


def _missing(
    name: str, cause: str, would_add: str, topic: Topic | None = None, lack: Lack | None = None
) -> SourceMissing:
    lack = lack or next((lack for words, lack in _FIRST_LACKS.items() if words in cause), Lack.UNUSABLE)
    return SourceMissing(name, cause, would_add, topic or _FIRST_TOPICS.get(would_add), lack)


_RECORDS = record(
    Evidence,
    {
        "facts": _FACTS,
        "boots": several(layout.BOOT),
        "driver_loads": several(layout.DRIVER_LOAD),
        "kernel_errors": several(record(KernelError, _KERNEL_ERROR)),
        "firmware": several(layout.FIRMWARE_UPDATE),
        "gpu_readings": several(layout.GPU_READING),
        "gpu_faults": several(record(GpuFault, _GPU_FAULT)),
        "setups": several(record(EngineSetup, _SETUP)),
        "read": several(record(SourceRead, {"name": TEXT, "formats": several(NAME)})),
        "missing": several(record(_missing, _MISSING)),
        "warnings": several(TEXT),
    },
)
_UNEXPECTED = (ValueError, TypeError, KeyError, OverflowError, RecursionError)


def manifest_text(captured: datetime) -> str:
    manifest = {"format": FORMAT_VERSION, "written_by": __version__, "captured": TIME.write(captured, str)}
    return json.dumps(manifest) + "\n"


def records_text(evidence: Evidence, clean: Clean) -> str:
    return json.dumps(_RECORDS.write(evidence, clean), indent=1) + "\n"


def capture_time(machine: MachineFiles) -> datetime | None:
    """None when the root is no snapshot. Raises InputError for one that cannot be used."""
    if not machine.find(SNAPSHOT_MANIFEST):
        return None
    try:
        manifest = json.loads(whole_text(machine.source(SNAPSHOT_MANIFEST)))
        if (version := COUNT.read(manifest["format"])) > FORMAT_VERSION:
            cause = f"is a snapshot in format {version}, and this spark-updates reads up to format {FORMAT_VERSION}"
            raise InputError(machine.name, cause, "Upgrade spark-updates.")
        captured: datetime = TIME.read(manifest["captured"])
    except _UNEXPECTED as error:
        raise _damaged(machine, SNAPSHOT_MANIFEST) from error
    return captured


def read_records(machine: MachineFiles) -> Evidence:
    evidence = Evidence()
    try:
        evidence.absorb(_RECORDS.read(json.loads(whole_text(machine.source(SNAPSHOT_RECORDS)))))
    except _UNEXPECTED as error:
        raise _damaged(machine, SNAPSHOT_RECORDS) from error
    return evidence


def _damaged(machine: MachineFiles, inside: str) -> InputError:
    return InputError(machine.label(inside), "is damaged", "Take the snapshot again.")
