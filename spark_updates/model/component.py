"""Things that have a version, and what follows from their kind."""

from enum import StrEnum
from functools import cache

from spark_updates.model.record import Struct, replace


class Risk(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    STOP = "stop"  # only a pending update

    @property
    def rank(self) -> int:
        return ("low", "medium", "high", "stop").index(self)


class Category(StrEnum):
    """In the order that changes are shown."""

    DRIVER = "driver"
    KERNEL = "kernel"
    KERNEL_MODULE = "kernel-module"
    LIBC = "libc"
    CUDA = "cuda"
    FIRMWARE = "firmware"
    CONTAINER = "container"
    NETWORK = "network"
    TUNING = "tuning"
    LIBRARY = "library"  # BLAS, OpenMP, an allocator, or any other that the engine has loaded
    ENGINE = "engine"
    ROUTINE = "routine"

    @property
    def risk(self) -> Risk:
        if self is Category.ROUTINE:
            return Risk.LOW
        return Risk.HIGH if self in ("driver", "kernel", "kernel-module", "libc") else Risk.MEDIUM

    @property
    def usual_name(self) -> str:
        return {"driver": "NVIDIA driver", "cuda": "CUDA", "container": "container runtime"}.get(self, self.value)

    @property
    def needs_boot(self) -> bool:
        return USUAL[self].takes_effect is TakesEffect.AT_BOOT


class Scope(StrEnum):
    """Whose work a component takes part in."""

    HOST = "host"  # everything on the machine, containers included
    HOST_LIBRARY = "host-library"  # everything outside containers, which bring their own
    ENVIRONMENT = "environment"  # what runs from one installation of an engine
    CONTAINER = "container"
    CLIENT = "client"  # only the measuring


class TakesEffect(StrEnum):
    AT_ONCE = "at-once"
    AT_ENGINE_START = "at-engine-start"
    AT_BOOT = "at-boot"


class Component(Struct, frozen=True):
    """Two changes are about the same thing when their components are equal."""

    category: Category
    scope: Scope
    takes_effect: TakesEffect
    minutes_to_undo: int  # with the restart or reboot, and measuring again
    name: str = ""
    place: str = ""  # the environment or container that holds it


USUAL = {
    component.category: component
    for component in (
        Component(Category.DRIVER, Scope.HOST, TakesEffect.AT_BOOT, 40),
        Component(Category.KERNEL, Scope.HOST, TakesEffect.AT_BOOT, 15),
        Component(Category.KERNEL_MODULE, Scope.HOST, TakesEffect.AT_BOOT, 30),
        Component(Category.LIBC, Scope.HOST_LIBRARY, TakesEffect.AT_ENGINE_START, 25),
        Component(Category.CUDA, Scope.HOST_LIBRARY, TakesEffect.AT_ENGINE_START, 25),
        Component(Category.FIRMWARE, Scope.HOST, TakesEffect.AT_BOOT, 60),
        Component(Category.CONTAINER, Scope.HOST, TakesEffect.AT_ENGINE_START, 25),
        Component(Category.NETWORK, Scope.HOST, TakesEffect.AT_ONCE, 25),
        Component(Category.TUNING, Scope.HOST, TakesEffect.AT_BOOT, 25),
        Component(Category.LIBRARY, Scope.HOST_LIBRARY, TakesEffect.AT_ENGINE_START, 10),
        Component(Category.ENGINE, Scope.ENVIRONMENT, TakesEffect.AT_ENGINE_START, 10),
        Component(Category.ROUTINE, Scope.HOST, TakesEffect.AT_ONCE, 25),
    )
}


@cache
def component_of(category: Category, scope: Scope | None, name: str, place: str) -> Component:
    usual = USUAL[category]
    return replace(usual, scope=scope or usual.scope, name=name, place=place)
