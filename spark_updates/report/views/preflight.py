"""`preflight`: is this update safe?"""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from functools import cached_property
from typing import Any, Literal

from spark_updates.model.component import Category, Risk
from spark_updates.model.pending import Decision, Finding, Level, PendingChange, Plan, Preflight
from spark_updates.model.record import replace
from spark_updates.model.step import Step
from spark_updates.model.wording import counted, listed
from spark_updates.report.blocks import Block, Folded, Headline, Item, Items, Paragraph
from spark_updates.report.gauges import Gauge, preflight_gauges
from spark_updates.report.records import change_record
from spark_updates.report.style import Style
from spark_updates.report.view import View
from spark_updates.report.views.changelog import changelog_items, changelog_record

_EFFECTS = {
    Category.DRIVER: ": all GPU work, active at the next boot",
    Category.KERNEL: ", active at the next boot",
    Category.KERNEL_MODULE: ", active when it next loads",
    Category.LIBC: ": host programs only, as each restarts",
    Category.CUDA: ": engines on the host, as each restarts",
    Category.FIRMWARE: ": devices, active at the next boot",
    Category.CONTAINER: ": containers started afterwards",
    Category.NETWORK: ": work across machines, as it restarts",
    Category.TUNING: ": clocks, memory or boot options, from the next boot",
}
_DECISIONS: dict[Decision, tuple[str, Literal["good", "unsure", "bad"]]] = {
    Decision.GO: ("Go ahead.", "good"),
    Decision.CHECK: ("Check this first.", "unsure"),
    Decision.STOP: ("Stop: don't install this update as it is.", "bad"),
}
_HIGHLIGHTS_ON_SCREEN = 2
_ONLY_A_WARNING = "spark-updates only warns, and apt goes on."


class Detail(Enum):
    """How much a terminal shows, from the most to the least."""

    EVERYTHING = auto()
    COMMANDS = auto()
    FIRST_COMMANDS = auto()
    FINDINGS = auto()


