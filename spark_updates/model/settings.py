"""How two runs' settings differ."""

from dataclasses import dataclass

from spark_updates.model.runs import UNSET, Run

LAUNCHER = "launcher"  # among the settings of a run whose engine's whole command line was read


@dataclass(frozen=True, slots=True)
class SettingMove:
    name: str
    old: str
    new: str

    @property
    def leaves_the_gpu(self) -> bool:
        return self.name == "backend" and "CUDA" in self.old and self.new in ("CPU", "BLAS")


def settings_moved(before: Run, after: Run) -> tuple[SettingMove, ...]:
    """Only runs that both record settings can differ in them."""
    old, new = before.settings, after.settings
    if not old or not new or old == new:
        return ()
    names = [name for name in {**old, **new} if old.get(name) != new.get(name)]
    if before.tool.startswith("llama-") or (LAUNCHER in old) != (LAUNCHER in new):
        # llama-bench's columns come and go between builds, and a flag that was not read was not unset.
        names = [name for name in names if name in old and name in new]
    return tuple(SettingMove(name, old.get(name) or UNSET, new.get(name) or UNSET) for name in names)
