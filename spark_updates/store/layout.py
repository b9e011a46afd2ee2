"""The stored form of each record. A field may be added with a default; any other change needs a new format version."""

from spark_updates.model.component import Category
from spark_updates.model.experiment import Act, Deed, Experiment, Origin
from spark_updates.model.machine import Boot, DriverLoad, FirmwareState, FirmwareUpdate, GpuReading
from spark_updates.model.packages import AptRun
from spark_updates.model.runs import Metric, Phase, Run, TimeSource
from spark_updates.store.kinds import (
    COUNT,
    FLAG,
    NAME,
    NUMBER,
    TEXT,
    TEXT_BY_NAME,
    TIME,
    WALL_TIME,
    Kind,
    choice,
    clean_after,
    optional,
    record,
    several,
)

METRIC = record(
    Metric,
    {
        "name": NAME,
        "value": NUMBER,
        "unit": NAME,
        "higher_is_better": FLAG,
        "phase": optional(choice(Phase)),
        "spread": optional(NUMBER),
    },
)
GPU_READING = record(
    GpuReading,
    {
        "time": optional(TIME),
        "name": optional(NAME),
        "driver": optional(NAME),
        "utilisation": optional(NUMBER),
        "sm_clock_mhz": optional(NUMBER),
        "clock_setting_mhz": optional(NUMBER),
        "power_w": optional(NUMBER),
        "temperature_c": optional(NUMBER),
        "throttle_reasons": several(NAME),
        "narrow_pcie_link": FLAG,
        "source": TEXT,
    },
)
DEED = record(
    Deed,
    {
        "act": choice(Act),
        "words": TEXT,
        "category": optional(choice(Category)),
        "name": optional(NAME),
        "version": optional(NAME),
    },
)
RUN = record(
    Run,
    {
        "format": NAME,
        "tool": TEXT,
        "source": TEXT,
        "line": COUNT,
        "metrics": several(METRIC),
        "time": optional(TIME),
        "time_source": optional(choice(TimeSource)),
        "zone_assumed": FLAG,
        "date_only": FLAG,
        "model": optional(TEXT),
        "concurrency": optional(COUNT),
        "prompt_tokens": optional(NUMBER),
        "output_tokens": optional(NUMBER),
        "workload": TEXT_BY_NAME,
        "software": TEXT_BY_NAME,
        "settings": TEXT_BY_NAME,
        "rate_limited": FLAG,
        "failed_requests": COUNT,
        "in_container": optional(FLAG),
        "gpu_name": optional(NAME),
        "model_bytes": optional(NUMBER),
        "model_parameters": optional(NUMBER),
        "gpu": optional(GPU_READING),
        "boot_id": optional(NAME),
        "note": optional(TEXT),
        "after_unplug": FLAG,
        "deeds": several(DEED),
        "machine": optional(Kind(lambda name, clean: clean_after("hostname=", name, clean), NAME.read)),
    },
)


def _package_list(stored: object) -> tuple[str, str]:
    field, items = several(NAME).read(stored)
    return field, items


APT_RUN = record(
    AptRun,
    {
        "start": TIME,
        "end": optional(TIME),
        "wall_start": WALL_TIME,
        "wall_end": optional(WALL_TIME),
        "command": optional(TEXT),
        "requested_by": optional(Kind(lambda user, clean: clean_after("Requested-By: ", user, clean), NAME.read)),
        "error": optional(TEXT),
        "lists": several(Kind(several(NAME).write, _package_list)),
        "source": TEXT,
        "line": COUNT,
    },
)
EXPERIMENT = record(
    Experiment, {"id": NAME, "fast": FLAG, "origin": choice(Origin), "time": optional(TIME), "words": TEXT}
)
BOOT = record(Boot, {"time": TIME, "kernel": optional(NAME), "boot_id": optional(NAME), "source": TEXT})
DRIVER_LOAD = record(DriverLoad, {"time": TIME, "version": NAME, "source": TEXT})
FIRMWARE_UPDATE = record(
    FirmwareUpdate,
    {
        "device": TEXT,
        "old_version": optional(NAME),
        "new_version": optional(NAME),
        "time": optional(TIME),
        "state": choice(FirmwareState),
        "guid": optional(NAME),
        "source": TEXT,
    },
)
