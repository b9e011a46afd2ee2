"""A plan to one risk level, with its reasons."""

from collections.abc import Callable, Iterator, Sequence

from spark_updates.collect.case import Case
from spark_updates.knowledge.advisories import Advisory
from spark_updates.model.changelog import Changelog
from spark_updates.model.component import Category, Risk
from spark_updates.model.errors import InputError
from spark_updates.model.machine import Fact
from spark_updates.model.pending import Finding, Level, PendingChange, Plan, PlanKind, Preflight
from spark_updates.model.timeline import Change
from spark_updates.model.wording import counted, listed
from spark_updates.preflight import settling
from spark_updates.preflight.advisories import planned_advisories
from spark_updates.preflight.boot_checks import boot_findings
from spark_updates.preflight.boot_menu import BootMenu
from spark_updates.preflight.driver_checks import driver_findings
from spark_updates.preflight.inventory import Inventory
from spark_updates.preflight.machine_checks import lists_age, lists_finding, machine_findings
from spark_updates.preflight.plans import ASKED_APT, choose_plan, planned_changes
from spark_updates.preflight.transition import Transition
from spark_updates.preflight.unattended import Unattended
from spark_updates.preflight.undo import pending_undo


def assess(case: Case, advisories: Sequence[Advisory], changelog_of: Callable[[Change], Changelog]) -> Preflight:
    plan = choose_plan(case)
    facts = case.evidence.facts
    before = Inventory.before(plan, case.evidence)
    dkms, menu = _has_unpackaged_dkms(case, before), BootMenu.of(case.machine)
    move = Transition(plan, before, facts.get(Fact.KERNEL), facts.get(Fact.DRIVER), dkms, menu)
    unattended, planned = Unattended.of(case.machine, move), planned_changes(plan, case.rules)
    findings = [
        *boot_findings(move),
        *driver_findings(move),
        *planned_advisories(case.evidence, move, advisories),
        *machine_findings(case, move),
        *unattended.findings(planned),
        *_left_out(plan, case),
        *_blind_spots(move, case.machine is not None),
        *_freshness(plan, case),
    ]
    findings.sort(key=lambda finding: -finding.level.rank)
    changes = [_pending(change, findings, unattended, case, changelog_of) for change in planned]
    general = [finding for finding in findings if finding.package not in move.touched]
    risk = max((Risk.LOW, *(item.change.risk for item in changes), *map(_risk, findings)), key=lambda risk: risk.rank)
    return Preflight(risk, plan, _basis(plan, case), tuple(changes), tuple(general), tuple(_doubts(plan, case)))


def _pending(
    change: Change,
    findings: Sequence[Finding],
    unattended: Unattended,
    case: Case,
    changelog_of: Callable[[Change], Changelog],
) -> PendingChange:
    names = {event.name for event in change.packages}
    own = [finding for finding in findings if finding.package in names]
    undo = pending_undo(change, unattended.move, case)
    log = None if change.category is Category.ROUTINE else changelog_of(change)
    return PendingChange(change, (*own, *filter(None, [undo.summary])), undo, log, unattended.installs(change))


def _risk(finding: Finding) -> Risk:
    if finding.already_so or finding.level.rank < Level.WARN.rank:
        return Risk.LOW
    return Risk.STOP if finding.level is Level.STOP else Risk.MEDIUM


def _has_unpackaged_dkms(case: Case, packages: Inventory) -> bool:
    return bool(case.machine and not packages.has_driver and case.machine.readable("var/lib/dkms/nvidia"))


