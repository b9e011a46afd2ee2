"""Whether the engines on the GPU run in a container, from their control groups, which any user may read."""

import re

from spark_updates.model.runs import EngineSetup
from spark_updates.sources.machine import MachineFiles

# A desktop's programs use the GPU too. Python counts, as an engine with no name.
_ENGINES = {"vllm": "vLLM", "sglang": "SGLang", "ollama": "Ollama", "llama-": "llama.cpp", "python": None}
_CONTAINER = re.compile(r"(?:docker|libpod|crio|cri-containerd|nerdctl)[-/][0-9a-f]{12}|/kubepods|/lxc\.payload")
_PROCESS = re.compile(r"^([0-9]{1,9}), (.*)", re.MULTILINE)


def engine_setups(machine: MachineFiles, processes: str) -> list[EngineSetup]:
    """`processes` has a line of `pid, name` for each."""
    own_group = machine.text("proc/self/cgroup")
    found: dict[tuple[str | None, bool], None] = {}
    for pid, name in _PROCESS.findall(processes):
        word = next((word for word in _ENGINES if word in name.lower()), None)
        group = machine.text(f"proc/{pid}/cgroup")
        if word and group:
            # When we share its container, the packages that we read are the ones it uses.
            found[_ENGINES[word], group != own_group and bool(_CONTAINER.search(group))] = None
    return [EngineSetup("the GPU's processes", 0, engine, in_container=contained) for engine, contained in found]
