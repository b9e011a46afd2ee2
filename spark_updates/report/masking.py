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


def masker_for(case: Case) -> Masker:
    evidence = case.evidence
    users = [run.requested_by.partition(" ")[0] for run in evidence.apt_runs if run.requested_by]
    hosts = [name for name in (evidence.facts.get(Fact.HOST_NAME), socket.gethostname()) if name]
    with suppress(KeyError, OSError):  # a container may run under a number with no name
        users.append(getpass.getuser())
    return Masker(dict.fromkeys(users), hosts, cache(lambda word: _is_software(word, case)))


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


def _is_software(word: str, case: Case) -> bool:
    evidence = case.evidence
    pattern = rf"(?:^|[\s:(]){re.escape(word)}(?:$|[\s:,)+~-])" if word[0].isdigit() else rf"(?:^|\s){word}(?:$|:)"
    if not re.fullmatch(r"[a-z0-9.-]+", word):
        return False
    in_log = pl.any_horizontal(pl.col("package", "old", "new").cast(pl.String).str.contains(pattern)).any()
    known = [
        *(items for run in evidence.apt_runs for _, items in run.lists),
        *(f"{package.name}: {package.version}" for package in evidence.installed.values()),
        *(f"{e.name}: {e.old_version} {e.new_version}" for plan in evidence.plans for e in plan.events),
        *(f"{update.old_version} {update.new_version}" for update in evidence.firmware),
        *{version for run in evidence.runs for version in run.software.values()},
    ]
    return any(log.select(in_log).item() for log in evidence.dpkg_logs) or bool(re.search(pattern, " ".join(known)))