class PreflightView(View, frozen=True, dict=True):
    result: Preflight
    detail: Detail = Detail.COMMANDS
    under_way: bool = False  # apt has been told yes, and goes on whatever is found

    @property
    def title(self) -> str:
        changes = listed((item.change.title for item in self.result.changes), most=2)
        return f"Pending update, risk {self.result.risk}: {changes or 'nothing to install'}"

    @property
    def warnings(self) -> Sequence[str]:
        return [*self.case.evidence.warnings, *self.result.warnings]

    @property
    def about(self) -> list[str]:
        if not self.under_way:
            return [self.result.basis]
        return [_ONLY_A_WARNING + " Mend this before you reboot." * (self.result.decision is Decision.STOP)]

    @property
    def plan(self) -> Plan:
        return self.result.plan

    def blocks(self, style: Style) -> list[Block]:
        result = self.result
        risky = [item for item in result.changes if item.change.risk is not Risk.LOW]
        with_commands = risky[: {Detail.FIRST_COMMANDS: 1, Detail.FINDINGS: 0}.get(self.detail, len(risky))]
        inline = with_commands if style is Style.TEXT else []
        items = [self._change_item(item, item in inline, style) for item in result.changes]
        items += [self._finding_item(finding, style) for finding in result.general if finding not in self._leading]
        opening, tone = _DECISIONS[result.decision]
        if self.under_way:
            opening = f"spark-updates: {'this update would break something.' if tone == 'bad' else ''}".strip()
        blocks: list[Block] = [Headline(f"{opening} {self._answer()}".strip(), result.decision, tone)]
        if self._leading:
            blocks.append(Items([self._finding_item(finding, style) for finding in self._leading]))
        blocks += [Items(items)] if items else []
        if risky and style is not Style.TEXT:
            undoing = [Item(item.change.title, details=_step_items(item)) for item in risky]
            blocks.append(Folded("Hold and rollback commands", [Items(undoing)]))
        if risky and result.risk is not Risk.STOP and not self.under_way:
            blocks.append(Paragraph("First take a baseline: `spark-updates bench`"))
        if style is not Style.TEXT:
            blocks.append(Paragraph(result.basis, quiet=True))
        elif len(inline) < len(risky) and not self.under_way:
            blocks.append(Paragraph("Add --all for every hold and rollback command.", quiet=True))
        return blocks

    def data(self) -> dict[str, Any]:
        plan = self.result.plan
        return {
            "decision": self.result.decision,
            "risk": self.result.risk,
            "changes": [_change_record(item) for item in self.result.changes],
            "findings": [_finding_record(finding) for finding in self.result.findings],
            "plan": {
                "source": plan.source,
                "kind": plan.kind,
                "basis": self.result.basis,
                "kept_back": list(plan.kept_back),
                "phased": list(plan.phased),
            },
        }

    def gauges(self) -> Iterable[Gauge]:
        return preflight_gauges(self.result)

    @cached_property
    def _leading(self) -> list[Finding]:
        """What the decision rests on comes straight after it."""
        if self.result.decision is Decision.STOP:
            return [finding for finding in self.result.findings if finding.level is Level.STOP]
        return self.result.checks

    def _answer(self) -> str:
        result = self.result
        count = sum(finding.level is Level.WARN for finding in result.findings)
        warned = f", with {counted(count, 'warning')}" if count else ""
        if result.risk is Risk.STOP:
            return ""
        if not result.changes:
            return f"{result.risk.capitalize()} risk{warned}: nothing would be installed."
        risky = [item.change.name for item in result.changes if item.change.risk is not Risk.LOW]
        if not risky and result.checks:
            return f"{result.risk.capitalize()} risk{warned}."
        what = f"it changes {listed(dict.fromkeys(risky), most=3)}" if risky else "only routine packages change"
        return f"{result.risk.capitalize()} risk{warned}: {what}."

    def _change_item(self, item: PendingChange, commands: bool, style: Style) -> Item:
        change, whole = item.change, self.detail is Detail.EVERYTHING
        size = f" ({len(change.packages)} packages)" if len(change.packages) > 1 and change.category in _EFFECTS else ""
        others = (finding for finding in item.findings if finding not in (item.undo.summary, *self._leading))
        details = [self._finding_item(finding, style) for finding in others]
        if item.changelog and (item.changelog.entries or whole):
            most = len(item.changelog.highlights) if whole or style is Style.HTML else _HIGHLIGHTS_ON_SCREEN
            details += [replace(line, badge="note") for line in changelog_items(item.changelog, most)]
        if commands:
            details += _step_items(item)
        elif item.undo.summary:
            details.append(self._finding_item(item.undo.summary, style))
        if whole:
            details.append(Item(f"Packages: {listed(event.name for event in change.packages)}.", "note"))
        return Item(f"{change.title}{size}{_EFFECTS.get(change.category, '')}", change.risk.value, details)

    def _finding_item(self, finding: Finding, style: Style) -> Item:
        """A new forum account may post only two links."""
        cited = finding.source and (self.detail is Detail.EVERYTHING or style in (Style.HTML, Style.MARKDOWN))
        text = f"{finding.message} {finding.source}" if cited else finding.message
        return Item(text, finding.level.value, self._settling_items(finding, style))

    def _settling_items(self, finding: Finding, style: Style) -> list[Item]:
        """A stop leaves nothing to find out. On a full screen, only the first doubt is followed up."""
        if finding.settling is None:
            return []
        command, remedy = finding.settling.command, finding.settling.remedy
        cure = [Item(remedy.text, commands=remedy.commands)] if remedy else []
        if command is None:
            return cure
        is_tight = style is Style.TEXT and self.detail is Detail.FINDINGS
        if finding.level is Level.STOP or finding not in self._leading[: 1 if is_tight else None]:
            is_whole = self.detail is Detail.EVERYTHING or style is not Style.TEXT
            return [item for item in cure if is_whole and item.commands]
        return [Item("To find out:", commands=[command]), *cure]


def _step_items(item: PendingChange) -> list[Item]:
    return [Item(step.text, "note", commands=step.commands) for step in item.undo.steps]


def _step_record(step: Step) -> dict[str, Any]:
    return {"text": step.text, "commands": list(step.commands)}


def _finding_record(finding: Finding) -> dict[str, Any]:
    settling = finding.settling
    return {
        "level": finding.level,
        "message": finding.message,
        "source": finding.source,
        "check": settling and settling.command,
        "remedy": _step_record(settling.remedy) if settling and settling.remedy else None,
    }


def _change_record(item: PendingChange) -> dict[str, Any]:
    return change_record(item.change) | {
        "unattended": item.unattended,
        "undo": [_step_record(step) for step in item.undo.steps],
        "changelog": changelog_record(item.changelog) if item.changelog else None,
    }
