"""Gives a source's runs what their own blocks lack."""

from spark_updates.model.evidence import Evidence
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions
from spark_updates.sources.source import Source


def complete_runs(evidence: Evidence, source: Source, document: Document | None, options: ReadOptions) -> None:
    evidence.runs.sort(key=lambda run: run.line)
