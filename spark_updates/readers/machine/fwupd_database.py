"""/var/lib/fwupd/pending.db, where fwupd keeps the last update of each device."""

from spark_updates.model.evidence import Evidence
from spark_updates.readers.format import ReadOptions
from spark_updates.readers.json_values import as_text
from spark_updates.readers.machine.boots import from_epoch
from spark_updates.readers.machine.firmware import Entry, firmware_evidence
from spark_updates.readers.machine.sqlite_rows import table_rows
from spark_updates.sources.source import Source

_COLUMNS = ("display_name", "guid_default", "version_old", "version_new", "update_state", "device_modified")


def read(content: bytes, source: Source, options: ReadOptions) -> Evidence:
    entries = []
    for *texts, modified in table_rows(content, source.name, "history", _COLUMNS):
        name, guid, old, new, state = map(as_text, texts)
        entries.append(Entry(name, [guid] if guid else [], old, new, state, from_epoch(modified)))
    return firmware_evidence(entries, source.name)
