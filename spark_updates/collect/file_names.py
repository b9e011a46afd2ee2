"""What the names of several files say about their runs, when every one of them says it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath

from spark_updates.model.runs import Run
from spark_updates.readers.run_order import Stage, stage_named, with_cure_noted

_MODEL = re.compile(r"(?<![a-z])[a-z]{2,20}[0-9.]{0,5}[-_:](\d{1,4}(?:\.\d)?b)(?![a-z])")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?<![a-z])(?P<month>(?:{'|'.join(_MONTHS)})(?:r?uary|ch|il|e|y|ust|t|tember|ober|ember)?)(?![a-z])"
_DAY = r"(?<!\d)(?P<day>0?[1-9]|[12]\d|3[01])(?:st|nd|rd|th)?(?!\d)"
_MONTH_DAY, _DAY_MONTH = re.compile(rf"{_MONTH}[-_ .]?{_DAY}"), re.compile(rf"{_DAY}[-_ .]?{_MONTH}")
_YEAR = 12 * 31


def told_by_file_names(runs: Sequence[Run]) -> list[Run]:
    return _with_models(_in_stages(_by_day(runs)))


def _by_day(runs: Sequence[Run]) -> Sequence[Run]:
    """`oct28.txt` and `nov5.txt` have no year, and so no date. They still have an order."""
    sources = {run.source for run in runs if run.time is None}
    days = {source: day for source in sources if (day := _day_of_year(PurePath(source).stem.lower()))}
    if len(set(days.values())) < 2 or len(days) < len(sources):
        return runs
    # The longest stretch of the year with no file is taken to lie before the first.
    known = sorted(set(days.values()))
    _, first = max(((day - known[place - 1]) % _YEAR, day) for place, day in enumerate(known))
    return _undated_sorted(runs, {source: (day - first) % _YEAR for source, day in days.items()})


def _day_of_year(name: str) -> int | None:
    found = _MONTH_DAY.search(name) or _DAY_MONTH.search(name)
    return 31 * _MONTHS.index(found["month"][:3]) + int(found["day"]) if found else None


def _undated_sorted(runs: Sequence[Run], places: Mapping[str, int]) -> list[Run]:
    undated = iter(sorted((run for run in runs if run.time is None), key=lambda run: places[run.source]))
    return [run if run.time else next(undated) for run in runs]


def _in_stages(runs: Sequence[Run]) -> Sequence[Run]:
    """`before.txt` and `after.txt`, or the folders `old/` and `new/`."""
    sources = {run.source for run in runs if run.time is None}
    stages = {source: stage for source in sources if (stage := _stage(PurePath(source))) is not None}
    if len(sources) < 2 or len(stages) < len(sources):
        return runs
    cures = {source: PurePath(source).stem for source, stage in stages.items() if stage is Stage.AFTER_A_CURE}
    runs = [with_cure_noted(run, cures[run.source]) if run.source in cures else run for run in runs]
    return _undated_sorted(runs, stages)


def _stage(path: PurePath) -> Stage | None:
    own = stage_named(path.stem)
    return stage_named(path.parent.name) if own is None else own


def _with_models(runs: Sequence[Run]) -> list[Run]:
    """`qwen3-8b.txt` beside `qwen3-32b.txt`. Names are spelled freely, so only different sizes count."""
    sources = {run.source for run in runs if run.model is None}
    found = {source: match for source in sources if (match := _MODEL.search(PurePath(source).name.lower()))}
    models = {match[1]: match[0] for _, match in sorted(found.items())}
    if len(models) < 2 or len(found) < len(sources):
        return list(runs)
    return [run if run.model else replace(run, model=models[found[run.source][1]]) for run in runs]
