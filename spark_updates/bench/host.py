"""What this machine was doing while its server was measured."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import tzinfo
from pathlib import Path
from statistics import median

from spark_updates.model.errors import InputError
from spark_updates.model.machine import GpuReading
from spark_updates.model.record import replace
from spark_updates.readers.machine.nvidia_smi_query import QUERY_ARGUMENTS, parse_query_csv
from spark_updates.sources.commands import run_command

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_PAUSE_SECONDS = 1.0
_QUERY_SECONDS = 5.0


def boot_id() -> str | None:
    """As the journal spells it."""
    try:
        return _BOOT_ID.read_text().strip().replace("-", "")
    except OSError:
        return None


@contextmanager
def sampling_gpu(zone: tzinfo) -> Iterator[list[GpuReading]]:
    """The list fills with readings of the busiest GPU for as long as the block runs."""
    readings: list[GpuReading] = []
    finished = threading.Event()

    def sample() -> None:
        while not finished.is_set():
            try:
                output = run_command(QUERY_ARGUMENTS, _QUERY_SECONDS)
            except InputError:  # absent or hanging
                return
            gpus = parse_query_csv(output.text, zone)
            if gpus and not finished.is_set():  # a later one may show the GPU idle
                readings.append(max(gpus, key=lambda gpu: gpu.utilisation or 0))
            finished.wait(_PAUSE_SECONDS)

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield readings
    finally:
        finished.set()


def typical_reading(readings: Sequence[GpuReading]) -> GpuReading | None:
    """Each figure's median, and the throttle reasons that held at least half of the time."""
    if not readings:
        return None

    def middle(name: str) -> float | None:
        values: list[float] = [value for reading in readings if (value := getattr(reading, name)) is not None]
        return median(values) if values else None

    reasons = Counter(reason for reading in readings for reason in reading.throttle_reasons)
    return replace(
        readings[-1],
        utilisation=middle("utilisation"),
        sm_clock_mhz=middle("sm_clock_mhz"),
        clock_setting_mhz=middle("clock_setting_mhz"),
        power_w=middle("power_w"),
        temperature_c=middle("temperature_c"),
        throttle_reasons=tuple(reason for reason, count in reasons.items() if 2 * count >= len(readings)),
        narrow_pcie_link=all(reading.narrow_pcie_link for reading in readings),
    )
