"""Hands blame what it may not fetch for itself: the GPU table, rollback commands, changelogs and advisories."""

from spark_updates.blame.analyse import analyse
from spark_updates.blame.question import Question
from spark_updates.collect.case import Case
from spark_updates.knowledge.advisories import load_advisories
from spark_updates.knowledge.gpu_choice import identify_gpu
from spark_updates.knowledge.gpus import load_gpus
from spark_updates.model.blame import Blame
from spark_updates.model.changelog import Changelog
from spark_updates.model.component import Category
from spark_updates.model.evidence import Evidence
from spark_updates.model.machine import Fact, FaultKind, GpuFault
from spark_updates.model.record import replace
from spark_updates.model.step import Step
from spark_updates.model.timeline import Change, Machine
from spark_updates.model.wrong_kernel import Mistake, WrongKernel
from spark_updates.preflight.advisories import standing_advisories
from spark_updates.report.views.blame import BlameView
from spark_updates.report.wording.telling import Telling
from spark_updates.timeline.machines import describe_machine

_MOST_CHANGELOGS = 3


def question_about(case: Case, gpu: str | None = None) -> Question:
    """Machines that are compared have one kind of GPU, so those that name theirs must agree."""
    gpus = {identify_gpu(one.evidence, load_gpus(), gpu) for one in case.machines} - {None}
    return Question(case.zone, case.now, gpu=gpus.pop() if len(gpus) == 1 else None)


def blame_view(case: Case, question: Question, everything: bool = False, online: bool = False) -> BlameView:
    wrong_kernels = [_wrong_kernel(one) for one in case.machines]
    first, *others = machines = [
        (_with_its_fault(one, wrong), _described(one, question))
        for one, wrong in zip(case.machines, wrong_kernels, strict=True)
    ]
    blame = analyse(*first, question, others)
    place = next(place for place, (_, machine) in enumerate(machines) if machine is blame.machine)
    slow = case.machines[place]
    is_here = slow.machine is not None and slow.machine.live
    telling = Telling(blame, question, slow.evidence, blame.machine, len(machines), is_here, wrong_kernels[place])
    telling = _with_commands(telling, slow)
    advisories = standing_advisories(slow.evidence, slow.timeline, load_advisories())
    changelogs = _changelogs(slow, blame, everything, online) if slow.machine or online else {}
    return BlameView(case, telling, changelogs, advisories, everything)


def _wrong_kernel(case: Case) -> WrongKernel | None:
    if Fact.KERNEL not in case.evidence.facts or not case.evidence.installed:
        return None
    from spark_updates.preflight.wrong_kernel import wrong_kernel

    return wrong_kernel(case)


def _with_its_fault(case: Case, wrong: WrongKernel | None) -> Evidence:
    """A kernel with no module has had no GPU since it booted, whether or not any message says so."""
    if wrong is None or wrong.mistake is not Mistake.NO_MODULE:
        return case.evidence
    since = max((boot.time for boot in case.timeline.boots), default=None)
    fault = GpuFault(FaultKind.NO_DRIVER, "", since, running_kernel=wrong.running, module_kernel=wrong.meant)
    return replace(case.evidence, gpu_faults=[*case.evidence.gpu_faults, fault])


def _described(case: Case, question: Question) -> Machine:
    machine = describe_machine(case.evidence, case.timeline, question.gpu.name if question.gpu else None)
    return replace(machine, name=case.name)


def _with_commands(telling: Telling, case: Case) -> Telling:
    """They may ask apt, so they are made only for the change to be undone and the one whose undoing was the cure."""
    proposal, leader, cure = telling.blame.proposal, telling.blame.decision.leader, telling.cure
    if proposal and proposal.undoes and (change := proposal.undoes.change):
        wrong = telling.wrong_kernel if change.category is Category.KERNEL else None
        telling = replace(telling, way_back=wrong.step if wrong else _way_back(change, case))
    if cure and leader in cure.undone and leader and leader.change:
        telling = replace(telling, remedy=leader.change.way_back[1:] or _holds(leader.change, case))
    return telling


def _way_back(change: Change, case: Case) -> Step | None:
    if change.way_back or change.place or change.installed_at is None:
        return next(iter(change.way_back), None)
    from spark_updates.preflight.undo import way_back

    return way_back(change, case)


def _holds(change: Change, case: Case) -> list[Step]:
    from spark_updates.preflight.undo import lasting_remedy

    return lasting_remedy(change, case) if change.is_from_apt else []


def _changelogs(case: Case, blame: Blame, everything: bool, online: bool) -> dict[Change, Changelog]:
    changes = [suspect.change for suspect in blame.suspects if suspect.change.category is not Category.ROUTINE]
    changes = [change for change in changes[: None if everything else _MOST_CHANGELOGS] if change.is_from_apt]
    if not changes:
        return {}
    from spark_updates.changelog.loader import changelog_loader

    load = changelog_loader(case, online)
    return {change: load(change) for change in changes}
