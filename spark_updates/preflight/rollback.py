"""Putting a change's packages back as one set, and whether apt could."""

import shlex
from dataclasses import dataclass

from spark_updates.collect.case import Case
from spark_updates.model.component import Category
from spark_updates.model.errors import InputError
from spark_updates.model.machine import Fact
from spark_updates.model.names import is_package_name, is_version
from spark_updates.model.packages import Action, PackageEvent
from spark_updates.model.pending import Level
from spark_updates.model.step import Step
from spark_updates.model.timeline import Change
from spark_updates.model.wording import listed
from spark_updates.preflight.driver_checks import Transition, driver_findings
from spark_updates.preflight.inventory import Inventory, transitional
from spark_updates.preflight.plans import read_answer
from spark_updates.sources.apt import offered_versions, simulate_install
from spark_updates.timeline.versions import kernel_release

_ELSEWHERE = "Old .deb files may be in /var/cache/apt/archives, or at Ubuntu's snapshot service."


@dataclass(frozen=True, slots=True)
class Rollback:
    change: Change
    packages: Inventory
    case: Case
    restore: dict[str, str | None]  # by name, the version to go back to
    remove: tuple[str, ...]  # what the change added

    @classmethod
    def of(cls, change: Change, packages: Inventory, case: Case) -> "Rollback":
        restore: dict[str, str | None] = {}
        added: dict[str, None] = {}
        for event in change.packages:
            name = spelled(event, case)
            if event.action is Action.INSTALL:
                added |= {} if name in restore else {name: None}
            elif not (event.action is Action.REINSTALL or event.config_only or name in added):
                current = None if change.installed_at else packages.versions.get(name)  # apt's prompt prints none
                restore.setdefault(name, event.old_version or current)
        if change.installed_at and packages.whole:
            # An old kernel's module package cannot come back once that kernel is gone.
            kernels = {None, *packages.kernels}
            restore = {name: old for name, old in restore.items() if kernel_release(name) in kernels}
            added = dict.fromkeys(name for name in added if name.partition(":")[0] in packages.versions)
        # What merely came along can stay. The new names of a driver switch cannot.
        replaced = Inventory({event.name: None for event in change.packages if event.action.removes}, whole=False)
        emptied = transitional(event.name for event in change.packages if not kernel_release(event.name))
        if restore and not (replaced.driver_parts or emptied):
            added = {}
        return cls(change, packages, case, restore, tuple(added))

    def checked_step(self, then: str) -> Step:
        """For a change that has happened. On a live machine, apt is asked what the command would do."""
        if problem := self._flaw():
            return Step(problem)
        current = self.packages.versions
        if self.restore and all(current.get(name.partition(":")[0]) == old for name, old in self.restore.items()):
            return Step(f"{self.change.name} is already back at the versions it had before.")
        if not self._is_live:
            return self._unsimulated(then)
        try:
            problem = self._gone() or self._harm()
        except InputError as error:
            problem = f"apt could not plan it: {error.cause}."
        if problem:
            return Step(f"No rollback of {self.change.name} is offered: {problem}")
        return Step(f"{self._opening}{then}. apt's simulation of this is clean.", (self._command,))

    def foreseen_step(self, then: str) -> Step:
        """For a change that is still to come, which apt cannot simulate undoing."""
        if problem := self._flaw():
            return Step(problem)
        try:
            gone = self._missing() if self._is_live else []
        except InputError:
            gone = []
        if gone:
            advice = "To keep a way back, copy it first with dpkg-repack."
            return Step(f"No rollback afterwards: no repository has {listed(gone, most=1)}. {advice}")
        return self._unsimulated(then)

    @property
    def _is_live(self) -> bool:
        return self.case.machine is not None and self.case.machine.live

    @property
    def _requests(self) -> list[str]:
        return [*(f"{name}={old}" for name, old in self.restore.items()), *(f"{name}-" for name in self.remove)]

    @property
    def _command(self) -> str:
        guard = [] if self.remove else ["--no-remove"]
        return shlex.join(["sudo", "apt-get", "install", "--allow-downgrades", *guard, *self._requests])

    @property
    def _opening(self) -> str:
        together = " as one set" if len(self._requests) > 1 else ""
        return f"Roll back {self.change.name}{together}"

    def _unsimulated(self, then: str) -> Step:
        if self.remove:
            caution = "Not simulated: answer no if apt would remove a package that the command does not name."
        else:
            caution = "Not simulated."
        modules = self.packages.after(self.change.packages).prebuilt_modules
        others = [kernel for name, kernel in modules.items() if kernel and name not in (*self.restore, *self.remove)]
        if self.change.category is Category.DRIVER and others:
            caution += f" apt will refuse if the module for kernel {others[-1]} needs the newer driver."
        return Step(f"{self._opening}{then}. {caution}", (self._command,))

    def _flaw(self) -> str | None:
        """A set is moved whole or not at all."""
        names = (part for name in (*self.restore, *self.remove) for part in name.split(":", 1))
        if not self._requests:
            return f"{self.change.name} kept its version, so there is nothing to roll back."
        if self.change.category is Category.DRIVER and self.change.old_version and not self.restore:
            return f"To go back, install driver {self.change.old_version} in its place, under its old package names."
        if None in self.restore.values():
            return "No rollback command: the old versions are not known."
        if not all(map(is_package_name, names)) or not all(is_version(old or "") for old in self.restore.values()):
            return "No rollback command: a name or version here is not one that Debian allows."
        return None

    def _missing(self) -> list[str]:
        offered = offered_versions(list(self.restore)) if self.restore else None
        wanted = ((name.partition(":")[0], old) for name, old in self.restore.items())
        return [] if offered is None else [f"{name} {old}" for name, old in wanted if (name, old) not in offered]

    def _gone(self) -> str | None:
        installed = {f"{name} {version}" for name, version in self.packages.versions.items()}
        gone = [item for item in self._missing() if item not in installed]
        return f"no repository has {listed(gone, most=2)} any more. {_ELSEWHERE}" if gone else None

    def _harm(self) -> str | None:
        plan = read_answer(simulate_install(self._requests), "apt-get -s install", self.case.options)
        removed = [event.name for event in plan.events if event.action.removes]
        if unasked := [name for name in removed if name not in self.remove]:
            modules = [name for name in unasked if name in self.packages.prebuilt_modules]
            effect = ", leaving a kernel without its NVIDIA module" if modules else ""
            return f"apt would remove {listed(modules or unasked, most=2)}{effect}."
        findings = driver_findings(Transition(plan, self.packages, self.case.evidence.facts.get(Fact.KERNEL)))
        return next((f"it would break the GPU. {f.message}" for f in findings if f.level is Level.STOP), None)


def spelled(event: PackageEvent, case: Case) -> str:
    """With its architecture only where that is a foreign one."""
    foreign = event.arch in ("i386", "armhf") and event.arch != case.evidence.facts.get(Fact.ARCHITECTURE)
    return f"{event.name}:{event.arch}" if foreign else event.name
