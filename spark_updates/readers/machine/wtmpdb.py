"""wtmp.db, which replaces wtmp from Debian 13 on. A boot has Type 1, and its kernel's release in RemoteHost."""

from spark_updates.model.evidence import Evidence
from spark_updates.model.machine import Boot
from spark_updates.readers.format import ReadOptions
from spark_updates.readers.machine.boots import as_release, from_epoch, trusted_boots
from spark_updates.readers.machine.sqlite_rows import table_rows
from spark_updates.sources.source import Source

_BOOT = (1, "reboot")  # a "soft-reboot" keeps the kernel and its modules


def read(content: bytes, source: Source, options: ReadOptions) -> Evidence:
    rows = table_rows(content, source.name, "wtmp", ("Type", "User", "Login", "RemoteHost"))
    boots = [
        Boot(time, as_release(str(release)), source=source.name)
        for kind, user, login, release in rows
        if (kind, user) == _BOOT and (time := from_epoch(login, per_second=1_000_000))
    ]
    return trusted_boots(boots, source.name)
