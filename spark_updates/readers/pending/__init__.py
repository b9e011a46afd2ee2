"""What apt would do next, and what is installed."""

from spark_updates.readers.format import Format, TextFormat

FORMATS: tuple[Format, ...] = (
    TextFormat("dpkg status", "pending.dpkg_status", ("Status: install ", "Status: hold ", "Status: deinstall ")),
    TextFormat("dpkg -l", "pending.dpkg_list", ("ii ", "hi ", "iU ", "iF ", "iH ", "iHR ")),
)
