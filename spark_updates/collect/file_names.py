"""What the names of several files say about their runs, when every one of them says it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from spark_updates.model.runs import Run
from spark_updates.readers.run_order import Stage, stage_named

_MODEL = re.compile(r"(?<![a-z])[a-z]{2,20}[0-9.]{0,5}[-_:](\d{1,4}(?:\.\d)?b)(?![a-z])")


def told_by_file_names(runs: Sequence[Run]) -> list[Run]:
    return _with_models(_in_stages(runs))


def _in_stages(runs: Sequence[Run]) -> Sequence[Run]:
    """`before.txt` and `after.txt`, or the folders `old/` and `new/`."""
    sources = {run.source for run in runs if run.time is None}
    stages = {source: stage for source in sources if (stage := _stage(PurePath(source))) is not None}
    if len(sources) < 2 or len(stages) < len(sources):
        return runs
    undated = iter(sorted((run for run in runs if run.time is None), key=lambda run: stages[run.source]))
    return [run if run.time else next(undated) for run in runs]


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
