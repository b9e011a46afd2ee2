"""What engines say when CUDA does not start: they die, or carry on without the GPU."""

import re
from collections import deque

from spark_updates.model.evidence import Evidence
from spark_updates.model.machine import FaultKind, GpuFault
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions

_DIES = re.compile(
    r"RuntimeError: .{0,300}?(Error 80[234]: [^\n(]{1,80}|No CUDA GPUs are available|Found no NVIDIA driver"
    r"|CUDA driver (?:version is insufficient|initialization failed))"
)
# Each with its opposite, since only the last start counts. `ollama ps` gives the second pair, and its log the rest.
_STARTS = re.compile(
    r"ggml_cuda_init: (?:(failed to initialize CUDA)|found \d)| [0-9a-f]{12} {1,40}[\d.]{1,6} [GM]B {1,40}"
    r"(?:(100% CPU)|[\d%/]{2,7} (?:CPU/)?GPU)"
    r"|(runners=\"?\[cpu(?: cpu_avx2?){0,2}\])|runners=\"?\[|(no compatible GPUs were discovered)"
    r"|(offloaded 0/\d{1,3} layers to GPU)|offloaded [1-9]|msg=\"inference compute\".{0,80}? library=(?i:cuda|rocm)"
)


def read(document: Document, options: ReadOptions) -> Evidence:
    faults = []
    for last in deque(_DIES.finditer(document.text), maxlen=1):
        line = document.line_at(last.start())
        time = document.docker_times.get(line)
        faults.append(GpuFault(FaultKind.NO_CUDA, last[1].strip(), time, document.name, line))
    for last in deque(_STARTS.finditer(document.text), maxlen=1):
        if words := "".join(filter(None, last.groups())):
            time = document.docker_times.get(document.line_at(last.start()))
            faults.append(GpuFault(FaultKind.ON_CPU, words, time, document.name))
    return Evidence(gpu_faults=faults)
