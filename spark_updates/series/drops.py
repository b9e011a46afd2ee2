"""Finds the drops in one track, and fits its level."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

import numpy as np

from spark_updates.model.drops import Drop, Fit, Track
from spark_updates.model.runs import Phase
from spark_updates.series import priors
from spark_updates.series.levels import Floats, Jump, find_shifts, jumps

_BACK_TO_NORMAL = 0.1  # in log speed, for a deep drop; a shallow one must regain two thirds
_LONGEST_SHORT_DIP = 3
_MOST_DIPS = 4
_RECENT_RUNS = 8


def fit_track(track: Track, weights: Floats, cures: Collection[int] = (), boots: Collection[int] = ()) -> Fit:
    """`weights` say how much changed in each gap. `cures` and `boots` are the gaps with a deliberate cure or a boot."""
    if len(track.values) < 2:
        return Fit(track, (), None, (), _usual_noise(track))
    sign = 1.0 if track.metric.higher_is_better else -1.0
    speeds = sign * np.log(np.asarray(track.values, dtype=float))
    shares = weights / weights.sum()
    drop_odds = np.minimum(priors.MOST_PER_GAP, priors.DROPS * shares)
    # Recoveries come with boots and new versions, much as drops do, but also by themselves.
    rise_odds = priors.RISES * (shares + 1 / len(shares)) / 2
    shifts = find_shifts(speeds, drop_odds, rise_odds, _usual_noise(track))
    falls = jumps(shifts.drop, priors.WORTH_MENTIONING)
    edges = {jump.gap + 1 for jump in (*falls, *jumps(shifts.rise, priors.MORE_LIKELY_THAN_NOT))}
    for first, last, loss in _short_dips(speeds):
        # The model takes these for outliers, since it gives a level no credit for returning to where it was.
        is_explained = loss > 4 * shifts.noise and last - 1 in cures
        if loss >= priors.DEEP_DIP or is_explained:
            chance = 0.9 if is_explained else _dip_chance(len(speeds), last - first, loss, last - 1 in boots)
            chance = max([chance, *(jump.probability for jump in falls if jump.gap == first - 1)])
            falls = [jump for jump in falls if not first - 1 <= jump.gap < last] + [
                Jump(first - 1, {first - 1: chance})
            ]
            edges = edges - set(range(first, last)) | {first, last}
    levels = _levels(speeds, edges)
    outliers = np.flatnonzero(speeds - levels < -max(0.08, 4 * shifts.noise)).tolist()
    fitted = replace(track, levels=np.exp(sign * levels).tolist())
    course = _Course(fitted, speeds, levels, [0, *sorted(edges), len(speeds)], shifts.noise)
    drops = [drop for jump in sorted(falls, key=lambda jump: jump.gap) if (drop := course.drop(jump))]
    return Fit(fitted, drops, None if drops else _faint(fitted, speeds, shifts.drop), outliers, shifts.noise)


def _faint(track: Track, speeds: Floats, chances: Floats) -> Drop | None:
    """The best guess at a lasting drop, for a user who says that the machine is slow."""
    bad = int(chances.argmax()) + 1
    before, after = _median(speeds[:bad]), _median(speeds[bad:])
    total = float(chances.sum())
    if after >= before or not total:
        return None
    sign, runs = 1 if track.metric.higher_is_better else -1, track.series.runs
    likely = np.flatnonzero(chances >= 0.01 * chances.max())
    return Drop(
        track=track,
        first_bad_run=bad,
        recovered_run=None,
        before=float(np.exp(sign * before)),
        after=float(np.exp(sign * after)),
        slowdown=float(1 - np.exp(after - before)),
        probability=min(total, priors.WORTH_MENTIONING),
        last_good=runs[bad - 1].time,
        first_bad=runs[bad].time,
        chances=dict(zip(likely.tolist(), (chances[likely] / chances[likely].sum()).tolist(), strict=True)),
    )


def _usual_noise(track: Track) -> float:
    is_first_token = track.metric.phase is Phase.PREFILL and not track.metric.higher_is_better
    usual = priors.USUAL_FIRST_TOKEN_NOISE if is_first_token else priors.USUAL_NOISE
    spreads = [
        metric.spread / metric.value
        for run in track.series.runs[:100]
        for metric in run.metrics
        if metric.name == track.metric.name and metric.spread and metric.value > 0
    ]
    # Repeats within a run miss the drift between runs, so they can only raise the estimate.
    return max(usual, min(0.1, median(spreads) / 2)) if spreads else usual


def _median(speeds: Floats) -> float:
    """numpy's own imports its masked arrays, which takes longer than judging a usual series."""
    ordered = np.sort(speeds)
    return float(ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2


def _levels(speeds: Floats, edges: set[int]) -> Floats:
    levels = np.empty_like(speeds)
    for first, last in pairwise([0, *sorted(edges), len(speeds)]):
        levels[first:last] = _median(speeds[first:last])
    return levels


def _short_dips(speeds: Floats) -> list[tuple[int, int, float]]:
    """Up to three runs well below two like neighbours: first, end and loss. Where dips are common, none is an event."""
    dips = []
    for length in range(1, min(_LONGEST_SHORT_DIP, len(speeds) - 2) + 1):
        windows = np.lib.stride_tricks.sliding_window_view(speeds, length + 2)
        before, after = windows[:, 0], windows[:, -1]
        depth = (before + after) / 2 - windows[:, 1:-1].max(axis=1)
        is_dip = (depth > -np.log(1 - priors.SINGLE_RUN_SLOWDOWN)) & (np.abs(before - after) < depth / 2)
        for start in np.flatnonzero(is_dip).tolist():
            dips.append((start + 1, start + 1 + length, 1 - float(np.exp(windows[start, 1:-1].mean() - before[start]))))
    deep = sum(loss >= priors.DEEP_DIP for _, _, loss in dips)
    return dips if deep <= _MOST_DIPS else []


def _dip_chance(count: int, length: int, loss: float, ends_at_boot: bool) -> float:
    """That the machine was slow, and not only that run. Among many runs, one is bound to be disturbed."""
    if length > 1 or ends_at_boot:
        return 0.9
    return 0.8 if count <= (8 if loss > 0.45 else 4) else 0.45


@dataclass(frozen=True, slots=True)
class _Course:
    track: Track
    speeds: Floats
    levels: Floats
    edges: list[int]
    noise: float

    def drop(self, jump: Jump) -> Drop | None:
        bad = jump.gap + 1
        place = self.edges.index(bad)
        start, end = self.edges[place - 1], self.edges[place + 1]
        before = float(self.levels[bad - 1])
        recovered = self._recovery(bad, end, before)
        end = min(end, recovered or end)
        after = _median(self.speeds[bad:end])
        if before - after < 0.75 * priors.JUMP_SIZES[0]:
            return None
        sign = 1 if self.track.metric.higher_is_better else -1
        runs, latest = self.track.series.runs, float(self.levels[-1])
        total = sum(jump.chances.values())
        limit = after + (before - after) / 3
        last_slow = recovered or len(runs)
        is_deep = before - after > 8 * self.noise
        return Drop(
            track=self.track,
            first_bad_run=bad,
            recovered_run=recovered,
            before=float(np.exp(sign * before)),
            after=float(np.exp(sign * after)),
            slowdown=float(1 - np.exp(after - before)),
            probability=jump.probability,
            last_good=runs[bad - 1].time,
            first_bad=runs[bad].time,
            chances={gap: chance / total for gap, chance in jump.chances.items()},
            gradual=self._is_gradual(start, bad, end),
            eased_to=float(np.exp(sign * latest)) if recovered is None and latest > limit else None,
            slow_before=tuple(run for run in range(max(1, bad - _RECENT_RUNS), bad) if self.speeds[run] < limit),
            fast_since=int((self.speeds[bad:last_slow] > before - (before - after) / 4).sum()) if is_deep else 0,
        )

    def _recovery(self, bad: int, end: int, before: float) -> int | None:
        slow = self.speeds[bad:end]
        loss = before - min(_median(slow), _median(slow[:3]))
        normal = before - min(_BACK_TO_NORMAL, loss / 3)
        if len(back := np.flatnonzero(self.levels[end:] > normal)):
            return end + int(back[0])
        slower = np.flatnonzero(self.speeds[bad:] < before - loss / 2)
        tail = self.speeds[bad + int(slower[-1]) + 1 :] if len(slower) else slow[:0]
        # A fast run at the very end could be an outlier, but hardly one that lands on the old speed.
        is_clear = max(loss, before - float(self.levels[-1])) > 6 * self.noise
        return len(self.speeds) - len(tail) if is_clear and (tail > normal).any() else None

    def _is_gradual(self, start: int, bad: int, end: int) -> bool:
        """A straight slope fits the runs round the drop much better than a step does."""
        first, last = (start, end) if min(bad - start, end - bad) > 3 else (max(0, bad - 5), bad + 5)
        speeds = self.speeds[first:last]
        if len(speeds) < 6:
            return False
        places, split = np.arange(len(speeds)), bad - first
        slope = np.abs(speeds - np.polyval(np.polyfit(places, speeds, 1), places)).mean()
        step = np.abs(speeds - _levels(speeds, {split})).mean()
        return bool(slope < 0.5 * step)
