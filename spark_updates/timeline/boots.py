"""One record per boot, however many sources describe it."""

from collections.abc import Iterable
from datetime import timedelta

from spark_updates.model.machine import Boot
from spark_updates.model.record import replace

# The journal, wtmp and the kernel log each stamp a boot when their own service starts.
_SAME_BOOT = timedelta(minutes=2)


def merge_boots(boots: Iterable[Boot]) -> list[Boot]:
    merged: list[Boot] = []
    for boot in sorted(boots, key=lambda boot: (boot.time, boot.kernel or "", boot.boot_id or "", boot.source)):
        if merged and _same_boot(merged[-1], boot):
            kept = merged[-1]
            fullest_name = max(kept.kernel or "", boot.kernel or "", key=len) or None
            merged[-1] = replace(kept, kernel=fullest_name, boot_id=kept.boot_id or boot.boot_id)
        else:
            merged.append(boot)
    return merged


def _same_boot(one: Boot, other: Boot) -> bool:
    if one.boot_id and other.boot_id:
        return one.boot_id.replace("-", "") == other.boot_id.replace("-", "")
    if one.kernel and other.kernel and not (one.ran(other.kernel) or other.ran(one.kernel)):
        return False
    return other.time - one.time <= _SAME_BOOT
