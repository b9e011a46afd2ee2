"""`blame`: the answer, the evidence, then one thing to do."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

from spark_updates.model.blame import Blame, Suspect, Verdict
from spark_updates.model.changelog import Changelog
from spark_updates.model.component import Category
from spark_updates.model.drops import Drop
from spark_updates.model.experiment import Origin
from spark_updates.model.pending import Finding
from spark_updates.model.step import Step
from spark_updates.model.timeline import Change
from spark_updates.model.wording import counted, listed, percent
from spark_updates.report.blocks import Block, Charts, Code, Heading, Headline, Item, Items, Paragraph
from spark_updates.report.records import change_record, drop_record, experiment_record
from spark_updates.report.style import Style
from spark_updates.report.view import View
from spark_updates.report.views.changelog import changelog_items, changelog_record
from spark_updates.report.wording.advice import asks, remedy
from spark_updates.report.wording.experiment import next_experiment
from spark_updates.report.wording.headline import headline
from spark_updates.report.wording.phases import phase_table
from spark_updates.report.wording.reasons import cleared_reasons, suspect_reasons, trials_in_words
from spark_updates.report.wording.story import story, warnings
from spark_updates.report.wording.telling import Telling

_SHOWN = 3
_RIVAL = 0.01  # of the leader's probability
_TONES: dict[Verdict, Literal["good", "unsure", "bad"]] = {
    Verdict.UPDATE: "bad",
    Verdict.ENGINE: "bad",
    Verdict.NO_DROP: "good",
    Verdict.HARDWARE_LIMIT: "good",
}


@dataclass(frozen=True)
class BlameView(View):
    telling: Telling
    changelogs: Mapping[Change, Changelog]
    advisories: Sequence[Finding]
    everything: bool = False
    introduction: str = ""

    @property
    def blame(self) -> Blame:
        return self.telling.blame

    @cached_property
    def summary(self) -> str:
        return headline(self.telling)

    @property
    def title(self) -> str:
        return self.summary.removesuffix(".")

    @property
    def warnings(self) -> Sequence[str]:
        return [*self.case.evidence.warnings, *self.case.timeline.warnings, *warnings(self.telling)]

    @property
    def drops(self) -> Sequence[Drop]:
        return self.blame.drops

    @property
    def focus(self) -> datetime:
        return self.telling.question.bad or super().focus

    @property
    def flags(self) -> str:
        question = self.telling.question
        dates = {"--good": question.good, "--bad": question.bad}
        flags = [f"{flag} {time.isoformat(timespec='minutes')}" for flag, time in dates.items() if time]
        if was := question.was:
            flags.append(f"--was {was.value:g}{was.unit or ''}")
        stated = (item for item in self.blame.experiments if item.origin is Origin.FLAG)
        return " ".join([*flags, *(f"--tried {item.id}={'fast' if item.fast else 'slow'}" for item in stated)])

    def blocks(self, style: Style) -> list[Block]:
        decision = self.blame.decision
        verdict, spot = decision.verdict, self.blame.check and self.blame.check.blind_spot
        label = verdict if verdict is Verdict.INCONCLUSIVE else f"{verdict}, {decision.confidence}"
        answer = Headline(self.summary, label, "unsure" if spot else _TONES.get(verdict, "unsure"))
        told, steps, suspects = list(self._story()), list(self._steps()), list(self._suspects(style))
        opening: list[Block] = [Heading(self.introduction), answer] if self.introduction else [answer]
        if style is Style.HTML:
            return [*opening, *told, *steps, *self._measurements(style), *suspects, *self._advisories()]
        return [*opening, *self._measurements(style), *told, *suspects, *self._advisories(), *steps]

    def data(self) -> dict[str, Any]:
        telling, blame, asked = self.telling, self.blame, next_experiment(self.telling)
        experiment = [Step(f"{asked.text} {asked.if_fast} {asked.if_slow}", asked.commands)] if asked else []
        fields = ("id", "text", "commands", "minutes", "if_fast", "if_slow")
        return {
            "verdict": blame.verdict,
            "confidence": blame.decision.confidence,
            "summary": self.summary,
            "explanation": story(telling),
            "next_steps": ["\n".join((s.text, *s.commands)) for s in (*asks(telling), *experiment, *remedy(telling))],
            "next_experiment": asked and {name: getattr(asked, name) for name in fields},
            "experiments": [experiment_record(item) for item in blame.experiments],
            "drops": [drop_record(drop) for drop in blame.drops],
            "suspects": [self._suspect_record(suspect) for suspect in blame.suspects],
            "cleared": [change_record(s.change) | {"reasons": cleared_reasons(telling, s)} for s in blame.cleared],
            "advisories": [{"level": found.level, "message": found.message} for found in self.advisories],
        }

    def _suspect_record(self, suspect: Suspect) -> dict[str, Any]:
        log = self.changelogs.get(suspect.change)
        return change_record(suspect.change) | {
            "score": round(suspect.score, 4),
            "reasons": suspect_reasons(self.telling, suspect),
            "changelog": changelog_record(log) if log else None,
        }

    def _measurements(self, style: Style) -> Iterator[Block]:
        blame = self.blame
        # In a terminal, a few runs read better as figures.
        plotted = bool(blame.tracks) and (style is Style.HTML or len(blame.tracks[0].values) > 4)
        if plotted:
            yield Charts(blame.tracks, blame.drops)
        if blame.comparison and not (plotted and style is Style.TEXT and len(blame.comparison.rows) == 1):
            yield phase_table(self.telling, blame.comparison)
        if others := [self._other_drop(drop) for drop in blame.drops[1:]]:
            yield Paragraph(f"Other drops: {listed(others, most=None if self.everything else _SHOWN)}.")

    def _other_drop(self, drop: Drop) -> str:
        when = f"on {self.telling.day(drop.first_bad)}" if drop.first_bad else f"at run {drop.first_bad_run + 1}"
        same_series = drop.track.series.name == self.blame.drops[0].track.series.name
        where = "" if same_series else f" in {drop.track.series.name}"
        return f"{percent(drop.slowdown)} {when}{where}{' (recovered)' if drop.recovered else ''}"

    def _story(self) -> Iterator[Block]:
        sentences = story(self.telling)
        if self.blame.check and self.blame.check.ceilings:
            yield Items([Item(sentence) for sentence in sentences])
        elif sentences:
            yield Paragraph(" ".join(sentences))

    def _advisories(self) -> Iterator[Block]:
        if self.advisories:
            yield Heading("Known problems with these versions, whatever the verdict")
            yield Items([Item(finding.message) for finding in self.advisories])

    def _suspects(self, style: Style) -> Iterator[Block]:
        blame, telling = self.blame, self.telling
        roomy = self.everything or style is Style.HTML
        # A routine update is worth a line only where it leads, so that the text ranks as the JSON does.
        risky = [s for s in blame.suspects if s.change.category is not Category.ROUTINE]
        worthy = [s for s in blame.suspects if s in risky or (risky and s.score > risky[:_SHOWN][-1].score)]
        rivals = [s for s in worthy if s.score >= _RIVAL * worthy[0].score]
        shown = list(blame.suspects) if self.everything else worthy if roomy else rivals[:_SHOWN]
        accuses = blame.verdict in (Verdict.UPDATE, Verdict.ENGINE)
        if shown:
            yield Heading("Suspects" if accuses else "If an update set it off, the most likely are")
            yield Items([self._suspect(suspect, roomy or accuses, roomy) for suspect in shown], numbered=True)
        if cleared := blame.cleared if roomy else blame.cleared[:_SHOWN]:
            yield Heading("Cleared")
            yield Items([Item(f"{self._dated(s.change)}: {cleared_reasons(telling, s)[0]}") for s in cleared])
        if tried := trials_in_words(telling):
            yield Paragraph(f"Tried: {'; '.join(tried)}.")
        routine = sum(len(suspect.change.packages) for suspect in blame.suspects if suspect not in risky + shown)
        hidden = {
            "weaker suspect": sum(suspect not in shown for suspect in risky),
            "cleared change": len(blame.cleared) - len(cleared),
            "routine package": routine,
        }
        if parts := [counted(number, noun) for noun, number in hidden.items() if number]:
            yield Paragraph(f"{listed(parts)} hidden (`--all`).", quiet=True)

    def _suspect(self, suspect: Suspect, with_reasons: bool, roomy: bool) -> Item:
        change = suspect.change
        details = [Item(" ".join(suspect_reasons(self.telling, suspect)))] if with_reasons else []
        if (log := self.changelogs.get(change)) and (roomy or log.entries):
            details += changelog_items(log, len(log.highlights) if roomy else _SHOWN)
        if self.everything and change.category is Category.ROUTINE:
            details.append(Item(", ".join(dict.fromkeys(event.name for event in change.packages))))
        if self.everything:
            details.append(Item(f"Probability {percent(suspect.score)}; id `{change.id}`."))
        unbooted = " (once booted)" if not with_reasons and change.kernel_releases and not change.active_at else ""
        return Item(self._dated(change) + unbooted, details=details)

    def _dated(self, change: Change) -> str:
        return f"{change.title}, {self.telling.day(change.installed_at)}" if change.installed_at else change.title

    def _steps(self) -> Iterator[Block]:
        yield from _step_blocks(asks(self.telling))
        if asked := next_experiment(self.telling):
            yield Heading(f"Next, about {asked.minutes} minutes")
            yield from _step_blocks([Step(asked.text, asked.commands)])
            yield Paragraph(f"{asked.if_fast} {asked.if_slow} {asked.how_to_tell}")
        yield from _step_blocks(remedy(self.telling))


def _step_blocks(steps: Sequence[Step]) -> Iterator[Block]:
    for step in steps:
        yield Paragraph(step.text)
        yield from [Code(step.commands)] if step.commands else []
