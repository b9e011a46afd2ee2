"""The jinja2 templates in templates/."""

from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

from spark_updates import __version__
from spark_updates.sources.bundled import bundled


def fill(name: str, filters: Mapping[str, Any], **values: object) -> str:
    environment = Environment(
        loader=FileSystemLoader(bundled("templates")),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(filters)
    return environment.get_template(name).render(version=__version__, **values)
