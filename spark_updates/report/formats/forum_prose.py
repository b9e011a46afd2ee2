"""The sections that follow the finding in a forum post."""

from collections.abc import Sequence
from datetime import datetime

from spark_updates.collect.case import Case
from spark_updates.model.component import Category, Risk
from spark_updates.model.drops import Drop
from spark_updates.model.runs import Series
from spark_updates.model.timeline import Timeline
from spark_updates.model.wording import counted, listed, minute
from spark_updates.report.blocks import Block, Code, Heading, Item, Items, Paragraph, Table
from spark_updates.report.history import activation_words
from spark_updates.report.provenance import what_was_missing
from spark_updates.report.run_table import run_table
from spark_updates.report.system import system_rows

_MOST_SERIES, _MOST_RUNS, _MOST_CHANGES, _MOST_ERRORS = 3, 10, 20, 10


def system_section(case: Case) -> list[Block]:
    rows = [[name, value or "not captured"] for name, value in system_rows(case).items()]
    return [Heading("System"), Table(["Part", "Version"], rows)]


def runs_section(series: Sequence[Series], drop: Drop | None, case: Case) -> list[Block]:
    blocks: list[Block] = [Heading("Runs")] if series else []
    main = drop.track.series.name if drop else None
    for one in sorted(series, key=lambda one: (one.name != main, -len(one.runs)))[:_MOST_SERIES]:
        count = len(one.runs)
        end = min(count, max(_MOST_RUNS, drop.first_bad_run + _MOST_RUNS // 2)) if drop and one.name == main else count
        shown = range(max(0, end - _MOST_RUNS), end)
        part = f" ({len(shown)} of {count:,} runs)" if len(shown) < count else ""
        blocks += [Paragraph(f"{one.name}{part}:"), run_table(one, shown, case.zone, with_origins=False)]
    if len(series) > _MOST_SERIES:
        blocks.append(Paragraph(f"{counted(len(series) - _MOST_SERIES, 'other series', 'other series')} not shown."))
    return blocks


def changes_section(timeline: Timeline, focus: datetime, case: Case) -> list[Block]:
    risky = [change for change in timeline.changes if change.category is not Category.ROUTINE]
    nearest = sorted(risky, key=lambda change: abs((change.installed_at or focus) - focus))
    # The very nearest are shown whatever their risk; beyond them, high risk goes first.
    ranked = [*nearest[:8], *sorted(nearest[8:], key=lambda change: change.risk is not Risk.HIGH)]
    shown = set(ranked[:_MOST_CHANGES])
    rows = [
        [
            minute(change.installed_at, case.zone) if change.installed_at else "",
            change.risk.upper(),
            change.name,
            change.old_version or "",
            change.new_version or ("removed" if change.packages and change.packages[0].action.removes else change.move),
            activation_words(change, case.zone).removeprefix("active "),
        ]
        for change in risky
        if change in shown
    ]
    if not rows:
        return []
    part = f" ({len(rows)} of {len(risky):,})" if len(rows) < len(risky) else ""
    return [Heading(f"Risky changes{part}"), Table(["Installed", "Risk", "Change", "Old", "New", "Active"], rows)]


def errors_section(case: Case) -> list[Block]:
    """Each message once, at its last time."""
    errors = sorted(case.evidence.kernel_errors, key=lambda error: error.time or case.now)
    latest = list(dict.fromkeys(error.text for error in reversed(errors)))[:_MOST_ERRORS]
    times = {error.text: error.time for error in errors}
    lines = [f"{minute(time, case.zone)} {text}" if (time := times[text]) else text for text in reversed(latest)]
    part = f" ({len(lines)} of {len(errors):,})" if len(lines) < len(errors) else ""
    return [Heading(f"Kernel-log errors{part}"), Code(lines)] if lines else []


def gaps_section(case: Case) -> list[Block]:
    evidence = case.evidence
    present = {
        "package history": evidence.has_package_history,
        "boot times": evidence.boots,
        "benchmark runs": evidence.runs,
        "GPU clocks under load": evidence.gpu_readings or any(run.gpu for run in evidence.runs),
        "NVIDIA errors from the kernel log": evidence.kernel_errors,
    }
    absent = [name for name, records in present.items() if not records]
    items = [*what_was_missing(case), *([Item(f"No {listed(absent, last='or')} in what was read")] if absent else [])]
    return [Heading("Not captured"), Items(items)] if items else []
