"""`blame`: the answer, the evidence, then what to do."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from spark_updates.blame.question import Question
from spark_updates.model.blame import Blame, Confidence, Drop, PhaseRow, PhaseTable, Suspect, Verdict
from spark_updates.model.changelog import Changelog
from spark_updates.model.component import Category
from spark_updates.model.pending import Finding
from spark_updates.model.runs import Phase
from spark_updates.model.timeline import Change
from spark_updates.model.wording import counted, figure, listed, percent
from spark_updates.report.blocks import Block, Charts, Heading, Headline, Item, Items, Paragraph, Table
from spark_updates.report.history import BADGES
from spark_updates.report.records import change_record, drop_record
from spark_updates.report.style import Style
from spark_updates.report.view import View
from spark_updates.report.views.changelog import changelog_items, changelog_record

_SHOWN = 3
_TONES: dict[Verdict, Literal["good", "unsure", "bad"]] = {
    Verdict.UPDATE: "bad",
    Verdict.ENGINE: "bad",
    Verdict.NO_DROP: "good",
    Verdict.HARDWARE_LIMIT: "good",
}


@dataclass(frozen=True)
class BlameView(View):
    blame: Blame
    question: Question
    changelogs: Mapping[Change, Changelog]
    advisories: Sequence[Finding]
    everything: bool = False
    introduction: str = ""

    @property
    def title(self) -> str:
        return self.blame.summary.split(". ")[0].rstrip(".")

    @property
    def warnings(self) -> Sequence[str]:
        return [*self.case.evidence.warnings, *self.case.timeline.warnings, *self.blame.warnings]

    @property
    def drops(self) -> Sequence[Drop]:
        return self.blame.drops

    @property
    def focus(self) -> datetime:
        return self.question.bad or super().focus

    @property
    def flags(self) -> str:
        dates = {"--good": self.question.good, "--bad": self.question.bad}
        return " ".join(f"{flag} {time.isoformat(timespec='minutes')}" for flag, time in dates.items() if time)

    def blocks(self, style: Style) -> list[Block]:
        blame = self.blame
        label = blame.verdict if blame.verdict is Verdict.INCONCLUSIVE else f"{blame.verdict}, {blame.confidence}"
        headline = Headline(blame.summary, label, _TONES.get(blame.verdict, "unsure"))
        story, steps, suspects = list(self._story()), list(self._steps()), list(self._suspects(style))
        opening: list[Block] = [Heading(self.introduction), headline] if self.introduction else [headline]
        if style is Style.HTML:
            return [*opening, *story, *steps, *self._measurements(style), *suspects, *self._advisories()]
        return [*opening, *self._measurements(style), *story, *suspects, *steps, *self._advisories()]

    def data(self) -> dict[str, Any]:
        blame = self.blame
        return {
            "verdict": blame.verdict,
            "confidence": blame.confidence,
            "summary": blame.summary,
            "explanation": list(blame.explanation),
            "next_steps": ["\n".join((step.text, *step.commands)) for step in blame.next_steps],
            "drops": [drop_record(drop) for drop in blame.drops],
            "suspects": [self._suspect_record(suspect) for suspect in blame.suspects],
            "cleared": [change_record(item.change) | {"reasons": list(item.reasons)} for item in blame.cleared],
            "advisories": [{"level": found.level, "message": found.message} for found in self.advisories],
        }

    def _suspect_record(self, suspect: Suspect) -> dict[str, Any]:
        log = self.changelogs.get(suspect.change)
        return change_record(suspect.change) | {
            "score": round(suspect.score, 4),
            "reasons": list(suspect.reasons),
            "changelog": changelog_record(log) if log else None,
        }

    def _measurements(self, style: Style) -> Iterator[Block]:
        blame = self.blame
        # In a terminal, a few runs read better as figures.
        plotted = bool(blame.tracks) and (style is Style.HTML or len(blame.tracks[0].values) > 4)
        if plotted:
            yield Charts(blame.tracks, blame.drops)
        if blame.comparison and not (plotted and style is Style.TEXT and len(blame.comparison.rows) == 1):
            yield _comparison_table(blame.comparison)
        if others := [self._other_drop(drop) for drop in blame.drops[1:]]:
            yield Paragraph(f"Other drops: {listed(others, most=None if self.everything else _SHOWN)}.")

    def _other_drop(self, drop: Drop) -> str:
        when = f"on {self.question.day(drop.first_bad)}" if drop.first_bad else f"at run {drop.first_bad_run + 1}"
        same_series = drop.track.series.name == self.blame.drops[0].track.series.name
        where = "" if same_series else f" in {drop.track.series.name}"
        return f"{percent(drop.slowdown)} {when}{where}{' (recovered)' if drop.recovered else ''}"

    def _story(self) -> Iterator[Block]:
        if self.blame.verdict is Verdict.HARDWARE_LIMIT:
            yield Items([Item(sentence) for sentence in self.blame.explanation])
        elif self.blame.explanation:
            yield Paragraph(" ".join(self.blame.explanation))

    def _advisories(self) -> Iterator[Block]:
        if self.advisories:
            yield Heading("Known problems with these versions, whatever the verdict")
            yield Items([Item(finding.message) for finding in self.advisories])

    def _suspects(self, style: Style) -> Iterator[Block]:
        blame = self.blame
        roomy = self.everything or style is Style.HTML
        risky = [suspect for suspect in blame.suspects if suspect.change.category is not Category.ROUTINE]
        shown = list(blame.suspects) if self.everything else risky if roomy else risky[:_SHOWN]
        accuses = blame.verdict in (Verdict.UPDATE, Verdict.ENGINE)
        if shown:
            yield Heading("Suspects" if accuses else "If an update set it off, the most likely are")
            yield Items([self._suspect(suspect, roomy or accuses, roomy) for suspect in shown], numbered=True)
        if cleared := blame.cleared if roomy else blame.cleared[:_SHOWN]:
            yield Heading("Cleared")
            yield Items([Item(f"{self._dated(suspect.change)}: {suspect.reasons[0]}") for suspect in cleared])
        routine = sum(len(suspect.change.packages) for suspect in blame.suspects if suspect not in risky + shown)
        hidden = [
            counted(number, noun)
            for number, noun in (
                (len(risky) - len(shown), "weaker suspect"),
                (len(blame.cleared) - len(cleared), "cleared change"),
                (routine, "routine package"),
            )
            if number > 0
        ]
        if hidden:
            yield Paragraph(f"{listed(hidden)} hidden (`--all`).", quiet=True)

    def _suspect(self, suspect: Suspect, with_reasons: bool, roomy: bool) -> Item:
        change = suspect.change
        details = [Item(" ".join(suspect.reasons))] if with_reasons else []
        if (log := self.changelogs.get(change)) and (roomy or log.entries):
            details += changelog_items(log, len(log.highlights) if roomy else _SHOWN)
        if self.everything and change.category is Category.ROUTINE:
            details.append(Item(", ".join(dict.fromkeys(event.name for event in change.packages))))
        unbooted = " (once booted)" if not with_reasons and change.kernel_releases and not change.active_at else ""
        return Item(self._dated(change) + unbooted, BADGES[change.risk], details)

    def _dated(self, change: Change) -> str:
        return f"{change.title}, {self.question.day(change.installed_at)}" if change.installed_at else change.title

    def _steps(self) -> Iterator[Block]:
        steps = self.blame.next_steps
        if len(steps) == 1 and not steps[0].commands:
            yield Paragraph(steps[0].text)
        elif steps:
            sure = self.blame.confidence is Confidence.LIKELY and self.blame.verdict is Verdict.UPDATE
            yield Heading("Next, cheapest first; stop when it is fast again" if sure and len(steps) > 2 else "Next")
            yield Items([Item(step.text, commands=step.commands) for step in steps], numbered=len(steps) > 1)


def _comparison_table(comparison: PhaseTable) -> Table:
    rows = [[row.label, *(_cell(row, value) for value in row.values), row.remark] for row in comparison.rows]
    width = len(comparison.columns) + 1 + any(row.remark for row in comparison.rows)
    return Table(
        ["", *comparison.columns, ""][:width], [row[:width] for row in rows], range(1, len(comparison.columns) + 1)
    )


def _cell(row: PhaseRow, value: float | None) -> str:
    unit = row.metric.unit
    if value is None:
        return "-"
    if unit == "%":
        return f"{value:.0f}%"
    if row.metric.phase is Phase.PREFILL and not row.metric.higher_is_better:
        return f"{value / 1000:.2f}s" if unit == "ms" and value >= 1000 else f"{figure(value)}{unit}"
    return figure(value)
