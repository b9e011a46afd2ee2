"""Finds each source package's log for a change, and makes one changelog of them."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache

from spark_updates.changelog.debs import Deb
from spark_updates.changelog.entries import Span, span_between
from spark_updates.changelog.highlights import find_cves, find_highlights, says_almost_nothing
from spark_updates.changelog.places import Places
from spark_updates.changelog.subjects import Subject, is_wrapper, subjects_of
from spark_updates.collect.case import Case
from spark_updates.model.changelog import Changelog, Entry
from spark_updates.model.component import Category
from spark_updates.model.errors import InputError
from spark_updates.model.machine import Fact
from spark_updates.model.record import Struct, field
from spark_updates.model.timeline import Change
from spark_updates.model.wording import counted, listed

_UNDATED = datetime.min.replace(tzinfo=UTC)


class _Search(Struct):
    subject: Subject
    span: Span | None = None
    problems: list[str] = field(default_factory=list)


def changelog_loader(case: Case, online: bool = False, debs: Sequence[Deb] = ()) -> Callable[[Change], Changelog]:
    """What cannot be found or read becomes a note, never an error."""
    places = Places(case.machine, debs, online)

    @cache
    def load(change: Change) -> Changelog:
        subjects = subjects_of(change, case.evidence.installed, case.rules)
        searches = [_search(subject, places) for subject in subjects]
        entries = _entries(searches)
        architecture = case.evidence.facts.get(Fact.ARCHITECTURE) or next(
            (event.arch for event in change.packages if event.arch not in (None, "all", "i386")), None
        )
        notes = [note for search in searches for note in _notes(search, change, online)]
        if missing := [search.subject.names[0] for search in searches if not search.span and not search.problems]:
            notes.append(_missing_note(missing, change, case.machine is not None, online))
        if not subjects:
            notes.append("No package is known to move to another version, so there are no entries.")
        return Changelog(
            entries=entries,
            cves=find_cves(entries),
            highlights=find_highlights(entries, architecture, kernel=change.category is Category.KERNEL),
            complete=all(_is_complete(search.span) for search in searches),
            notes=tuple(dict.fromkeys(notes)),
        )

    return load


def _search(subject: Subject, places: Places) -> _Search:
    """Stops at the first complete log, and otherwise keeps the best."""
    search = _Search(subject)
    for place in places.of(subject):
        try:
            log = place()
        except InputError as error:
            search.problems.append(f"{error.source}: {error.cause}.")
            continue
        if not log:
            continue
        span = span_between(log, subject.old, subject.new, kernel=subject.kernel)
        if search.span is None or _merit(span) > _merit(search.span):
            search.span = span
        if _is_complete(span):
            break
    return search


def _merit(span: Span) -> tuple[bool, bool, bool, int]:
    return not is_wrapper(span.source_package), span.reaches_new, span.reaches_old, len(span.entries)


def _is_complete(span: Span | None) -> bool:
    return span is not None and all(_merit(span)[:3])


def _entries(searches: Sequence[_Search]) -> tuple[Entry, ...]:
    spans = [search.span for search in searches if search.span]
    entries = tuple(dict.fromkeys(entry for span in spans for entry in span.entries))
    if len({span.source_package for span in spans}) < 2:
        return entries
    return tuple(sorted(entries, key=lambda entry: entry.date or _UNDATED, reverse=True))


def _notes(search: _Search, change: Change, online: bool) -> Iterator[str]:
    span, subject = search.span, search.subject
    if not _is_complete(span):
        yield from search.problems[:2]
    if span is None:
        return
    name, more = span.source_package, "" if online else " Try --online."
    if is_wrapper(name):
        yield f"Only the log of {name} was found, which wraps the real one and says almost nothing.{more}"
    elif span.entries and says_almost_nothing(span.entries) and change.category is not Category.ROUTINE:
        yield f"The changelog of {name} says almost nothing, which is no sign of low risk."
    if not span.reaches_new:
        yield f"The changelog of {name} ends at {span.newest}, before {subject.new}.{more}"
    elif not span.reaches_old:
        yield f"The changelog of {name} is trimmed: it goes back only to {span.oldest}.{more}"
    elif not span.entries:
        yield f"The changelog of {name} has no entry for {subject.new}; it may be a rebuild."
    if span.entries and subject.old is None:
        yield "Where no earlier version is known, only one entry is shown."
    if span.entries and subject.downgrade:
        yield f"{name} was downgraded: these entries are what was taken back."
    if span.malformed:
        yield f"The changelog of {name} has {counted(span.malformed, 'malformed entry', 'malformed entries')}."


def _missing_note(names: Sequence[str], change: Change, has_machine: bool, online: bool) -> str:
    missing = f"The changelog of {listed(names, most=3)} is missing or empty"
    if online:
        return f"{missing}."
    if change.installed_at is None:
        return "Changelogs of packages that are not downloaded yet need --online."
    if has_machine:
        return f"{missing} on disk. Try `spark-updates changelog --online`."
    return "No machine is read, so there are no changelogs. Add --system or --root."
