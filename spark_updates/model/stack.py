"""The software that runs the model and that apt knows nothing of."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class Inventory:
    """What one environment or container held at one time."""

    place: str
    time: datetime
