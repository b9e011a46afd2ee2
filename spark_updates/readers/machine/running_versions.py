"""`uname -a` and /proc/driver/nvidia/version.

Linux host 6.17.0-1029-nvidia #29-Ubuntu SMP PREEMPT_DYNAMIC Fri Jul 3 10:00:00 UTC 2026 aarch64 GNU/Linux
NVRM version: NVIDIA UNIX Open Kernel Module for aarch64  580.173.02  Release Build
"""

import re

from spark_updates.model.evidence import Evidence
from spark_updates.model.machine import DEBIAN_ARCHITECTURES, Fact
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions
from spark_updates.readers.machine.boots import RELEASE
from spark_updates.readers.machine.kernel_log import DRIVER_BANNER

_UNAME = re.compile(rf"Linux ([\w.-]{{1,64}}) ({RELEASE}) #\d(.{{0,200}})")
_DRIVER = re.compile(rf"NVRM version: {DRIVER_BANNER}")


def read(document: Document, options: ReadOptions) -> Evidence:
    return Evidence(facts=stated_facts(document.text))


def stated_facts(text: str) -> dict[Fact, str]:
    """A paste that shows them before and after ends with the current ones."""
    facts: dict[Fact, str] = {}
    for host, release, rest in _UNAME.findall(text):
        facts |= {Fact.HOST_NAME: host, Fact.KERNEL: release}
        for machine in sorted(DEBIAN_ARCHITECTURES.keys() & rest.split()):
            facts[Fact.ARCHITECTURE] = DEBIAN_ARCHITECTURES[machine]
    for version in _DRIVER.findall(text):
        facts[Fact.DRIVER] = version
    return facts
