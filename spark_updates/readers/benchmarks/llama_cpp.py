"""What llama.cpp's benchmark tools have in common."""

import re
from collections.abc import Callable, Mapping

from spark_updates.readers.benchmarks.figures import count
from spark_updates.readers.json_values import as_text

DEVICE = r"Device \d: ([^,\n]{1,80}), (?:compute capability|gfx)"
FOOTER = re.compile(r"^[ `*]{0,8}build: (\w{1,40} \(\d{1,9}\))")

_SHORT_NAMES = {
    "ngl": "n_gpu_layers", "fa": "flash_attn", "threads": "n_threads", "mmap": "use_mmap", "dio": "use_direct_io",
    "lm": "load_mode", "sm": "split_mode", "nkvo": "no_kv_offload", "ts": "tensor_split", "dev": "devices",
    "ot": "tensor_buft_overrides", "nopo": "no_op_offload", "noh": "no_host", "embd": "embeddings",
    "ncmoe": "n_cpu_moe", "fitt": "fit_target", "fitc": "fit_min_ctx", "backends": "backend",
}  # fmt: skip
_SETTINGS = {
    *_SHORT_NAMES.values(),
    *("n_batch", "n_ubatch", "type_k", "type_v", "main_gpu", "cpu_mask", "cpu_strict", "poll", "is_pp_shared"),
}
_ALL_LAYERS = ("-1", "99", "999", "9999")


def engine_name(commit: object, build_number: object) -> str | None:
    """git abbreviates a commit to any length, and a shallow clone calls every build 1."""
    short = (as_text(commit) or "").replace("unknown", "")[:7]
    parts = [*([f"b{count(build_number)}"] if count(build_number) > 1 else []), *([f"({short})"] if short else [])]
    return " ".join(["llama.cpp", *parts]) if parts else None


def footer_parts(build: str) -> tuple[str, str]:
    """The commit and number in `308f61c31 (9536)`."""
    commit, _, number = build.rstrip(")").partition(" (")
    return commit, number


def settings_in(columns: Mapping[str, object], also: Callable[[str], bool] | None = None) -> dict[str, str]:
    """Spelt alike whichever format and build they come from. `also` judges the columns that are not known."""
    settings = {}
    for column, value in columns.items():
        name = _SHORT_NAMES.get(column, column)
        if (name in _SETTINGS or (also and also(name))) and (text := as_text(value)):
            settings[name] = {"true": "1", "false": "0"}.get(text.lower(), text)
    if settings.get("n_gpu_layers") in _ALL_LAYERS:
        settings["n_gpu_layers"] = "all"
    if "backend" in settings:
        settings["backend"] = settings["backend"].replace(",RPC", "").replace("RPC,", "")
    return settings
