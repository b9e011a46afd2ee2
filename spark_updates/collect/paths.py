"""Evidence from the files, folders and stdin that the user named."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from spark_updates.collect.file_names import told_by_file_names
from spark_updates.model.errors import EmptyError, InputError, NotEvidenceError
from spark_updates.model.evidence import Evidence
from spark_updates.model.wording import counted, listed
from spark_updates.readers.format import ReadOptions
from spark_updates.readers.registry import WHAT_IS_READ, read_source
from spark_updates.sources.folders import list_folder
from spark_updates.sources.source import Source

Progress = Callable[[str], None]


def read_paths(paths: Sequence[str], options: ReadOptions, progress: Progress) -> Evidence:
    return joined(read_files(paths, options, progress))


def joined(pieces: Iterable[Evidence]) -> Evidence:
    evidence = Evidence()
    for piece in pieces:
        evidence.absorb(piece)
    evidence.runs = told_by_file_names(evidence.runs)
    return evidence


def read_files(paths: Sequence[str], options: ReadOptions, progress: Progress) -> list[Evidence]:
    """One piece for each file, which its `read` names: they may come from several machines."""
    pieces: list[Evidence] = []
    empty_logs: list[InputError] = []
    for path in dict.fromkeys(paths):
        progress(f"Reading {path}")
        try:
            pieces += _read_path(path, options, progress)
        except EmptyError as error:
            # logrotate leaves empty logs, and a shell pattern names them with the rest.
            if ".log" not in Path(path).name:
                raise
            empty_logs.append(error)
    if empty_logs and len(paths) == len(empty_logs):
        raise empty_logs[0]
    if not any(piece.has_package_history for piece in pieces):
        pieces.append(Evidence(warnings=[f"{error.source}: {error.cause}." for error in empty_logs]))
    return pieces


def _read_path(path: str, options: ReadOptions, progress: Progress) -> list[Evidence]:
    try:
        is_folder = path != "-" and Path(path).is_dir()
    except OSError:  # opening it gives the reason
        is_folder = False
    if is_folder:
        return _read_folder(Path(path), options, progress)
    source = Source.from_stdin() if path == "-" else Source.from_path(Path(path))
    evidence = read_source(source, options)
    if not evidence.has_records and not evidence.warnings:
        evidence.warnings.append(f"{source.name}: no log lines or measurements recognised. {WHAT_IS_READ}")
    return [evidence]


def _read_folder(folder: Path, options: ReadOptions, progress: Progress) -> list[Evidence]:
    listing = list_folder(folder)
    pieces = [Evidence(warnings=[str(problem) for problem in listing.problems])]
    skipped: list[str] = []
    for path in listing.files:
        progress(f"Reading {path}")
        try:
            found = read_source(Source.from_path(path), options)
        except NotEvidenceError:
            found = Evidence()
        except InputError as error:
            found = Evidence(warnings=[str(error)])
        if found.has_records or found.warnings:
            pieces.append(found)
        else:
            skipped.append(path.name)
    if not any(piece.has_records for piece in pieces):
        warnings = [warning for piece in pieces for warning in piece.warnings]
        cause = f"nothing recognised in {counted(len(listing.files), 'file')}"
        raise InputError(str(folder), cause, " ".join(warnings[:3]) or WHAT_IS_READ)
    evidence = Evidence()
    if skipped:
        evidence.warnings.append(
            f"{folder}: skipped {counted(len(skipped), 'file')} with no evidence ({listed(skipped, most=3)})."
        )
    if listing.hidden:
        evidence.warnings.append(f"{folder}: skipped {counted(listing.hidden, 'hidden entry', 'hidden entries')}.")
    return [*pieces, evidence]
