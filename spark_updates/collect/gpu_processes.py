"""Whether the engines on the GPU run in a container, from their control groups, which any user may read."""

import re

from spark_updates.knowledge.engines import load_engines
from spark_updates.model.runs import EngineSetup
from spark_updates.sources.machine import MachineFiles

_CONTAINER = re.compile(r"(?:docker|libpod|crio|cri-containerd|nerdctl)[-/][0-9a-f]{12}|/kubepods|/lxc\.payload")
_PROCESS = re.compile(r"^([0-9]{1,9}), (.*)", re.MULTILINE)


def engine_setups(machine: MachineFiles, processes: str) -> list[EngineSetup]:
    """`processes` has a line of `pid, name` for each."""
    own_group = machine.text("proc/self/cgroup")
    # A desktop's programs use the GPU too. Python counts, as an engine with no name.
    engines = [*((word, engine.name) for engine in load_engines() for word in engine.process_words), ("python", None)]
    found: dict[tuple[str | None, bool], None] = {}
    for pid, name in _PROCESS.findall(processes):
        fitting = [engine for word, engine in engines if word.lower() in name.lower()]
        group = machine.text(f"proc/{pid}/cgroup")
        if fitting and group:
            # When we share its container, the packages that we read are the ones it uses.
            found[fitting[0], group != own_group and bool(_CONTAINER.search(group))] = None
    return [EngineSetup("the GPU's processes", 0, engine, in_container=contained) for engine, contained in found]
