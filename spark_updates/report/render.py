"""One view, in one format."""

from importlib import import_module

from spark_updates.report.style import RenderOptions
from spark_updates.report.view import View


def render(view: View, options: RenderOptions) -> str:
    text: str = import_module(f"spark_updates.report.formats.{options.style}").render(view, options)
    return text
