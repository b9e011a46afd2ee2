"""Applies a Masker to a whole page, with what the case knows of names and versions."""

import getpass
import re
import socket
from contextlib import suppress
from functools import cache

import polars as pl

from spark_updates.collect.case import Case
from spark_updates.model.machine import Fact
from spark_updates.model.wording import listed
from spark_updates.redact.personal import Masker
from spark_updates.report.cleaning import Tree, clean, map_strings

_HOST_COLUMNS = ("host", "hostname")


def masker_for(case: Case) -> Masker:
    evidence = case.evidence
    users = [run.requested_by.partition(" ")[0] for run in evidence.apt_runs if run.requested_by]
    hosts = [name for name in (evidence.facts.get(Fact.HOST_NAME), socket.gethostname()) if name]
    hosts += dict.fromkeys(name for run in evidence.runs for key, name in run.workload.items() if key in _HOST_COLUMNS)
    with suppress(KeyError, OSError):  # a container may run under a number with no name
        users.append(getpass.getuser())
    software = cache(lambda: _software_words(case))
    return Masker(dict.fromkeys(users), hosts, lambda word: word in software())


def shareable(tree: Tree, masker: Masker | None) -> Tree:
    """Cleaned, then masked in one pass, so that a name given away late is masked from the start."""
    cleaned: dict[str, str] = {}
    map_strings(tree, lambda text: cleaned.setdefault(text, ""))
    lines = [clean(text) for text in cleaned]
    if masker and lines:
        lines = masker.mask("\n".join(lines)).split("\n")
    return map_strings(tree, dict(zip(cleaned, lines, strict=True)).__getitem__)


def masking_note(masker: Masker | None) -> str:
    if masker is None:
        return "Secrets are removed, but user names, host names and addresses are not masked."
    if not masker.masked:
        return "No user names, host names, addresses or serial numbers were found to mask."
    return f"Masked: {listed(masker.masked)}. `--no-redact` keeps them."


def _software_words(case: Case) -> set[str]:
    """The package names, and the parts of versions, that could be taken for a name or an address."""
    evidence = case.evidence
    columns = (log[name].cast(pl.String) for log in evidence.dpkg_logs for name in ("package", "old", "new"))
    texts = [
        *(text for column in columns for text in column.drop_nulls().unique()),
        *(items for run in evidence.apt_runs for _, items in run.lists),
        *(f"{package.name} {package.version}" for package in evidence.installed.values()),
        *(f"{e.name} {e.old_version} {e.new_version}" for plan in evidence.plans for e in plan.events),
        *(f"{update.old_version} {update.new_version}" for update in evidence.firmware),
    ]
    return set(re.findall(r"(?<![\w.+-])(?:[a-z][\w.+-]*|\d+(?:\.\d+){3})", " ".join(texts)))
