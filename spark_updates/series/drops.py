"""Finds the drops in one track, and fits its level."""

from collections.abc import Collection, Mapping
from itertools import pairwise
from statistics import median

import numpy as np

from spark_updates.model.drops import Drop, Fit, Track
from spark_updates.model.record import Struct, replace
from spark_updates.model.runs import Phase
from spark_updates.series import priors
from spark_updates.series.dips import find_dips
from spark_updates.series.levels import Floats, Jump, Shifts, find_shifts, jumps, middle
from spark_updates.series.patterns import Recurrence, find_recurrence

_RECENT_RUNS = 8


def fit_track(track: Track, weights: Floats, cures: Collection[int] = (), boots: Collection[int] = ()) -> Fit:
    """`weights` say how much changed in each gap. `cures` and `boots` are the gaps with a deliberate cure or a boot."""
    if len(track.values) < 2:
        return Fit(track, (), None, (), _usual_noise(track))
    measured = _sign(track) * np.log(np.asarray(track.values, dtype=float))
    # A pattern is taken out first, so that a lasting drop beneath it can still be found.
    recurrence = find_recurrence(measured, cures)
    depths = recurrence.depths if recurrence else 0
    speeds = measured + depths
    shifts = find_shifts(speeds, *_jump_odds(weights), _usual_noise(track))
    falls, edges = _falls_and_edges(speeds, shifts, cures, boots)
    levels = _levels(speeds, edges)
    track = replace(track, levels=np.exp(_sign(track) * (levels - depths)).tolist())
    course = _Course(track, speeds, levels, [0, *sorted(edges), len(speeds)], shifts.noise)
    drops = [drop for jump in falls if (drop := course.drop(jump))]
    if recurrence:
        drops = _with_pattern(drops, track, measured, levels, recurrence)
    drops.sort(key=lambda drop: drop.first_bad_run)
    is_outlier = levels - speeds > max(priors.LEAST_OUTLIER, priors.CLEAR_OF_NOISE * shifts.noise)
    faint = None if drops else _faint(track, speeds, shifts.drop)
    return Fit(track, drops, faint, np.flatnonzero(is_outlier).tolist(), shifts.noise)


def _sign(track: Track) -> int:
    return 1 if track.metric.higher_is_better else -1


def _jump_odds(weights: Floats) -> tuple[Floats, Floats]:
    """Of a drop and of a rise. Recoveries come with boots and new versions, as drops do, but also by themselves."""
    shares = weights / weights.sum()
    return np.minimum(priors.MOST_PER_GAP, priors.DROPS * shares), priors.RISES * (shares + 1 / len(shares)) / 2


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
    return max(usual, min(priors.MOST_NOISE_FROM_REPEATS, median(spreads) / 2)) if spreads else usual


def _falls_and_edges(
    speeds: Floats, shifts: Shifts, cures: Collection[int], boots: Collection[int]
) -> tuple[list[Jump], set[int]]:
    """The edges are the runs at which a new level starts."""
    falls = jumps(shifts.drop, priors.WORTH_MENTIONING)
    edges = {jump.gap + 1 for jump in (*falls, *jumps(shifts.rise, priors.MORE_LIKELY_THAN_NOT))}
    for dip in find_dips(speeds, shifts.noise, cures, boots):
        gap = dip.runs.start - 1
        chance = max([dip.probability, *(jump.probability for jump in falls if jump.gap == gap)])
        falls = [jump for jump in falls if not gap <= jump.gap < dip.runs.stop] + [Jump(gap, {gap: chance})]
        edges = edges - set(dip.runs) | {dip.runs.start, dip.runs.stop} - {len(speeds)}
    for jump in falls:
        while start := _latest_gain(speeds, edges, jump.gap + 1, shifts.noise):
            edges.add(start)
    return falls, edges


def _latest_gain(speeds: Floats, edges: set[int], end: int, noise: float) -> int | None:
    """Where the runs before `end` crept up to their last level. Small gains leave no edge, yet a drop undoes them."""
    start = max((edge for edge in edges if edge < end), default=0)
    excess = speeds[start:end][::-1] - middle(speeds[start:end]) - 2 * noise
    gained = np.cumsum(np.clip(excess, -3 * noise, 3 * noise))
    length = int(gained.argmax()) + 1
    return end - length if 3 <= length < end - start and gained.max() > 3 * noise else None


