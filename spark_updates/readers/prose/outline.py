"""Hands headings and lead-ins down to the figures and the tools' results below them."""

import re
from collections import deque
from collections.abc import Hashable, Sequence
from functools import reduce
from itertools import accumulate, chain, groupby

from spark_updates.model.record import Struct, replace
from spark_updates.model.runs import Run
from spark_updates.readers.prose.binding import bind, heading_labels
from spark_updates.readers.prose.labels import Labels
from spark_updates.readers.prose.mentions import Mention
from spark_updates.readers.prose.passage import Passage
from spark_updates.readers.prose.vocabulary import Kind
from spark_updates.readers.run_order import Stage

_DEEPEST = 12
_FAILED = re.compile(r"\d ?: (?:\w{1,9} )?(?:not|fail|crash|error|oom|n/a|\w{2,5}n't)", re.I)  # a row with no figure


class Reading(Struct, eq=False):
    """A figure in the words, or a run that another reader found."""

    line: int
    labels: Labels
    figure: Mention | None = None
    run: Run | None = None
    words: str = ""
    is_listed: bool = True  # else it stands in a sentence
    is_logged: bool = False
    height: int = 1


class _Heading(Struct):
    labels: Labels
    kinds: set[Hashable]
    line: int
    is_marked: bool  # with #
    is_used: bool = False


class _Outline:
    def __init__(self) -> None:
        self._headings: deque[_Heading] = deque(maxlen=_DEEPEST)
        self._lead_in = Labels()  # the sentence just above
        self._has_led_a_list = False

    def lead_with(self, labels: Labels) -> None:
        self._lead_in, self._has_led_a_list = labels, False

    def open(self, passage: Passage, labels: Labels) -> None:
        """A heading closes the last one of its kind that had figures, and all within that."""
        # "The bad commit:" ends what "Before:" began.
        kinds = {"stage" if kind == "hint" else kind for kind in labels.kinds} | ({passage.level} - {0})
        last = self._headings[-1] if self._headings else None
        is_sibling = last and not last.is_used and last.line == passage.line - 1 and last.kinds == kinds
        if last and is_sibling and labels.name and last.labels.name == labels.name:
            return  # one more machine of the same set-up
        if labels.has_side:
            self._lead_in = self._lead_in.without_side()
        used = [heading for heading in self._headings if heading.is_used]
        latest = {kind: place for place, heading in enumerate(used) for kind in heading.kinds & kinds}
        for heading in used[min(latest.values(), default=len(used)) :]:
            self._headings.remove(heading)
        if kinds:
            self._headings.append(_Heading(labels, kinds, passage.line, bool(passage.level)))

    def around(self, own: Labels, *, is_listed: bool) -> Labels:
        """A sentence has left the list above it behind."""
        if self._has_led_a_list and not is_listed:
            self._lead_in = Labels()
        self._has_led_a_list = is_listed
        if self._lead_in.has_side and not own.has_side:
            own = own.over(self._lead_in)
        labels = own.over(replace(self._lead_in.without_side(), hint=self._lead_in.hint))
        for heading in reversed(self._headings):
            if is_listed or heading.is_marked or not heading.is_used:
                is_closed = heading.is_used and self._lead_in.has_side and not heading.is_marked
                labels = labels.over(heading.labels.without_side() if is_closed else heading.labels)
        for heading in self._headings:
            heading.is_used = True
        # "Expected behaviour" heads what the old version really did.
        return replace(labels, hedged=own.hedged) if own.has_side else labels


def take_readings(passages: Sequence[Passage], runs: Sequence[Run], lines: Sequence[str]) -> list[Reading]:
    """In the order of their lines."""
    outline, readings = _Outline(), []
    items: list[Passage | Run] = [*passages, *runs]
    for item in _captions_first(sorted(items, key=lambda item: item.line), lines):
        if isinstance(item, Run):
            readings.append(Reading(item.line, outline.around(Labels(), is_listed=True), run=item))
            continue
        bound = bind(item.text, item.found, is_short=item.is_short)
        titles = [heading_labels(title.text, title.found, is_short=True) for title in item.titles]
        shared = replace(reduce(Labels.over, titles, Labels()), date=item.date, name=_joined(titles))
        if titles and titles[0].name and not any(title.has_side for title in titles):
            # The columns are what is compared, and the rows what it is compared on.
            shared = replace(shared, name=item.titles[0].text, test=_joined(titles[1:]))
        for one in bound:
            labels = outline.around(one.labels.over(shared), is_listed=item.is_short)
            words = item.titles[0].text if item.titles else one.words
            readings.append(
                Reading(
                    item.line,
                    labels,
                    one.figure,
                    words=words,
                    is_listed=item.is_short,
                    is_logged=item.is_logged,
                    height=item.height,
                )
            )
        if not item.is_short:
            outline.lead_with(_lead_in(item, bound[-1].labels if bound else None))
        elif not bound and not _FAILED.search(item.text):
            outline.open(item, replace(heading_labels(item.text, item.found, is_short=True), date=item.date))
    return readings


def _captions_first(items: Sequence[Passage | Run], lines: Sequence[str]) -> list[Passage | Run]:
    """Where paragraph after paragraph gives its figures and only then its version, that version heads it."""
    blanks = list(accumulate(not line.strip() for line in lines[: items[-1].line])) if items else []
    paragraphs = [list(group) for _, group in groupby(items, key=lambda item: blanks[min(item.line, len(blanks)) - 1])]

    def is_measured(item: Passage | Run) -> bool:
        return isinstance(item, Run) or item.has(Kind.FIGURE)

    def is_caption(item: Passage | Run) -> bool:
        return isinstance(item, Passage) and item.is_short and item.has(Kind.VERSION) and not item.text.endswith(":")

    def is_captioned(paragraph: Sequence[Passage | Run]) -> bool:
        first = next((place for place, item in enumerate(paragraph) if is_measured(item)), len(paragraph))
        has_own = any(isinstance(item, Passage) and item.has(Kind.VERSION) for item in paragraph[: first + 1])
        return not has_own and is_caption(paragraph[-1]) and not is_measured(paragraph[-1])

    measured = [paragraph for paragraph in paragraphs if any(map(is_measured, paragraph))]
    if len(measured) > 1 and all(map(is_captioned, measured)):
        for paragraph in measured:
            paragraph.sort(key=lambda item: not is_caption(item) or is_measured(item))
    return list(chain.from_iterable(paragraphs))


def _joined(titles: Sequence[Labels]) -> str | None:
    return ", ".join(title.name for title in titles if title.name) or None


def _lead_in(passage: Passage, last_figure: Labels | None) -> Labels:
    introduces = passage.text.endswith(":")
    if last_figure and not introduces:
        return Labels()
    labels = last_figure or heading_labels(passage.text, passage.found, is_short=False)
    if introduces:
        return replace(labels, setting=None)
    return Labels(
        labels.versions,
        labels.stage,
        Stage.AFTER if passage.has(Kind.CHANGE) else None,
        cures=labels.cures,
        model=labels.model,
    )