def _left_out(plan: Plan, case: Case) -> Iterator[Finding]:
    def risky(names: Sequence[str]) -> list[str]:
        return [name for name in names if case.rules.rule_for(name).category is not Category.ROUTINE]

    moving = {event.name for event in plan.events}
    held = [name for name, package in case.evidence.installed.items() if package.held]
    overridden = dict.fromkeys((*plan.overrides_holds, *(name for name in held if name in moving)))
    if names := risky(list(overridden)):
        message = f"The plan changes packages that are held: {listed(names, most=2)}."
        yield Finding(Level.WARN, message, settling=settling.HOLDS)
    if names := risky([name for name in held if name not in moving]):
        yield Finding(Level.NOTE, f"Held, so they get no fixes: {listed(names, most=2)}.")
    if names := risky([name for name in plan.kept_back if name not in held]):
        advice = "A full upgrade may install them; that is not judged here."
        yield Finding(Level.NOTE, f"Kept back: {listed(names, most=2)}. {advice}")
    if names := risky(plan.phased):
        yield Finding(Level.NOTE, f"Phased, so they come with a later update: {listed(names, most=2)}.")


def _blind_spots(move: Transition, has_machine: bool) -> Iterator[Finding]:
    plan = move.plan
    if plan.unseen:
        message = f"The plan is cut off: {counted(plan.unseen, 'package')} of it could not be judged."
        yield Finding(Level.WARN, message, settling=settling.WHOLE_PLAN)
    if plan.kind is PlanKind.UPGRADABLE:
        listing = "unattended-upgrades' list" if plan.unattended else "`apt list --upgradable`"
        message = f"{listing} hides new kernels, other new packages and removals. `{ASKED_APT}` shows them."
        yield Finding(Level.NOTE, message, settling=settling.WHOLE_PLAN)
    if any(event.new_version is None and not event.action.removes for event in plan.events):
        message = "Versions are missing, so driver parts and advisories could not all be checked."
        yield Finding(
            Level.NOTE,
            f"{message} `{ASKED_APT}` prints them.",
            settling=None if plan.kind is PlanKind.UPGRADABLE else settling.WHOLE_PLAN,
        )
    if not move.before.whole:
        checks = [
            "each kernel's module",
            "driver parts outside the plan",
            "an unfinished dpkg run",
            "advisories' fixes",
        ]
        checks += [] if has_machine else ["a pending reboot", "/boot", "firmware"]
        yield Finding(Level.NOTE, f"Without the machine's package list, these checks could not run: {listed(checks)}.")
    elif not has_machine:
        yield Finding(Level.NOTE, "No machine is read, so a pending reboot, /boot and firmware were not checked.")


def _freshness(plan: Plan, case: Case) -> Iterator[Finding]:
    if case.machine and not case.evidence.plans:
        age = lists_age(case.machine, case.now)
        if age is None and case.machine.live and not plan.events:
            raise InputError("apt", "has no package lists, so it knows of no updates", "Run `sudo apt update` first.")
        yield lists_finding(age)


def _basis(plan: Plan, case: Case) -> str:
    if case.machine is None:
        return f"The plan is from {plan.source}."
    if not case.evidence.plans:
        return f"The plan is apt's, {'on' if case.machine.live else 'as saved in'} {case.machine.name}."
    advice = " If it is another machine's, add --no-system." if case.machine.live else ""
    return f"The plan is from {plan.source}, judged against the packages of {case.machine.name}.{advice}"


def _doubts(plan: Plan, case: Case) -> Iterator[str]:
    others = [other for other in case.evidence.plans if other.kind is not PlanKind.UPGRADABLE]
    if len(others) > 1 or (not others and len(case.evidence.plans) > 1):
        yield f"{len(case.evidence.plans)} plans were read; only the last full one, in {plan.source}, is judged."
    installed = case.evidence.installed
    known = (event for event in plan.events if event.old_version and event.name in installed)
    if differing := [event.name for event in known if installed[event.name].version != event.old_version]:
        verb = "is" if len(differing) == 1 else "are"
        cause = f"{listed(dict.fromkeys(differing), most=2)} {verb} not at the version that it starts from"
        yield f"The plan may be old or another machine's: {cause}. --no-system judges it alone."
