"""How the engine was run: command lines, configs and environment dumps."""

from spark_updates.knowledge.engines import engine_launchers
from spark_updates.readers.format import Format, TextFormat

VLLM_CONFIG_KEYS = (
    "gpu-memory-utilization",
    "max-model-len",
    "max-num-seqs",
    "max-num-batched-tokens",
    "tensor-parallel-size",
    "enable-prefix-caching",
    "kv-cache-dtype",
)
_CONFIG_MARKERS = tuple(f"{spelling}:" for key in VLLM_CONFIG_KEYS for spelling in (key, key.replace("-", "_")))

FORMATS: tuple[Format, ...] = (
    TextFormat("Compose service", "context.compose", ("image:",)),
    TextFormat("server command", "context.command_line", ("docker ", "podman "), more_markers=engine_launchers),
    TextFormat("vLLM config", "context.vllm_config", _CONFIG_MARKERS),
    TextFormat("collect_env", "context.collect_env", ("Nvidia driver version", "Python platform", "vLLM Version")),
)
