"""Tells from an image or a command which engine is served, and how."""

import re
from collections.abc import Sequence

from spark_updates.model.runs import EngineSetup
from spark_updates.readers.context.flags import flags_from_environment, flags_from_words, is_flag
from spark_updates.readers.context.shell import first_command, split_words
from spark_updates.redact.secrets import remove_secrets

VLLM, SGLANG, LLAMA_CPP, OLLAMA = "vLLM", "SGLang", "llama.cpp", "Ollama"

_LAUNCHERS = {
    ("vllm", "serve"): VLLM,
    ("vllm.entrypoints.openai.api_server",): VLLM,
    ("sglang", "serve"): SGLANG,
    ("sglang.launch_server",): SGLANG,
    ("llama-server",): LLAMA_CPP,
    ("llama-server.exe",): LLAMA_CPP,
}
_IN_IMAGE_NAME = {"vllm": VLLM, "sglang": SGLANG, "ollama": OLLAMA, "llama.cpp": LLAMA_CPP, "llama-cpp": LLAMA_CPP}
# Only the makers' own tags give the engine's version: NVIDIA's 25.11 is a release of the image.
_VERSION_IN_TAG = re.compile(
    r"(?:vllm/vllm-openai|lmsysorg/sglang|ollama/ollama):v?([0-9]+\.[0-9]+\.[\w.]+)|/llama\.cpp:[a-z0-9-]{1,40}-(b[0-9]+)"
)


def setup_from_command(
    source: str, line: int, words: list[str], environment: Sequence[str] = (), image: str | None = None
) -> EngineSetup | None:
    """None unless it starts a server. With an image, `words` may be only its entry point's arguments."""
    engine, arguments = _launched(_without_shell(words)) or (None, first_command(words))
    if engine is None and image and _suits_entry_point(arguments):
        engine = next((name for word, name in _IN_IMAGE_NAME.items() if word in image.rpartition("/")[2].lower()), None)
        arguments = arguments[1:] if arguments[:1] == ["serve"] else arguments
    if engine is None or "--help" in arguments or "--version" in arguments:
        return None
    flags = flags_from_words(arguments)
    model = flags.pop("model", None)
    tag = _VERSION_IN_TAG.search(image or "")
    return EngineSetup(
        source,
        line,
        engine,
        version=tag and (tag[1] or tag[2]),
        image=image and remove_secrets(image),
        model=None if model is None or model.startswith(("$", "<", "{")) else model,
        flags=flags | flags_from_environment(environment),
        in_container=True if image else None,
    )


def _without_shell(words: list[str]) -> list[str]:
    """Opens the script in `bash -c "..."`."""
    for index, word in enumerate(words[:-1]):
        if word in ("-c", "-lc", "-ec") and " " in words[index + 1]:
            return split_words(words[index + 1].replace("\\ ", " "), {})
    return words


def _launched(words: list[str]) -> tuple[str, list[str]] | None:
    for index, word in enumerate(words):
        for size in (1, 2):
            if engine := _LAUNCHERS.get((word.rpartition("/")[2], *words[index + 1 : index + size])):
                return engine, first_command(words[index + size :])
    return None


def _suits_entry_point(arguments: list[str]) -> bool:
    """False for another program in the engine's image, such as its benchmark client."""
    if not arguments or arguments[0] == "serve" or is_flag(arguments[0]):
        return True
    first = arguments[0]
    return "/" in first and "/bin/" not in first and "bench" not in first and not first.endswith((".sh", ".py"))
