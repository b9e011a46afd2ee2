"""A machine that started a kernel its owner did not mean."""

from tests.blame.asking import FAST_THEN_SLOW, asked, verdict
from tests.builders import NEW_KERNEL, OLD_KERNEL, daily, kernel


def root(cli, modules, default="0"):
    names = ["nvidia-driver-999-open", *(f"linux-image-{release}" for release in (OLD_KERNEL, NEW_KERNEL))]
    names += [f"linux-modules-nvidia-999-open-{release}" for release in modules]
    stanza = "Package: {}\nStatus: install ok installed\nArchitecture: arm64\nVersion: 1.0-1\n\n"
    cli.file("root/var/lib/dpkg/status", "".join(map(stanza.format, names)))
    cli.file("root/var/log/dpkg.log", kernel("2026-07-06 18:00"))
    cli.file("root/proc/sys/kernel/osrelease", f"{NEW_KERNEL}\n")
    cli.file("root/etc/default/grub", f'GRUB_DEFAULT="{default}"\n')
    return "--root", cli.folder / "root"


def test_a_running_kernel_with_no_module_needs_no_error_message(cli):
    report = cli.json("blame", *root(cli, [OLD_KERNEL]))
    assert (verdict(report)[::2], asked(report)) == (("update", "kernel"), "kernel")
    assert "has no NVIDIA module" in report["summary"] and OLD_KERNEL in report["next_experiment"]["text"]


def test_a_pin_that_grub_does_not_find(cli):
    machine = root(cli, [OLD_KERNEL, NEW_KERNEL], f"Ubuntu, with Linux {OLD_KERNEL}")
    report = cli.json("blame", cli.file("runs.csv", daily(FAST_THEN_SLOW)), *machine)
    assert f"It booted kernel {NEW_KERNEL}, not {OLD_KERNEL}" in " ".join(report["explanation"])
