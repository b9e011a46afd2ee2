"""Reads the words of a text, once every other reader has taken its blocks."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from spark_updates.knowledge.gpus import gpus_named_in, load_gpus
from spark_updates.model.evidence import Complaint, Evidence, Unread
from spark_updates.model.experiment import CURES
from spark_updates.model.runs import PROSE, Run
from spark_updates.model.timeline import Activation, Change
from spark_updates.readers.document import Document, sieve
from spark_updates.readers.format import ReadOptions
from spark_updates.readers.prose.gpu_state import told_readings
from spark_updates.readers.prose.layout import read_passages
from spark_updates.readers.prose.measurements import Measurements
from spark_updates.readers.prose.outcomes import told_experiments
from spark_updates.readers.prose.outline import Reading, take_readings
from spark_updates.readers.prose.passage import MOST_CHARACTERS, Passage
from spark_updates.readers.prose.records import with_own_labels, with_setups
from spark_updates.readers.prose.story import Story, read_story, share_lost
from spark_updates.readers.prose.units import SPEED, UNIT
from spark_updates.readers.prose.vocabulary import PATTERNS, Kind
from spark_updates.readers.run_context import date_runs, time_given_for

# More than anyone labels by hand.
_MOST_RESULTS = 500
_LONGEST_QUOTE = 200
_LONGEST_AMONG_MANY = 10_000
_WRITTEN = rf"[0-9][k+*_` ]{{0,4}}(?:{SPEED})(?:[^a-z]|$)|(?:^|[^a-z])(?:{SPEED})[)*]{{0,3}} ?[:=][ *]{{0,40}}[0-9]"
_TROUBLE = "|".join(PATTERNS[kind] for kind in (Kind.SLOWER, Kind.BAD, Kind.BACK))
_MAY_BE_A_REPORT = re.compile(
    rf"\d ?(?:{UNIT}|mhz|%|x)\b|\b(?:{SPEED}|{_TROUBLE})\b|halve|time|latency|elapsed|throughput|bandwidth|thermal"
    r"|reboot|restart|plug|cycl"
)
_CHANGELOG = re.compile(r"\S{1,80} \(\S{1,80}\) [^\n;]{1,80}; urgency=")  # others' slowdowns, long mended
_ABOUT_THE_LINK = re.compile(r"pci-?e|pci express|lnksta|lspci")
_NARROW = re.compile(r"\b(?:gen ?1|x1|2[.,]5 ?gt/s)\b")


def add_words(evidence: Evidence, document: Document, options: ReadOptions) -> bool:
    """Adds to what the other readers found in the document. True if the words gave any record."""
    if document.is_spent and (len(evidence.runs) < 2 or evidence.runs[0].time):
        return False
    results = evidence.runs if len(evidence.runs) <= _MOST_RESULTS else []
    headed = {run.line for run in results if not run.time}
    if options.among_many:
        # In a large folder, words count only for the speeds of a short file that no other reader knows.
        speeds = list(_unread(document, (), set()))
        if evidence.has_records or not speeds or len(document.text) > _LONGEST_AMONG_MANY:
            evidence.unread += speeds
            evidence.gpus_mentioned += _about_the_machine(document).gpus_mentioned if evidence.has_records else []
            return False
    is_report = (
        len(evidence.runs) > 1
        or evidence.gpu_faults
        or _MAY_BE_A_REPORT.search(document.text[:MOST_CHARACTERS].lower())
    )
    if not (is_report or evidence.runs):
        evidence.absorb(_about_the_machine(document))
        evidence.unread += _unread(document, (), set())
        return False
    passages = read_passages(document, options, headed) if is_report and not _CHANGELOG.match(document.text) else []
    story = read_story(passages)
    readings = take_readings(passages, results, document.lines)
    with_own_labels(readings, passages)
    with_setups(readings, evidence.setups)
    order = {run: place for place, run in enumerate(results)}
    readings.sort(key=lambda reading: order[reading.run] if reading.run else len(order))
    measured = Measurements(readings, story, document.name, options)
    evidence.runs = evidence.runs[len(results) :] + _dated(measured, document, options, evidence.warnings)

    words = _about_the_machine(document)
    words.unread = list(_unread(document, readings, measured.used))
    words.gpu_readings = [] if evidence.gpu_readings else list(told_readings(passages, document))
    # A cure that has a speed of its own is told by its run.
    if story.own_fault or not any(deed.act in CURES for run in measured.runs for deed in run.deeds):
        words.experiments = list(told_experiments(passages, story))
    if (story.complaint or evidence.gpu_faults) and not (measured.has_sides or story.own_fault):
        is_all_there_is = not (measured.is_compared or evidence.has_package_history or evidence.changes)
        words.changes = [item for item in _changes(story) if is_all_there_is or (item.old_version and item.new_version)]
        if words.changes and story.complaint and not measured.is_compared:
            words.complaints = [_complaint(story.complaint, document.name)]
    if options.among_many:
        words.experiments, words.changes, words.complaints = [], [], []
    evidence.absorb(words)
    return words.has_records or any(reading.figure for reading in measured.used)


def _dated(measured: Measurements, document: Document, options: ReadOptions, warnings: list[str]) -> list[Run]:
    """A file's date is that of one sitting, not of a before and an after."""
    tasks = Counter(run.task for run in measured.runs)
    alone = [run for run in measured.runs if run.format == PROSE and run.time is None and tasks[run.task] == 1]
    stamped = dict(zip(alone, date_runs(alone, document.source, None, options, warnings), strict=True)) if alone else {}
    runs = [stamped.get(run, run) for run in measured.runs]
    if any(run.time is None for run in runs) and (options.at.get("") or time_given_for(document.source, options)):
        warnings.append(f"{document.name}: --at is not used for speeds that it compares. Use --good and --bad.")
    return runs


def _about_the_machine(document: Document) -> Evidence:
    numbered = enumerate(document.text[:MOST_CHARACTERS].lower().split("\n"), 1)
    lines = [line for number, line in numbered if number not in document.claimed]
    return Evidence(
        gpus_mentioned=gpus_named_in("\n".join(lines), load_gpus()),
        mentions_narrow_pcie_link=any(map(_NARROW.search, filter(_ABOUT_THE_LINK.search, lines))),
    )


def _unread(document: Document, readings: Sequence[Reading], used: set[Reading]) -> Iterator[Unread]:
    """Found without the sentences' help, so that a line too long or too odd for them is listed too."""
    figures = [item for item in readings if item.figure and item.figure.unit and item.figure.unit.is_speed]
    missed = {item.line for item in figures if item not in used}
    seen = {item.line + more for item in readings if item.figure for more in range(item.height)}
    numbers = missed | {index + 1 for index in sieve(document.unclaimed_lines(), _WRITTEN, any_case=True)} - seen
    for number in sorted(numbers):
        yield Unread(document.name, number, document.lines[number - 1].strip()[:_LONGEST_QUOTE])


def _changes(story: Story) -> Iterator[Change]:
    for thing, move in story.moves.items():
        if thing.category:
            said = (
                f"{move.old} -> {move.new}"
                if move.old and move.new
                else f"{move.new} installed"
                if move.new
                else "upgrade"
            )
            reason = "Only your word shows it."
            yield Change(
                thing.category, thing.name, said, reason, move.old, move.new, (), activation=Activation.AT_ONCE
            )


def _complaint(passage: Passage, source: str) -> Complaint:
    return Complaint(source, passage.line, passage.text[:_LONGEST_QUOTE], share_lost(passage))
