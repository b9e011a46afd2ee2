"""What nvidia-smi says when the GPU does not work at all, on a line of its own or quoted in a sentence."""

import re

from spark_updates.model.evidence import Evidence
from spark_updates.model.machine import FaultKind, GpuFault
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions

_MESSAGES = {
    FaultKind.VERSION_MISMATCH: r"(?:Failed to initialize NVML: |(?<=nvml error: ))[Dd]river/library version mismatch",
    FaultKind.NO_DRIVER: r"NVIDIA-SMI has failed because it couldn.t communicate with the NVIDIA driver",
    FaultKind.NO_DEVICES: r"No devices were found(?! *[a-z])|Unable to determine the device handle for GPU",
}
_DENIAL = re.compile(r"(?:\bnot|n[’']t|\bnever|\bno longer) (?:get|got|see|saw|have|had)\w{0,4}[^\n.]{0,20}\Z")


def read(document: Document, options: ReadOptions) -> Evidence:
    found = ((kind, _first_affirmed(pattern, document.text)) for kind, pattern in _MESSAGES.items())
    return Evidence(gpu_faults=[GpuFault(kind, match[0], source=document.name) for kind, match in found if match])


def _first_affirmed(pattern: str, text: str) -> re.Match[str] | None:
    matches = re.finditer(pattern, text)
    return next(
        (match for match in matches if not _DENIAL.search(text, max(0, match.start() - 50), match.start())), None
    )
