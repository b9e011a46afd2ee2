"""`changelog`: what was in an update."""

from collections.abc import Iterator, Sequence
from typing import Any

from spark_updates.model.changelog import Changelog, Entry
from spark_updates.model.timeline import Change
from spark_updates.model.wording import counted, listed
from spark_updates.report.blocks import Block, Code, Folded, Heading, Headline, Item, Items, Paragraph
from spark_updates.report.provenance import whose_history
from spark_updates.report.records import change_record
from spark_updates.report.style import Style
from spark_updates.report.view import View

_MOST_CVES = 8
_SHORT_ENOUGH_LINES = 30  # entries that total no more are shown whole


def changelog_record(log: Changelog) -> dict[str, Any]:
    return {
        "entries": [
            {"source_package": entry.source_package, "version": entry.version, "date": entry.date, "text": entry.text}
            for entry in log.entries
        ],
        "cves": list(log.cves),
        "highlights": list(log.highlights),
        "complete": log.complete,
        "notes": list(log.notes),
    }


def changelog_items(log: Changelog, most: int) -> list[Item]:
    """The lines under a suspect or a pending change: `most` highlights, then one line about the rest."""
    items = [Item(f"Changelog: {line}") for line in log.highlights[:most]]
    hidden = len(log.highlights) - len(items)
    rest = [f"{counted(hidden, 'more line')} that could matter"] if hidden else []
    rest += [counted(len(log.cves), "CVE")] if log.cves else []
    if log.entries and not log.highlights and not log.notes:
        rest.append("no line that points to GPU work")
    sentences = [f"Changelog: {listed(rest)}."] if rest else []
    sentences += log.notes[:1]
    return [*items, Item(" ".join(sentences))] if sentences else items


class ChangelogView(View, frozen=True):
    logs: Sequence[tuple[Change, Changelog]]
    whole: bool = False

    @property
    def title(self) -> str:
        return f"Changelog of {listed((change.title for change, _ in self.logs), most=2)}" if self.logs else "Changelog"

    @property
    def about(self) -> list[str]:
        return [whose_history(self.case)]

    def blocks(self, style: Style) -> list[Block]:
        if not self.logs:
            return [Headline("No update that was read has a risky change. Name a package to see its changelog.")]
        return [block for change, log in self.logs for block in self._change_blocks(change, log, style)]

    def data(self) -> dict[str, Any]:
        return {"changes": [change_record(change) | {"changelog": changelog_record(log)} for change, log in self.logs]}

    def rows(self) -> list[Sequence[object]]:
        rows = [
            (change.title, entry.source_package, entry.version, entry.date, entry.text)
            for change, log in self.logs
            for entry in log.entries
        ]
        return [("change", "source_package", "version", "date", "text"), *rows]

    def _change_blocks(self, change: Change, log: Changelog, style: Style) -> Iterator[Block]:
        when = f", {change.installed_at.astimezone(self.case.zone):%Y-%m-%d}" if change.installed_at else ""
        yield Heading(f"{change.title} ({change.risk} risk{when})")
        if log.notes:
            yield Items([Item(note, "note") for note in log.notes])
        if not log.entries:
            return
        size = sum(entry.text.count("\n") + 1 for entry in log.entries)
        cves = listed(log.cves, most=None if self.whole else _MOST_CVES)
        extent = f"{counted(len(log.entries), 'entry', 'entries')}, {counted(size, 'line')}."
        named = f"Names {counted(len(log.cves), 'CVE')}: {cves}." if cves else "Names no CVE."
        if log.highlights:
            yield Paragraph(f"{extent} {named} These could matter for GPU work:")
            yield Items([Item(line) for line in log.highlights])
        else:
            yield Paragraph(f"{extent} {named} No line points to GPU work.")
        entries = Code([line for entry in log.entries for line in self._entry_lines(entry)][:-1])
        if self.whole or size <= _SHORT_ENOUGH_LINES:
            yield entries
        elif style is Style.HTML:
            yield Folded("Every entry", [entries])
        else:
            yield Paragraph("Add --all to read every entry.", quiet=True)

    def _entry_lines(self, entry: Entry) -> list[str]:
        day = f"  {entry.date.date()}" if entry.date else ""
        return [f"{entry.source_package} {entry.version}{day}", *(f"  {line}" for line in entry.text.split("\n")), ""]
