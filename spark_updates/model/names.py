"""What Debian allows in a name or version. Anything else, from a paste, never reaches a path or a command."""

import re

# apt reads a final hyphen as "remove this", and Debian allows none in a version.
_NAME = re.compile(r"[a-z0-9][a-z0-9+.-]{0,200}[a-z0-9+]")
_VERSION = re.compile(r"[0-9][A-Za-z0-9.+~:-]{0,200}(?<!-)")


def is_package_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def is_version(text: str) -> bool:
    return _VERSION.fullmatch(text) is not None
