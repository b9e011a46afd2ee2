"""Results with no log and no host column that may still be of several machines."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from spark_updates.collect.host_names import host_of, mentions
from spark_updates.collect.owner import path_of
from spark_updates.collect.same_log import ran_side_by_side
from spark_updates.model.evidence import Evidence

_LIKE_A_HOST = re.compile(
    r"(?<![a-z0-9])(?:spark|dgx|gx10|gb10|node|host|box|machine|worker)(?:-[0-9a-f]{4}|[-_]?\d{1,3}|[-_][a-z])(?![a-z0-9])"
)
_MOST_PLACES = 32


def name_parallel_runs(pieces: Sequence[Evidence], known: Collection[str]) -> None:
    """Where the same thing was measured on the same days, gives the runs the machines that their paths name."""
    places = _by_place([piece for piece in pieces if piece.read and piece.runs and not any(map(host_of, piece.runs))])
    runs = {place: [run for piece in held for run in piece.runs] for place, held in places.items()}
    names = {place: _host_in(place.name, known) for place in places}
    pairs = combinations([place for place in runs if len(runs[place]) > 1][:_MOST_PLACES], 2)
    if not any(names[one] != names[other] and ran_side_by_side(runs[one], runs[other]) for one, other in pairs):
        return
    for place, held in places.items():
        for piece in held:
            piece.runs = [replace(run, machine=names[place] or place.stem) for run in piece.runs]


def _by_place(pieces: Sequence[Evidence]) -> dict[Path, list[Evidence]]:
    """By the file or folder at which their paths part."""
    paths = list(map(path_of, pieces))
    depth = len(Path(os.path.commonpath(paths)).parts) + 1 if paths else 0
    places = defaultdict(list)
    for path, piece in zip(paths, pieces, strict=True):
        places[Path(*path.parts[:depth])].append(piece)
    return places


def _host_in(name: str, known: Collection[str]) -> str | None:
    if found := _LIKE_A_HOST.search(name.lower()):
        return found[0]
    return next((key for key in sorted(known, key=len, reverse=True) if mentions(name, key)), None)
