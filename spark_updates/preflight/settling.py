"""For each doubt about a plan: the command that settles it, and what to do if the doubt holds."""

import shlex

from spark_updates.model.pending import Settling
from spark_updates.model.step import Step
from spark_updates.preflight.old_kernel import UNPIN

_WHAT_BOOTS = "uname -r; sudo grub-editenv list; grep -r ^GRUB_DEFAULT /etc/default/grub*"
_WHICH_GPU = "nvidia-smi --query-gpu=name,compute_cap --format=csv"


def _settling(command: str, remedy: str = "", *commands: str | None) -> Settling:
    return Settling(command, Step(remedy, tuple(filter(None, commands))) if remedy else None)


WHOLE_PLAN = _settling(
    "apt-get -s dist-upgrade | spark-updates preflight -", "Run it on that machine, and go by its answer."
)
DKMS_BUILDS_IT = _settling(
    "dkms status", "If it lists nvidia, install the new kernel's headers too. If not, hold the kernel."
)
DKMS_NEEDS_HEADERS = _settling("dkms status", "If it lists nvidia, keep the headers: `sudo apt-mark manual` them.")
KERNEL_IN_USE = _settling(_WHAT_BOOTS, "If that is a kernel you boot, hold the driver and keep its module.")
MODULES_KEEP_COMING = _settling(
    "apt-cache pkgnames linux-modules-nvidia- | grep -v '[0-9][.][0-9]*[.][0-9]'",
    "Install the one for your driver and kernel before the next kernel comes.",
)
DRIVER_WORKS = _settling("nvidia-smi", "If it reports a mismatch, bring the driver's parts to one version first.")
FABRIC_MANAGER_IN_USE = _settling(
    "systemctl is-active nvidia-fabricmanager", "If it is active, move or hold it together with the driver."
)
BRANCH_FITS = _settling(_WHICH_GPU, "If the new branch's release notes lack that GPU, hold the driver.")
MODULES_FIT = _settling(_WHICH_GPU, "Stay with open modules from compute capability 10 up, and closed below 7.5.")
GPU_IN_USE = _settling(
    "nvidia-smi --query-compute-apps=pid,name --format=csv", "If what it lists can stop, install and then reboot."
)
HOLDS = _settling("apt-mark showhold", "If a hold still has its reason, answer no when apt asks.")
RUNNING_KERNEL = _settling("uname -r", "If that is the one, reboot into another kernel first.")
WHY_REMOVED = _settling(
    "apt-get -s -o Debug::pkgProblemResolver=1 dist-upgrade",
    "It shows what pushes the package out. Unless you mean it to go, answer no and hold that.",
)
# These findings state their own remedy.
FRESH_LISTS = _settling("sudo apt update && spark-updates preflight")
DPKG_FINISHED = _settling("sudo dpkg --audit")
REBOOT_PENDING = _settling("cat /run/reboot-required.pkgs; nvidia-smi")
ROOM_IN_BOOT = _settling("df -h /boot")
FIRMWARE_PENDING = _settling("fwupdmgr get-updates", "Take it in a boot of its own: firmware can seldom be undone.")


def has_module(release: str, remedy: str) -> Settling:
    return _settling(shlex.join(["modinfo", "-F", "version", "-k", release, "nvidia"]), remedy)


def boot_default(remedy: str, pin: str | None = None) -> Settling:
    lifting = f" Later, `{UNPIN}` lifts the pin. To set it:" if pin else ""
    return _settling(_WHAT_BOOTS, remedy + lifting, pin)
