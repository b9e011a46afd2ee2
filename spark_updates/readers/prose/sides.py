"""Finds what a report compares: which readings are of the same work, on which side each is, and in what order."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from statistics import median

from spark_updates.model.experiment import Act
from spark_updates.model.record import Struct, replace
from spark_updates.readers.prose import things
from spark_updates.readers.prose.outline import Reading
from spark_updates.readers.prose.story import Story
from spark_updates.readers.prose.things import Thing
from spark_updates.readers.run_order import Stage

_CLEARLY = 1.05  # times as fast


class Comparison(Struct, frozen=True):
    """Readings of one workload, oldest side first."""

    readings: Sequence[Reading]
    moved: Sequence[Thing]  # what tells the sides apart, if versions do
    workload: dict[str, str]  # what tells it from the other comparisons of the same work


def compare(readings: Sequence[Reading], story: Story) -> list[Comparison]:
    """Nothing if they have no two sides. A reading that is on no side is left out."""
    _settle_stages(readings, story)
    _fill_versions(readings, story)
    moved = varying(readings)
    sided = [reading for reading in readings if _side(reading, moved) is not None]
    if len({_side(reading, moved) for reading in sided}) < 2:
        return []
    crossed = _crossed(sided, moved)
    moved = [thing for thing in moved if thing not in crossed]
    has_names = _names_recur(sided, moved)
    parts: dict[tuple[tuple[str, str], ...], list[Reading]] = defaultdict(list)
    for reading in sided:
        workload = {thing.name: version for thing in crossed if (version := reading.labels.versions.get(thing))}
        if has_names and (name := name_of(reading)):
            workload["test"] = name
        parts[tuple(workload.items())].append(reading)
    return [Comparison(_in_order(part, moved, story), moved, dict(workload)) for workload, part in parts.items()]


def varying(readings: Iterable[Reading]) -> list[Thing]:
    seen: dict[Thing, set[str]] = defaultdict(set)
    for reading in readings:
        for thing, version in reading.labels.versions.items():
            seen[thing].add(version)
    return [thing for thing, versions in seen.items() if len(versions) > 1]


def name_of(reading: Reading) -> str | None:
    return reading.labels.name or reading.labels.setting


def speed_of(reading: Reading) -> float:
    if reading.figure and reading.figure.unit:
        return reading.figure.unit.speed(median(reading.figure.values))
    metric = next((metric for metric in reading.run.metrics if metric.phase), None) if reading.run else None
    return 1.0 if metric is None or metric.value <= 0 else metric.value if metric.higher_is_better else 1 / metric.value


def _side(reading: Reading, moved: Sequence[Thing]) -> Hashable:
    labels = reading.labels
    versions = tuple(labels.versions.get(thing) for thing in moved)
    if any(versions):
        return versions, labels.stage is Stage.AFTER_A_CURE
    return labels.stage


def _settle_stages(readings: Sequence[Reading], story: Story) -> None:
    """From a version that the story places, from hints, and last from being the other one."""
    for reading in readings:
        labels = reading.labels
        placed = (
            Stage.BEFORE if version == move.old else Stage.AFTER
            for thing, version in labels.versions.items()
            if (move := story.moves.get(thing)) and version in (move.old, move.new)
        )
        if labels.stage is None:
            reading.labels = replace(labels, stage=next(placed, None))
    if varying(readings):
        return
    open_ = [item for item in readings if item.labels.stage is None and not (item.labels.setting and item.figure)]
    if all(reading.labels.stage is None for reading in readings):
        hints = {reading.labels.hint for reading in open_} - {None}
        if len(hints) == 2 or (hints and story.moves):
            for reading in open_:
                reading.labels = replace(reading.labels, stage=reading.labels.hint)
        elif story.moves and story.complaint and len(open_) == 2 and not any(map(name_of, open_)):
            slower = min(open_, key=speed_of)
            slower.labels = replace(slower.labels, stage=Stage.AFTER)
    _take_the_other_side([item for item in open_ if item.labels.stage is None], readings, story)


def _take_the_other_side(open_: Sequence[Reading], readings: Sequence[Reading], story: Story) -> None:
    """It is only a guess, so it is made only where it fits a slowdown, or a cure that is told of."""
    stages = {reading.labels.stage for reading in readings} - {None}
    if len(stages) != 1:
        return
    (known,) = stages
    level = median(speed_of(reading) for reading in readings if reading.labels.stage is known)
    other = Stage.BEFORE if known is Stage.AFTER else Stage.AFTER
    for reading in open_:
        gain = speed_of(reading) / level
        is_cured = other is Stage.BEFORE and story.reset and not story.moves and 1 / gain > _CLEARLY
        if is_cured or (gain if other is Stage.BEFORE else 1 / gain) > _CLEARLY:
            reading.labels = replace(reading.labels, stage=other)
        elif reading.run:
            reading.labels = replace(reading.labels, stage=known)


def _fill_versions(readings: Sequence[Reading], story: Story) -> None:
    """Before and after stand for the two versions of what moved. Versions beside the figures say more than that."""
    moved = varying(readings)
    for thing, move in story.moves.items():
        if moved and thing not in moved:
            continue
        for reading in readings:
            labels = reading.labels
            if labels.stage is None or (thing in moved and thing in labels.versions):
                continue
            is_undone = any(d.act is Act.ROLLBACK and d.category in (None, thing.category) for d in labels.cures)
            version = move.old if labels.stage is Stage.BEFORE or is_undone else move.new
            others = {key: value for key, value in labels.versions.items() if key != thing}
            stated = labels.versions.get(thing)
            version = version or (stated if stated not in (move.old, move.new) and move.old is not None else None)
            reading.labels = replace(labels, versions=others | ({thing: version} if version else {}))


def _crossed(readings: Sequence[Reading], moved: Sequence[Thing]) -> list[Thing]:
    """Where several things were varied one at a time, those that matter less only tell workloads apart."""

    def effect(thing: Thing) -> float:
        cells: dict[Hashable, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for reading in readings:
            if version := reading.labels.versions.get(thing):
                rest = tuple(reading.labels.versions.get(other) for other in moved if other != thing)
                cells[rest, name_of(reading)][version].append(speed_of(reading))
        levels = [[median(speeds) for speeds in cell.values()] for cell in cells.values() if len(cell) > 1]
        return median(max(speeds) / min(speeds) for speeds in levels) if levels else 0

    effects = {thing: effect(thing) for thing in moved[:4]} if len(moved) > 1 else {}
    leader = max(effects, key=effects.__getitem__, default=None)
    return [thing for thing in moved if thing != leader] if leader and effects[leader] > _CLEARLY else []


def _names_recur(readings: Sequence[Reading], moved: Sequence[Thing]) -> bool:
    sides: dict[str | None, set[Hashable]] = defaultdict(set)
    for reading in readings:
        sides[name_of(reading)].add(_side(reading, moved))
    return len(sides) > 1 and any(len(found) > 1 for found in sides.values())


def _in_order(readings: Sequence[Reading], moved: Sequence[Thing], story: Story) -> list[Reading]:
    ranks = {reading: _ranks(reading, moved) for reading in readings}
    if moved and all(ranks.values()):
        oldest = min(ranks.values())
        starts_oldest = any(ranks[item] == oldest and item.labels.stage is not Stage.AFTER_A_CURE for item in readings)
        written = [ranks[reading] for reading in readings]
        if written[0] == oldest == written[-1]:  # there and back again
            return list(readings)
        return sorted(readings, key=lambda item: (starts_oldest and bool(item.labels.cures), ranks[item], _stage(item)))
    stages = [reading.labels.stage for reading in readings]
    if len(set(stages)) > 1:
        # A side that has no word of its own is the one that is not named.
        unnamed = Stage.AFTER if Stage.BEFORE in stages else Stage.BEFORE
        backwards = stages[0] is Stage.AFTER and stages[-1] is Stage.BEFORE and len({r.words for r in readings}) > 2
        ordered = readings[::-1] if backwards else readings
        return sorted(ordered, key=lambda item: unnamed if item.labels.stage is None else item.labels.stage)
    # Commits have no order of their own, but a complaint says which way it went.
    if story.complaint and speed_of(readings[0]) < speed_of(readings[-1]):
        return list(readings[::-1])
    return list(readings)


def _stage(reading: Reading) -> int:
    return Stage.AFTER if reading.labels.stage is None else reading.labels.stage


def _ranks(reading: Reading, moved: Sequence[Thing]) -> list[tuple[float, ...]]:
    """Empty unless each has a place. Another reader's "llama.cpp b1843 (3fa2c1d)" and "image:v0.9" have theirs too."""
    found = []
    for thing in moved:
        words = re.split(r"[ :]", reading.labels.versions.get(thing, ""))
        found.append(next(filter(None, map(things.rank, words)), ()))
    return found if all(found) else []
