"""The user's XDG folders. Nothing is created here."""

from pathlib import Path

import platformdirs

_APPLICATION = "spark-updates"


def config_folder() -> Path:
    return platformdirs.user_config_path(_APPLICATION)


def data_folder() -> Path:
    return platformdirs.user_data_path(_APPLICATION)


def cache_folder() -> Path:
    return platformdirs.user_cache_path(_APPLICATION)
