"""What `preflight` asks of a machine."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from spark_updates.model.errors import InputError
from spark_updates.preflight.machine_checks import lists_age
from spark_updates.preflight.travelling import travelling_settings
from spark_updates.readers.record_codec import Clean
from spark_updates.snapshot.packing import Member
from spark_updates.sources.decode import decoded
from spark_updates.sources.machine import APT_PLAN, BOOT_SPACE, SNAPSHOT_SIZES, MachineFiles

_MARKERS = ("run/reboot-required*", "var/run/reboot-required*", "var/lib/dkms/nvidia*")


def pending_update(machine: MachineFiles, captured: datetime, clean: Clean) -> Iterator[Member]:
    for command in (APT_PLAN, BOOT_SPACE):
        with suppress(InputError):  # `preflight` says what it lacks
            output = machine.output(command)
            if output.status == 0:
                yield Member(command.saved_as[0], clean(decoded(output.stdout)).encode())
    markers = {inside.replace("var/run", "run"): inside for pattern in _MARKERS for inside in machine.readable(pattern)}
    yield from (Member(name, machine.text(inside).encode()) for name, inside in markers.items())
    if sizes := machine.sizes("boot/vmlinu[xz]-*") | machine.sizes("boot/initrd.img-*"):
        yield Member(SNAPSHOT_SIZES, clean("".join(f"{size} {inside}\n" for inside, size in sizes.items())).encode())
    # The lists are named after their servers, so one empty file stands for them all.
    if (age := lists_age(machine, captured)) is not None:
        yield Member("var/lib/apt/lists/Release", modified=captured - age)
    yield from (Member(inside, clean(text).encode()) for inside, text in travelling_settings(machine))
