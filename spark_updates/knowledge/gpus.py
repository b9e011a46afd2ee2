"""GPUs by name, and how fast each reads its memory."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from spark_updates.knowledge.tables import load_table, refuse_unknown
from spark_updates.model.record import Struct
from spark_updates.sources.user_folders import config_folder

# Cards that the table lacks still count as named: a post about one of them and a Spark names two.
_OTHER_GPU = (
    r"(?:rtx|gtx|rx)[ -]?(?:pro )?a?[0-9]{3,4}|[2-5]0[5-9]0s|(?<=a )[2-5]0[5-9]0|(?<=my )[2-5]0[5-9]0"
    r"|m[1-9] (?:max|ultra|pro)|mac studio|strix halo|mi[0-9]{3}x?|gh200|gb[23]00|tesla [a-z][0-9]{1,3}"
)
_OTHER_MODEL = r"(?: ?(?:ti|super|laptop|mobile))*"
_SEPARATORS = re.compile(r"[ _-]+")


class Gpu(Struct, frozen=True):
    name: str
    gb_per_second: float
    aliases: tuple[str, ...] = ()

    @classmethod
    def from_toml(cls, entry: Mapping[str, Any]) -> "Gpu":
        refuse_unknown(entry, ("name", "gb_per_second", "aliases"))
        name, bandwidth, aliases = entry["name"], float(entry["gb_per_second"]), entry.get("aliases", [])
        if not isinstance(aliases, list) or not all(isinstance(text, str) and _key(text) for text in (name, *aliases)):
            raise ValueError("name must be a name, and aliases a list of names")
        if not 0 < bandwidth < 1e6:
            raise ValueError("gb_per_second must be above 0 and below a million")
        return cls(name, bandwidth, tuple(aliases))


def load_gpus() -> tuple[Gpu, ...]:
    return _gpus_for(config_folder())


@cache
def _gpus_for(_folder: Path) -> tuple[Gpu, ...]:
    """Read once, since each file of a folder asks."""
    return tuple(load_table("gpus.toml", "gpu", Gpu.from_toml))


def gpus_named_in(text: str, gpus: Sequence[Gpu]) -> list[str]:
    """Each once, by its name in the table or, if it is not there, as written."""
    names, pattern = _spellings(tuple(gpus))
    keys = {_key(found): found.upper() for found in pattern.findall(text.lower())}
    return list(dict.fromkeys(names.get(key) or names.get(f"rtx{key}", written) for key, written in keys.items()))


@cache
def _spellings(gpus: tuple[Gpu, ...]) -> tuple[Mapping[str, str], re.Pattern[str]]:
    spellings = [(spelling, gpu.name) for gpu in gpus for spelling in (gpu.name, *gpu.aliases)]
    names = {_key(spelling): name for spelling, name in reversed(spellings)}
    longest_first = sorted((spelling.lower() for spelling, _ in spellings), key=len, reverse=True)
    known = "|".join("[ _-]?".join(map(re.escape, _SEPARATORS.split(spelling))) for spelling in longest_first)
    return names, re.compile(rf"(?<![a-z0-9])(?:{known}|{_OTHER_GPU}){_OTHER_MODEL}(?![a-z0-9]|-updates)")


def find_gpu(name: str, gpus: Sequence[Gpu]) -> Gpu | None:
    """The one GPU in a name such as "NVIDIA GeForce RTX 4090"."""
    names = gpus_named_in(name, gpus)
    return next((gpu for gpu in gpus if [gpu.name] == names), None)


def _key(spelling: str) -> str:
    return _SEPARATORS.sub("", spelling.lower())
