"""A machine that started another kernel than its owner meant."""

from enum import StrEnum

from spark_updates.model.record import Struct
from spark_updates.model.step import Step


class Mistake(StrEnum):
    NO_MODULE = "no-module"  # the running kernel has no NVIDIA module, and the meant one has
    PIN_MISSES = "pin-misses"  # GRUB_DEFAULT names the meant kernel, but in a way that GRUB does not find
    DEFAULT_SHIFTED = "default-shifted"  # GRUB_DEFAULT is a number, which was the meant kernel until one was added


class WrongKernel(Struct, frozen=True):
    mistake: Mistake
    running: str
    meant: str
    setting: str | None  # 'GRUB_DEFAULT="1>2"', where that is what chose the running one
    step: Step  # boots the meant one, once
