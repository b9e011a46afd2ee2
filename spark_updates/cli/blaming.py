"""Hands blame what it may not fetch for itself: the GPU table, rollback commands, changelogs and advisories."""

from spark_updates.blame.analyse import analyse
from spark_updates.blame.bandwidth import identify_gpu
from spark_updates.blame.question import Question
from spark_updates.collect.case import Case
from spark_updates.knowledge.advisories import load_advisories
from spark_updates.knowledge.gpus import load_gpus
from spark_updates.model.blame import Blame, Step
from spark_updates.model.changelog import Changelog
from spark_updates.model.component import Category
from spark_updates.model.timeline import Change
from spark_updates.preflight.advisories import standing_advisories
from spark_updates.report.views.blame import BlameView

_MOST_CHANGELOGS = 3


def question_about(case: Case, gpu: str | None = None) -> Question:
    def undo(change: Change) -> list[Step]:
        from spark_updates.preflight.undo import undo_steps

        return undo_steps(change, case)

    return Question(case.zone, case.now, gpu=identify_gpu(case.evidence, load_gpus(), gpu), undo=undo)


def blame_view(case: Case, question: Question, everything: bool = False, online: bool = False) -> BlameView:
    blame = analyse(case.evidence, case.timeline, question)
    advisories = standing_advisories(case.evidence, case.timeline, load_advisories())
    changelogs = _changelogs(case, blame, everything, online) if case.machine or online else {}
    return BlameView(case, blame, question, changelogs, advisories, everything)


def _changelogs(case: Case, blame: Blame, everything: bool, online: bool) -> dict[Change, Changelog]:
    changes = [suspect.change for suspect in blame.suspects if suspect.change.category is not Category.ROUTINE]
    changes = [change for change in changes[: None if everything else _MOST_CHANGELOGS] if change.packages]
    if not changes:
        return {}
    from spark_updates.changelog.loader import changelog_loader

    load = changelog_loader(case, online)
    return {change: load(change) for change in changes}
