"""Keeps a terminal's answer from scrolling away."""

from collections.abc import Sequence
from datetime import UTC

from spark_updates.report.blocks import Block, Paragraph
from spark_updates.report.formats.text import screen_lines
from spark_updates.report.style import RenderOptions, Style

ROWS, COLUMNS = 32, 80


def on_one_screen(parts: Sequence[list[Block]], expendable: Sequence[list[Block]], about: Sequence[str]) -> list[Block]:
    """The expendable parts go, in their order, until the rest fits above the closing lines."""
    closing = [Paragraph(line, quiet=True) for line in about]
    blocks: list[Block] = []
    for count in range(len(expendable) + 1):
        blocks = [block for part in parts if not any(part is gone for gone in expendable[:count]) for block in part]
        lines = screen_lines([*blocks, *closing], RenderOptions(Style.TEXT, width=COLUMNS), UTC)
        if sum(max(1, -(-len(line) // COLUMNS)) for line in lines) <= ROWS:
            break
    return blocks
