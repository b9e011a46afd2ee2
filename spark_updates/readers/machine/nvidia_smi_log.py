"""`nvidia-smi -q`, whole or with -d. Values are placed by the heading above them: a forum drops the indentation.

Timestamp                                 : Tue Jul 28 09:15:02 2026
Driver Version                            : 580.173.02
GPU 0000000F:01:00.0
    Clocks
        SM                                : 611 MHz
"""

import re

from spark_updates.model.evidence import Evidence
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions
from spark_updates.readers.machine.readings import REASONS, reading, with_facts

_OPENING_FIELDS = {"Timestamp": "timestamp", "Driver Version": "driver_version", "KMD Version": "kmd_version"}
_POWER = {"power draw": "", "average power draw": ".average", "instantaneous power draw": ".instant"}
# By heading and label, in lower case. The labels with no heading occur only once.
_FIELDS = {
    ("", "product name"): "name",
    ("", "gpu current temp"): "temperature.gpu",
    ("", "idle"): "clocks_event_reasons.gpu_idle",
    **{("", reason.replace("_", " ")): f"clocks_event_reasons.{reason}" for reason in REASONS},
    ("utilization", "gpu"): "utilization.gpu",
    ("clocks", "sm"): "clocks.sm",
    ("applications clocks", "graphics"): "clocks.applications.gr",
    ("pcie generation", "current"): "pcie.link.gen.current",
    ("link width", "current"): "pcie.link.width.current",
    **{("power readings", label): f"power.draw{end}" for label, end in _POWER.items()},
    **{("gpu power readings", label): f"power.draw{end}" for label, end in _POWER.items()},
}
_GPU = re.compile(r"GPU \w{4,8}:\w\w:\w\w\.\d")
_HEADING = re.compile(r"[A-Za-z0-9][\w ()/.-]{0,50}")


def read(document: Document, options: ReadOptions) -> Evidence:
    gpus: list[dict[str, str]] = []
    opening: dict[str, str] = {}
    gpu: dict[str, str] | None = None
    heading = ""
    for number, line in enumerate(document.lines, 1):
        label, colon, value = (part.strip() for part in f"{line} ".partition(" : "))
        if colon and label in _OPENING_FIELDS and (gpu is None or not line[0].isspace()):
            opening = {} if gpu is not None or label == "Timestamp" else opening
            opening[_OPENING_FIELDS[label]], gpu = value, None
        elif _GPU.fullmatch(label):
            gpus.append(gpu := dict(opening))
        elif gpu is not None and colon:
            field = _FIELDS.get((heading, label.lower())) or _FIELDS.get(("", label.lower()))
            if field:
                gpu.setdefault(field, value)  # the counters further down repeat the reasons' labels
            elif not line[0].isspace():
                continue
        elif label not in ("Attached GPUs", "CUDA Version", "CUDA UMD Version"):
            heading = label.lower() if _HEADING.fullmatch(label) else "" if label else heading
            continue
        document.claim([number])
    return with_facts([reading(fields, options.zone, document.name) for fields in gpus])
