"""Boots, firmware, kernel messages and GPU readings."""

from spark_updates.readers.format import Format, LineFormat, TextFormat

FORMATS: tuple[Format, ...] = (
    LineFormat("kernel log", "machine.kernel_log", (" kernel: ", "NVRM: ", "Linux version ")),
    TextFormat("last", "machine.last", ("system boot", "wtmp begins")),
    TextFormat(
        "nvidia-smi CSV",
        "machine.nvidia_smi_query",
        ("clocks", "utilization.", "power.draw", "temperature.gpu", "pcie.link", "driver_version"),
    ),
)
