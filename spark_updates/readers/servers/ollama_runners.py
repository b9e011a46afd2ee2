"""Which of several loaded models served a request. Its lines name none, but each runner numbers its own tasks.

A runner starts at 0, and spends about one number on each token that it generates.
"""

from collections.abc import Iterator, Mapping

import polars as pl

from spark_updates.model.record import Struct

_SLACK = 50  # numbers spent on a prompt's batches and on health checks


class _Runner(Struct):
    line: int
    last_task: int = -1
    next_task: float = 0


def runners_of(rows: pl.DataFrame, models: Mapping[int, str | None]) -> Iterator[int | None]:
    """For each row, the line at which its model was loaded, or None if that cannot be told.

    `models` has each load by its line, with None for a start of Ollama itself.
    """
    runners: dict[str | None, _Runner] = {}
    busy: dict[int | None, _Runner | None] = {}
    newest, loaded = _Runner(0), 1
    for line, count, event, task, tokens in rows.select("line", "loaded", "event", "task", "tokens").iter_rows():
        if line in models:
            newest = runners[models[line]] = _Runner(line)
            if models[line] is None:
                runners, busy, loaded = {}, {}, 1
        loaded = int(count or loaded)
        if loaded > len(runners) > 0:  # one was loaded before the log begins
            runners.setdefault(None, _Runner(0, last_task=0))
        if event == "launch" and task is not None:
            busy[task] = _next_in_line(list(runners.values()), task) if loaded > 1 and runners else newest
        runner = busy.get(task, newest if loaded < 2 else None) if event else newest
        if runner and task is not None and event in ("launch", "reply"):
            runner.last_task = max(runner.last_task, task)
            runner.next_task = max(runner.next_task, task + (tokens or 0))
        yield runner.line if runner else None


def _next_in_line(runners: list[_Runner], task: int) -> _Runner | None:
    possible = sorted((one for one in runners if one.last_task < task), key=lambda one: abs(task - one.next_task))
    gaps = [abs(task - one.next_task) for one in possible]
    return possible[0] if len(gaps) == 1 or (gaps and gaps[1] > 2 * gaps[0] + _SLACK) else None