def _levels(speeds: Floats, edges: set[int]) -> Floats:
    levels = np.empty_like(speeds)
    for first, last in pairwise([0, *sorted(edges), len(speeds)]):
        levels[first:last] = middle(speeds[first:last])
    return levels


def _plain_drop(track: Track, bad: int, before: float, after: float, chances: Mapping[int, float]) -> Drop:
    """A lasting drop between two log speeds. `chances` add up to its probability."""
    total = sum(chances.values())
    return Drop(
        track=track,
        first_bad_run=bad,
        recovered_run=None,
        before=float(np.exp(_sign(track) * before)),
        after=float(np.exp(_sign(track) * after)),
        slowdown=float(1 - np.exp(after - before)),
        probability=min(1.0, total),
        last_good=track.series.runs[bad - 1].time,
        first_bad=track.series.runs[bad].time,
        chances={gap: chance / total for gap, chance in chances.items()},
    )


def _with_pattern(
    drops: list[Drop], track: Track, measured: Floats, levels: Floats, recurrence: Recurrence
) -> list[Drop]:
    """One drop stands for all the spells, even those a little deeper than the rest."""
    starts = {spell.start for spell in recurrence.spells}
    drops = [drop for drop in drops if not (drop.recovered and drop.first_bad_run in starts)]
    taken = {0, *(drop.first_bad_run for drop in drops)}
    spells = [spell for spell in recurrence.spells if spell.start not in taken]
    return drops + [_spell_drop(track, measured, levels, spell, recurrence) for spell in spells[-1:]]


def _spell_drop(track: Track, measured: Floats, levels: Floats, spell: range, recurrence: Recurrence) -> Drop:
    before, after = float(levels[spell.start - 1]), middle(measured[spell.start : spell.stop])
    return replace(
        _plain_drop(track, spell.start, before, after, {spell.start - 1: priors.PATTERN_IS_REAL}),
        recovered_run=spell.stop if spell.stop < len(measured) else None,
        pattern=recurrence.pattern,
        spells=len(recurrence.spells),
    )


def _faint(track: Track, speeds: Floats, chances: Floats) -> Drop | None:
    """The best guess at a lasting drop, for a user who says that the machine is slow."""
    bad = int(chances.argmax()) + 1
    before, after = middle(speeds[:bad]), middle(speeds[bad:])
    if after >= before or not chances.any():
        return None
    likely = {gap: float(chances[gap]) for gap in np.flatnonzero(chances >= 0.01 * chances.max()).tolist()}
    drop = _plain_drop(track, bad, before, after, likely)
    return replace(drop, probability=min(drop.probability, priors.WORTH_MENTIONING))


class _Course(Struct, frozen=True):
    """A track's log speeds, cut into stretches of one level."""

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
        after = middle(self.speeds[bad:end])
        loss, latest = before - after, float(self.levels[-1])
        if loss < priors.LEAST_DROP:
            return None
        still_slow = after + loss / 3
        is_deep = loss > 2 * priors.CLEAR_OF_NOISE * self.noise
        return replace(
            _plain_drop(self.track, bad, before, after, jump.chances),
            recovered_run=recovered,
            gradual=self._is_gradual(start, bad, end),
            eased_to=float(np.exp(_sign(self.track) * latest)) if recovered is None and latest > still_slow else None,
            slow_before=tuple(run for run in range(max(1, bad - _RECENT_RUNS), bad) if self.speeds[run] < still_slow),
            fast_since=int((self.speeds[bad:recovered] > before - loss / 4).sum()) if is_deep else 0,
        )

    def _recovery(self, bad: int, end: int, before: float) -> int | None:
        slow = self.speeds[bad:end]
        loss = before - min(middle(slow), middle(slow[:3]))
        normal = before - max(min(priors.BACK_TO_NORMAL, loss / 3), priors.LOSS_LEFT_BY_A_CURE * loss)
        if len(back := np.flatnonzero(self.levels[end:] > normal)):
            return end + int(back[0])
        slower = np.flatnonzero(self.speeds[bad:] < before - loss / 2)
        tail = self.speeds[bad + int(slower[-1]) + 1 :] if len(slower) else slow[:0]
        # A fast run at the very end could be an outlier, but hardly one that lands on the old speed.
        is_clear = max(loss, before - float(self.levels[-1])) > 1.5 * priors.CLEAR_OF_NOISE * self.noise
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
