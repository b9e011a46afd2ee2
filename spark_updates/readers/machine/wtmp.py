"""/var/log/wtmp: records of 384 bytes on x86_64 and armhf, and of 400 on aarch64.

Boot records are searched for, not counted to, since a write torn by a power cut shifts all that follow.
"""

import re

from spark_updates.model.evidence import Evidence
from spark_updates.model.machine import Boot
from spark_updates.model.wording import counted
from spark_updates.readers.format import ReadOptions
from spark_updates.readers.machine.boots import as_release, from_epoch, trusted_boots
from spark_updates.sources.source import Source

# Type 2, then the process, terminal and id, then the user.
_BOOT = re.compile(rb"\x02\0\0\0.{40}reboot\0", re.DOTALL)
_HOST = slice(76, 332)
# Where the short layout has its seconds, the long one has the upper half of a session number: zero.
_SHORT_SECONDS, _LONG_SECONDS = slice(340, 344), slice(344, 352)


def read(content: bytes, source: Source, options: ReadOptions) -> Evidence:
    boots, damaged = [], 0
    for found in _BOOT.finditer(content):
        record = content[found.start() : found.start() + _LONG_SECONDS.stop]
        seconds = int.from_bytes(record[_SHORT_SECONDS], "little") or int.from_bytes(record[_LONG_SECONDS], "little")
        time = from_epoch(seconds) if len(record) == _LONG_SECONDS.stop else None
        if time:
            release = record[_HOST].partition(b"\0")[0].decode("ascii", "replace")
            boots.append(Boot(time, as_release(release), source=source.name))
        else:
            damaged += 1
    evidence = trusted_boots(boots, source.name)
    if damaged:
        evidence.warnings.append(f"{source.name}: skipped {counted(damaged, 'damaged boot record')}.")
    return evidence
