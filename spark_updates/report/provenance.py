"""Whose history a report used, what was read, and what was missing."""

from collections import defaultdict
from collections.abc import Sequence

from spark_updates.collect.case import Case
from spark_updates.model.evidence import Lack, SourceMissing
from spark_updates.model.wording import counted, listed
from spark_updates.report.blocks import Block, Heading, Item, Items, Paragraph, Table

_MOST_SOURCES = 40
_MOST_WARNINGS = 20


def whose_history(case: Case) -> str:
    machine = case.evidence.machine
    if machine is None:
        return "Only the named files were read." if case.named else "No machine was read."
    if case.named and case.machine and case.machine.live:
        return "Joined with this machine's history. If the files come from another machine, add `--no-system`."
    return f"History read from {machine}."


def in_brief(case: Case) -> list[str]:
    """For a terminal: one source for each gap, with its cause only when it is there but cannot be used."""
    gaps = []
    for adds, missing in _gaps(case).items():
        fault = next((gap for gap in missing if gap.lack is Lack.UNUSABLE), None)
        name = f"{fault.name}: {fault.cause}" if fault else missing[0].name.rpartition("/")[2]
        gaps.append(f"{adds} ({name})")
    return [whose_history(case), *([f"Missing: {'; '.join(gaps)}."] if gaps else [])]


def warning_blocks(warnings: Sequence[str]) -> list[Block]:
    more = [f"And {len(warnings) - _MOST_WARNINGS:,} more."] if len(warnings) > _MOST_WARNINGS else []
    items = [Item(text) for text in [*warnings[:_MOST_WARNINGS], *more]]
    return [Heading("Warnings"), Items(items)] if items else []


def what_was_missing(case: Case) -> list[Item]:
    return [
        Item(f"{adds[:1].upper()}{adds[1:]} ({listed((f'{gap.name}: {gap.cause}' for gap in missing), most=3)})")
        for adds, missing in _gaps(case).items()
    ]


def what_was_read(case: Case) -> list[Block]:
    read = case.evidence.read
    rows = [[source.name, ", ".join(source.formats) or "nothing recognised"] for source in read[:_MOST_SOURCES]]
    if len(read) > len(rows):
        rows.append([f"and {counted(len(read) - len(rows), 'other')}", ""])
    blocks: list[Block] = [Table(["Source", "Read as"], rows)] if rows else []
    if missing := what_was_missing(case):
        blocks += [Paragraph("Not captured:"), Items(missing)]
    return blocks


def _gaps(case: Case) -> dict[str, list[SourceMissing]]:
    """By what they would have added."""
    gaps = defaultdict(list)
    for gap in case.evidence.missing:
        gaps[gap.would_add].append(gap)
    return gaps
