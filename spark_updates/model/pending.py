"""An update that has not happened yet."""

from dataclasses import dataclass

from spark_updates.model.packages import PackageEvent


@dataclass(frozen=True, slots=True)
class Plan:
    """What apt says it would do."""

    source: str
    events: tuple[PackageEvent, ...]
