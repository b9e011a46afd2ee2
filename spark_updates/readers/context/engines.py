"""Tells from an image or a command which engine is served, and how."""

import re
from collections.abc import Sequence

from spark_updates.knowledge.engines import load_engines
from spark_updates.model.runs import EngineSetup
from spark_updates.readers.context.flags import flags_from_environment, flags_from_words, is_flag
from spark_updates.readers.context.shell import first_command, split_words
from spark_updates.redact.secrets import remove_secrets

_VERSION_TAG = re.compile(r":v?([0-9]+\.[0-9]+\.[\w.]+)|:(?:[a-z0-9-]{1,40}-)?(b[0-9]+)")


def setup_from_command(
    source: str, line: int, words: list[str], environment: Sequence[str] = (), image: str | None = None
) -> EngineSetup | None:
    """None unless it starts a server. With an image, `words` may be only its entry point's arguments."""
    engine, arguments = _launched(_without_shell(words)) or (None, first_command(words))
    if engine is None and image and _suits_entry_point(arguments):
        engine = engine_in(image)
        arguments = arguments[1:] if arguments[:1] == ["serve"] else arguments
    if engine is None or "--help" in arguments or "--version" in arguments:
        return None
    flags = flags_from_words(arguments)
    model = flags.pop("model", None)
    return EngineSetup(
        source,
        line,
        engine,
        version=version_in(image) if image else None,
        image=image and remove_secrets(image),
        model=None if model is None or model.startswith(("$", "<", "{")) else model,
        flags=flags | flags_from_environment(environment),
        in_container=True if image else None,
    )


def engine_in(image: str) -> str | None:
    name = image.rpartition("/")[2].lower()
    return next(
        (engine.name for engine in load_engines() if any(word.lower() in name for word in engine.image_words)), None
    )


def version_in(image: str) -> str | None:
    """Only the makers' own tags give the engine's version: NVIDIA's 25.11 is a release of the image."""
    for name in (name for engine in load_engines() for name in engine.versioned_images):
        if tag := _VERSION_TAG.match(image.rpartition(name)[2] if name in image else ""):
            return tag[1] or tag[2]
    return None


def _without_shell(words: list[str]) -> list[str]:
    """Opens the script in `bash -c "..."`."""
    for index, word in enumerate(words[:-1]):
        if word in ("-c", "-lc", "-ec") and " " in words[index + 1]:
            return split_words(words[index + 1].replace("\\ ", " "), {})
    return words


def _launched(words: list[str]) -> tuple[str, list[str]] | None:
    launchers = {tuple(text.split()): engine.name for engine in reversed(load_engines()) for text in engine.launchers}
    for index, word in enumerate(words):
        for size in (1, 2):
            if engine := launchers.get((word.rpartition("/")[2], *words[index + 1 : index + size])):
                return engine, first_command(words[index + size :])
    return None


def _suits_entry_point(arguments: list[str]) -> bool:
    """False for another program in the engine's image, such as its benchmark client."""
    if not arguments or arguments[0] == "serve" or is_flag(arguments[0]):
        return True
    first = arguments[0]
    return "/" in first and "/bin/" not in first and "bench" not in first and not first.endswith((".sh", ".py"))
