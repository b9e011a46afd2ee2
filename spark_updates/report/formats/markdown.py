"""Markdown, for a GitHub issue."""

from spark_updates.report.blocks import Block, Charts, Code, Folded, Item, Items, Paragraph
from spark_updates.report.formats.markup import Markup, inline
from spark_updates.report.formats.plot import plot_caption, plot_lines
from spark_updates.report.masking import masker_for, masking_note, shareable
from spark_updates.report.provenance import what_was_read, whose_history
from spark_updates.report.style import RenderOptions, Style
from spark_updates.report.templates import fill
from spark_updates.report.view import View

_PLOT_WIDTH = 70
_MOST_WARNINGS = 20


def render(view: View, options: RenderOptions) -> str:
    masker = masker_for(view.case) if options.mask_personal else None
    blocks = [*view_blocks(view, Style.MARKDOWN), Paragraph(whose_history(view.case))]
    if sources := what_was_read(view.case):
        blocks.append(Folded("What was read", sources))
    title, blocks = shareable((view.title, blocks), masker)
    filters = {"inline": inline, "blocks": Markup(for_discourse=False).blocks}
    return fill("report.md.j2", filters, title=title, blocks=blocks, masking=masking_note(masker))


def view_blocks(view: View, style: Style) -> list[Block]:
    """With the first chart drawn in characters, and the warnings last."""
    blocks: list[Block] = []
    for block in view.blocks(style):
        if not isinstance(block, Charts):
            blocks.append(block)
        elif block.tracks and len(block.tracks[0].values) > 1:
            lines = plot_lines(block.tracks[0], block.drops, view.case.zone, _PLOT_WIDTH, ascii_only=True)
            blocks.append(Code([*lines, plot_caption(block.tracks[0], block.drops)]))
    if warnings := list(view.warnings):
        more = [f"And {len(warnings) - _MOST_WARNINGS:,} more."] if len(warnings) > _MOST_WARNINGS else []
        blocks += [Paragraph("Warnings:"), Items([Item(text) for text in [*warnings[:_MOST_WARNINGS], *more]])]
    return blocks
