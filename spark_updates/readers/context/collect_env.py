"""The environment dump of vLLM or PyTorch, as text or as a string inside JSON.

    Python platform              : Linux-6.99.0-1001-nvidia-aarch64-with-glibc2.99
    GPU models and configuration : GPU 0: NVIDIA GB10
    Nvidia driver version        : 999.10.01
    vLLM Version                 : 9.1.0

It often comes from a container, so its OS and libc say nothing of the host and are not read.
"""

import re

from spark_updates.knowledge.engines import VLLM
from spark_updates.model.evidence import Evidence
from spark_updates.model.machine import DEBIAN_ARCHITECTURES, Fact
from spark_updates.model.runs import EngineSetup
from spark_updates.model.wording import listed
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions

_IS = r"[ \t]{0,40}: {1,4}"
_VERSION = r"[0-9][\w.+-]{0,80}"
_FIELD = re.compile(
    rf"PyTorch version{_IS}(?P<torch>{_VERSION})"
    rf"|Python platform{_IS}Linux-(?P<kernel>{_VERSION}?)-(?P<architecture>x86_64|aarch64)"
    rf"|GPU models and configuration[ \t]{{0,40}}:(?:\s|\\n){{0,8}}GPU 0: (?P<gpu>\w[\w -]{{0,80}})"
    rf"|Nvidia driver version{_IS}(?P<driver>[0-9][0-9.]{{2,20}})"
    rf"|vLLM Version{_IS}(?P<vllm>{_VERSION})"
    r"|NVIDIA_(?P<container>REQUIRE_CUDA|VISIBLE_DEVICES|PRODUCT_NAME)="
)
_FACTS = {"kernel": Fact.KERNEL, "driver": Fact.DRIVER, "gpu": Fact.GPU, "architecture": Fact.ARCHITECTURE}


def read(document: Document, options: ReadOptions) -> Evidence:
    evidence = Evidence()
    dumps = _dumps(document)
    for line, dump in dumps:
        setup = EngineSetup(
            document.name,
            line,
            engine=VLLM if "vllm" in dump else None,
            version=dump.get("vllm"),
            in_container=True if "container" in dump else None,
            software={name: dump[name] for name in ("driver", "kernel", "torch") if name in dump},
        )
        evidence.setups.append(setup)
    for name, fact in _FACTS.items():
        values = list(dict.fromkeys(dump[name] for _, dump in dumps if name in dump))
        if len(values) == 1:
            evidence.facts[fact] = DEBIAN_ARCHITECTURES.get(values[0], values[0])
        elif values:
            evidence.warnings.append(f"{document.name}: its environment dumps differ in {name}: {listed(values, 4)}.")
    return evidence


def _dumps(document: Document) -> list[tuple[int, dict[str, str]]]:
    """Each with its first line. A field that repeats opens the next dump."""
    dumps: list[tuple[int, dict[str, str]]] = []
    for found in _FIELD.finditer(document.text):
        fields = {name: value.strip() for name, value in found.groupdict().items() if value}
        if "container" not in fields and (not dumps or fields.keys() & dumps[-1][1].keys()):
            dumps.append((document.line_at(found.start()), {}))
        if dumps:
            dumps[-1][1].update(fields)
    return dumps
