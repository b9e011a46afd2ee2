"""One self-contained page. The templates escape every string."""

import base64
import hashlib
import re

from markupsafe import Markup, escape

from spark_updates.model.timeline import Timeline
from spark_updates.report.abridge import abridged
from spark_updates.report.blocks import Block, Charts, Heading, Headline
from spark_updates.report.formats.chart import Frame, figure_of
from spark_updates.report.formats.entries import entries_of
from spark_updates.report.masking import shareable
from spark_updates.report.provenance import warning_blocks, what_was_read, whose_history
from spark_updates.report.style import RenderOptions, Style
from spark_updates.report.system import system_rows
from spark_updates.report.templates import fill
from spark_updates.report.view import View
from spark_updates.sources.bundled import bundled

LARGEST_PAGE = 1_900_000  # bytes
# At full size. Each is cut by the same factor until the page fits.
_MOST_PLOTS, _MOST_ENTRIES, _MOST_PACKAGES, _LONGEST_LIST = 24, 4000, 9000, 600
_MOST_RUNS = 130_000  # these give way last


def render(view: View, options: RenderOptions) -> str:
    blocks = [*view.blocks(Style.HTML), *warning_blocks(view.warnings)]
    for share in (1, 0.7, 0.4, 0.1, 0.02, 0.005):
        page = _page(view, blocks, options, share)
        if len(page.encode()) <= LARGEST_PAGE:
            break
    return page


def _page(view: View, blocks: list[Block], options: RenderOptions, share: float) -> str:
    case, timeline, focus = view.case, view.timeline, view.focus
    preface, headline, body = _opening(blocks, view.title)
    timelines: dict[str | None, Timeline] = {None: timeline}
    if len(case.machines) > 1:
        timelines = {
            one.name: one.timeline for one in sorted(case.machines, key=lambda one: one.timeline is not timeline)
        }
    most_plots, most_runs = max(2, int(share * _MOST_PLOTS)), int(share**0.2 * _MOST_RUNS)
    frame = Frame(timelines, view.standing, focus, case.zone, most_plots, most_runs)
    content = {
        "title": view.title,
        "zone": str(case.zone),
        "headline": headline,
        "preface": preface,
        "blocks": body,
        "figures": [figure_of(block, frame) for block in blocks if isinstance(block, Charts)],
        "entries": entries_of(timeline, focus, case.zone, int(share * _MOST_ENTRIES), int(share * _MOST_PACKAGES)),
        "system": [row for row in system_rows(case.around(timeline)).items() if row[1]],
        "history": whose_history(case),
        "sources": what_was_read(case),
    }
    content, masking = shareable(content, case, options.mask_personal)
    script = (bundled("templates") / "report.js").read_text("utf-8")
    return fill(
        "report.html",
        {"prose": _prose, "kind": lambda block: type(block).__name__, "sentences": _first_sentence_and_rest},
        **content,
        abridged=lambda part: abridged(part, int(share * _LONGEST_LIST)),
        date=case.now.astimezone(case.zone).date(),
        masking=masking,
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _opening(blocks: list[Block], title: str) -> tuple[str, Headline, list[Block]]:
    """The page opens with the answer, so a heading above that goes below it."""
    match blocks:
        case [Heading(preface), Headline() as headline, *body]:
            return preface, headline, body
        case [Headline() as headline, *body]:
            return "", headline, body
    return "", Headline(title), blocks


def _prose(text: str) -> Markup:
    parts = re.split(r"`([^`]+)`", text)
    return Markup("").join(
        Markup("<code>{}</code>").format(part) if index % 2 else escape(part.replace(" -> ", " → "))
        for index, part in enumerate(parts)
    )


def _first_sentence_and_rest(text: str) -> tuple[str, str]:
    first, stop, rest = text.partition(". ")
    return first + stop.strip(), rest
