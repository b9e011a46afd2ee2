"""A plan, and the machine on each side of it."""

from functools import cached_property

from spark_updates.model.pending import Plan
from spark_updates.model.record import Struct, field
from spark_updates.preflight.boot_menu import BootMenu
from spark_updates.preflight.inventory import Inventory


class Transition(Struct, frozen=True, dict=True):
    plan: Plan
    before: Inventory
    running_kernel: str | None = None
    loaded_driver: str | None = None
    unpackaged_dkms: bool = False  # NVIDIA's own installer registered the driver with DKMS
    menu: BootMenu = field(default_factory=BootMenu)

    @cached_property
    def after(self) -> Inventory:
        return self.before.after(self.plan.events)

    @cached_property
    def new_kernels(self) -> list[str]:
        return [release for release in self.after.kernels if release not in self.before.images]

    @cached_property
    def next_boots(self) -> list[str]:
        """The kernel that starts after the plan and, if that is for one boot only, the one after it."""
        return self.menu.coming(self.after.kernels) if self.after.whole else []

    @cached_property
    def touched(self) -> set[str]:
        return {event.name for event in self.plan.events}

    @cached_property
    def origins(self) -> dict[str, str]:
        return dict(self.plan.origins)

    @cached_property
    def gone(self) -> list[str]:
        return [name for name in self.before.versions if name not in self.after.versions]

    @property
    def uses_driver(self) -> bool:
        return self.before.has_driver or self.after.has_driver or self.loaded_driver is not None
