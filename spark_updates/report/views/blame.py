"""`blame`: the answer, the evidence, then what to do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from spark_updates.model.blame import Blame, Comparison, Confidence, Drop, PhaseRow, Suspect, Verdict
from spark_updates.model.runs import Phase
from spark_updates.model.timeline import Category, Change, Risk
from spark_updates.model.wording import counted, day, figure, listed, percent
from spark_updates.report.blocks import Block, Charts, Heading, Headline, Item, Items, Paragraph, Table
from spark_updates.report.records import change_record
from spark_updates.report.style import Style
from spark_updates.report.view import View

_SHOWN = 3
_TONES: dict[Verdict, Literal["good", "unsure", "bad"]] = {
    Verdict.UPDATE: "bad",
    Verdict.ENGINE: "bad",
    Verdict.NO_DROP: "good",
    Verdict.HARDWARE_LIMIT: "good",
}
_BADGES: dict[Risk, Literal["low", "medium", "high"]] = {Risk.LOW: "low", Risk.MEDIUM: "medium", Risk.HIGH: "high"}


@dataclass(frozen=True)
class BlameView(View):
    blame: Blame
    everything: bool = False

    @property
    def title(self) -> str:
        return self.blame.summary.split(". ")[0].rstrip(".")

    @property
    def warnings(self) -> Sequence[str]:
        return [*self.case.evidence.warnings, *self.case.timeline.warnings, *self.blame.warnings]

    def blocks(self, style: Style) -> list[Block]:
        blame = self.blame
        label = blame.verdict if blame.verdict is Verdict.INCONCLUSIVE else f"{blame.verdict}, {blame.confidence}"
        headline = Headline(blame.summary, label, _TONES.get(blame.verdict, "unsure"))
        story, steps, suspects = list(self._story()), list(self._steps()), list(self._suspects(style))
        if style is Style.HTML:
            return [headline, *story, *steps, *self._measurements(style), *suspects]
        return [headline, *self._measurements(style), *story, *suspects, *steps]

    def data(self) -> dict[str, Any]:
        blame = self.blame
        return {
            "verdict": blame.verdict,
            "confidence": blame.confidence,
            "summary": blame.summary,
            "explanation": list(blame.explanation),
            "next_steps": ["\n".join((step.text, *step.commands)) for step in blame.next_steps],
            "drops": [_drop_record(drop) for drop in blame.drops],
            "suspects": [_suspect_record(suspect) | {"score": round(suspect.score, 4)} for suspect in blame.suspects],
            "cleared": [_suspect_record(suspect) for suspect in blame.cleared],
        }

    def _measurements(self, style: Style) -> Iterator[Block]:
        blame = self.blame
        # In a terminal, a few runs read better as figures.
        if blame.tracks and (style is Style.HTML or len(blame.tracks[0].values) > 4):
            yield Charts(blame.tracks, blame.drops)
        if blame.comparison:
            yield _comparison_table(blame.comparison)
        if others := [self._other_drop(drop) for drop in blame.drops[1:]]:
            yield Paragraph(f"Other drops: {listed(others, most=None if self.everything else _SHOWN)}.")

    def _other_drop(self, drop: Drop) -> str:
        when = f"on {day(drop.first_bad, self.case.zone)}" if drop.first_bad else f"at run {drop.first_bad_run + 1}"
        same_series = drop.track.series.name == self.blame.drops[0].track.series.name
        where = "" if same_series else f" in {drop.track.series.name}"
        return f"{percent(drop.slowdown)} {when}{where}{' (recovered)' if drop.recovered else ''}"

    def _story(self) -> Iterator[Block]:
        if self.blame.verdict is Verdict.HARDWARE_LIMIT:
            yield Items([Item(sentence) for sentence in self.blame.explanation])
        elif self.blame.explanation:
            yield Paragraph(" ".join(self.blame.explanation))

    def _suspects(self, style: Style) -> Iterator[Block]:
        blame = self.blame
        roomy = self.everything or style is Style.HTML
        risky = [suspect for suspect in blame.suspects if suspect.change.category is not Category.ROUTINE]
        shown = list(blame.suspects) if self.everything else risky if roomy else risky[:_SHOWN]
        accuses = blame.verdict in (Verdict.UPDATE, Verdict.ENGINE)
        if shown:
            yield Heading("Suspects" if accuses else "If an update set it off, the most likely are")
            yield Items([self._suspect(suspect, roomy or accuses) for suspect in shown], numbered=True)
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

    def _suspect(self, suspect: Suspect, with_reasons: bool) -> Item:
        change = suspect.change
        details = [Item(" ".join(suspect.reasons))] if with_reasons else []
        if self.everything and change.category is Category.ROUTINE:
            details.append(Item(", ".join(dict.fromkeys(event.name for event in change.packages))))
        unbooted = " (once booted)" if not with_reasons and change.kernel_releases and not change.active_at else ""
        return Item(self._dated(change) + unbooted, _BADGES[change.risk], details)

    def _dated(self, change: Change) -> str:
        return f"{change.title}, {day(change.installed_at, self.case.zone)}" if change.installed_at else change.title

    def _steps(self) -> Iterator[Block]:
        steps = self.blame.next_steps
        if len(steps) == 1 and not steps[0].commands:
            yield Paragraph(steps[0].text)
        elif steps:
            sure = self.blame.confidence is Confidence.LIKELY and self.blame.verdict is Verdict.UPDATE
            yield Heading("Next, cheapest first; stop when it is fast again" if sure and len(steps) > 2 else "Next")
            yield Items([Item(step.text, commands=step.commands) for step in steps], numbered=len(steps) > 1)


def _comparison_table(comparison: Comparison) -> Table:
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


def _drop_record(drop: Drop) -> dict[str, Any]:
    return {
        "series": drop.track.series.name,
        "metric": drop.track.metric.name,
        "unit": drop.track.metric.unit,
        "phase": drop.track.metric.phase,
        "before": float(f"{drop.before:.6g}"),
        "after": float(f"{drop.after:.6g}"),
        "slowdown": round(drop.slowdown, 4),
        "last_good": drop.last_good,
        "first_bad": drop.first_bad,
        "recovered": drop.recovered,
    }


def _suspect_record(suspect: Suspect) -> dict[str, Any]:
    return change_record(suspect.change) | {"reasons": list(suspect.reasons)}
