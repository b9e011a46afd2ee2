"""A Discourse post that fits a new account's limits, and that `readers.forum_post` reads back."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from spark_updates.model.drops import Drop
from spark_updates.model.machine import Fact
from spark_updates.model.packages import PackageEvent
from spark_updates.model.record import Struct, replace
from spark_updates.model.runs import Run, Series
from spark_updates.model.wording import counted
from spark_updates.readers.forum_post import DATA
from spark_updates.readers.forum_post.packages import package_lines
from spark_updates.readers.forum_post.records import Fields, System, record_lines, to_fields
from spark_updates.report.abridge import abridged
from spark_updates.report.blocks import Block, Code, Folded, Paragraph
from spark_updates.report.cleaning import clean
from spark_updates.report.formats import forum_prose
from spark_updates.report.formats.forum_data import Need, Piece, PostData
from spark_updates.report.formats.markdown import plain_blocks
from spark_updates.report.formats.markup import Markup, inline
from spark_updates.report.masking import shareable
from spark_updates.report.provenance import warning_blocks, whose_history
from spark_updates.report.style import RenderOptions, Style
from spark_updates.report.templates import fill
from spark_updates.report.view import View
from spark_updates.series.grouping import group_series

# Discourse allows 32,000. The rest is for the author's own words.
LONGEST_POST = 30_000
_LONGEST_PROSE = 13_000
_LONGEST_TITLE = 250
_FRAME = 1_200  # the template's own words and the title
_LONGEST_RECORD = 5_000
_MARKUP = Markup(for_discourse=True)


def render(view: View, options: RenderOptions) -> str:
    finding, case = view.blocks(Style.FORUM), view.case.around(view.timeline)
    view = replace(view, case=case)
    drop = next(iter(view.drops), None)
    series = group_series(case.evidence.runs)
    data = PostData(view, series, drop)
    facts = dict(case.evidence.facts)
    if not case.parts:  # of several machines, it says whose history this is
        facts.pop(Fact.HOST_NAME, None)
    system = System(facts, tuple(dict.fromkeys(case.evidence.gpus_mentioned)), case.evidence.mentions_narrow_pcie_link)
    records = [None if isinstance(piece.record, PackageEvent) else to_fields(piece.record) for piece in data.pieces]

    sections = [plain_blocks(finding, case.zone), *_sections(view, series, drop)]
    content = (view.title, sections, to_fields(system)[1], records)
    (title, sections, system_fields, records), masking = shareable(content, case, options.mask_personal)
    prose = _prose(sections)
    folds = _Folds(data, system_fields, records).fitted(LONGEST_POST - _FRAME - len(prose))
    return fill(
        "forum.md.j2",
        {"inline": inline},
        title=_title(title),
        date=case.now.astimezone(case.zone).date(),
        zone=clean(str(case.zone)),
        prose=prose,
        folds=folds,
        flags=clean(view.flags)[:200],
        masking=masking,
    )


def _title(title: str) -> str:
    cuts = (title if length >= len(title) else f"{title[:length]}..." for length in range(_LONGEST_TITLE, 0, -10))
    return next(cut for cut in cuts if len(inline(cut)) <= _LONGEST_TITLE)


def _sections(view: View, series: Sequence[Series], drop: Drop | None) -> list[list[Block]]:
    case = view.case
    return [
        forum_prose.system_section(case),
        forum_prose.runs_section(series, drop, case),
        forum_prose.changes_section(view.timeline, view.focus, case),
        forum_prose.errors_section(case),
        [*forum_prose.gaps_section(case), *warning_blocks(view.warnings), Paragraph(whose_history(case))],
    ]


def _prose(sections: Sequence[Sequence[Block]]) -> str:
    for most in (40, 20, 10, 6, 3, 1):
        text = _MARKUP.blocks([block for section in sections for block in abridged(section, most)])
        if len(text) <= _LONGEST_PROSE:
            return text
    return _MARKUP.blocks([*abridged(sections[0][:1], 1), Paragraph("The rest of the finding is too long to post.")])


class _Folds(Struct, frozen=True):
    """The folded lines. `records` are the pieces' own, masked; a package event has none."""

    data: PostData
    system: Fields
    records: Sequence[Any]

    def fitted(self, room: int) -> str:
        kept = self._most_that_fit(room)
        if any(piece.need < Need.ROUTINE for piece in self.data.pieces[kept:]):
            leaner = replace(self, records=list(map(_judged_only, self.data.pieces, self.records)))
            if leaner.records != self.records:
                remark = " Runs keep only the figures that are judged."
                return leaner._text(leaner._most_that_fit(room - 2 * len(remark)), remark)
        return self._text(kept)

    def _most_that_fit(self, room: int) -> int:
        every = len(self.records)
        if len(self._text(every)) <= room:
            return every
        return bisect_left(range(1, every), True, key=lambda kept: len(self._text(kept)) > room)

    def _text(self, kept: int, remark: str = "") -> str:
        chosen = sorted(zip(self.data.pieces[:kept], self.records, strict=False), key=lambda pair: pair[0].place)
        # One record of absurd size must not push out all that follow it.
        chosen = [(piece, record) for piece, record in chosen if len(str(record)) <= _LONGEST_RECORD]
        left_out = (self.data.left_out([piece for piece, _ in chosen]) + remark).strip()
        events = [piece.record for piece, record in chosen if record is None]
        system = self.system if len(str(self.system)) <= _LONGEST_RECORD else {}
        records = [("system", system | {"left_out": left_out or None}), *(record for _, record in chosen if record)]
        blocks: list[Block] = [Paragraph(left_out)] if left_out else []
        if events:
            lines = [DATA, *map(clean, package_lines(events))]
            blocks.append(Folded(counted(len(events), "package line"), [Code(lines)]))
        return _MARKUP.blocks([*blocks, Folded("Data for spark-updates", [Code([DATA, *record_lines(records)])])])


def _judged_only(piece: Piece, record: Any) -> Any:
    if not isinstance(piece.record, Run) or not any(metric.phase for metric in piece.record.metrics):
        return record
    word, found = record
    judged = [index for index, metric in enumerate(piece.record.metrics) if metric.phase]
    lists = {
        name: [found[name][index] for index in judged] for name in ("metrics", "values", "spreads") if name in found
    }
    return [word, found | lists]
