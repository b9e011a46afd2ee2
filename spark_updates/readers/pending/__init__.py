"""What apt would do next, and what is installed."""

from spark_updates.readers.format import Format, TextFormat

_PLAN_WORDS = (
    *("Inst ", "Remv ", "Purg ", "The following ", " newly installed", "Reading package lists"),
    *("Upgrading:", "Installing:", "Installing dependencies:", "REMOVING:", "DOWNGRADING:", "Not upgrading"),
)

FORMATS: tuple[Format, ...] = (
    TextFormat("dpkg status", "pending.dpkg_status", ("Status: install ", "Status: hold ", "Status: deinstall ")),
    TextFormat("dpkg -l", "pending.dpkg_list", ("ii ", "hi ", "iU ", "iF ", "iH ", "iHR ")),
    TextFormat("apt plan", "pending.apt_plan", _PLAN_WORDS),
    TextFormat("apt list", "pending.apt_list", ("Listing...", " arm64 [", " amd64 [", " all [", " armhf [", " i386 [")),
)
