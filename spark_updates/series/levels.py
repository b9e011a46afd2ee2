"""How likely the true speed is to have changed in each gap between runs.

The true log speed is a hidden level on a grid. In each gap it stays, wanders a little, or jumps.
A run is that level plus Student-t noise of unknown scale, or a lone outlier. The forward-backward
algorithm (Rabiner 1989) sums over every course the level could have taken.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spark_updates.series import priors

Floats = NDArray[np.float64]

_NOISE_SCALES = 0.004 * 1.7 ** np.arange(8)  # 0.4% to 16%
_GRID_CELLS = 160
_FINEST_CELL = 0.005
_LONG = 60  # from here on the runs themselves show how noisy they are
_MOST_POINTS = 400  # longer series are searched in blocks


@dataclass(frozen=True, slots=True)
class Shifts:
    drop: Floats  # per gap
    rise: Floats
    noise: float  # the scale of one run's log speed


def find_shifts(speeds: Floats, drop_odds: Floats, rise_odds: Floats, usual_noise: float) -> Shifts:
    """`speeds` are logs, and the odds are each gap's prior probability of a jump."""
    if len(speeds) <= _MOST_POINTS:
        return _smooth(speeds, drop_odds, rise_odds, usual_noise)
    whole = _in_blocks(speeds, drop_odds, rise_odds, usual_noise)
    # Blocks would hide a drop in the last few runs, which is the one that people ask about.
    gaps = _MOST_POINTS // 2
    recent = _smooth(speeds[-gaps - 1 :], drop_odds[-gaps:], rise_odds[-gaps:], usual_noise)
    trusted = gaps * 3 // 4
    for coarse, fine in ((whole.drop, recent.drop), (whole.rise, recent.rise)):
        if fine[-trusted:].sum() > coarse[-trusted:].sum():
            coarse[-trusted:] = fine[-trusted:]
    return whole


def _student(residual: Floats, scale: Floats | float) -> Floats:
    """Student's t density with four degrees of freedom."""
    base = 1 + (residual / scale) ** 2 / 4
    return np.asarray(0.375 / (scale * base * base * np.sqrt(base)))


def _size_density(size: Floats, smallest: float, largest: float) -> Floats:
    """About log-uniform between the two sizes, and thin beyond the larger."""
    size = np.abs(size)
    density = 1 / (np.maximum(size, smallest) * np.log(largest / smallest) * (1 + (size / largest) ** 4))
    return np.where(size >= smallest, density, 0.0)


def _step_noise(speeds: Floats) -> float:
    # The median distance between two t(4) draws is 1.15 scales.
    return max(float(np.median(np.abs(np.diff(speeds)))) / 1.15, float(_NOISE_SCALES[0]))


def _smooth(speeds: Floats, drop_odds: Floats, rise_odds: Floats, usual_noise: float) -> Shifts:
    count = len(speeds)
    low, high = speeds.min() - 0.06, speeds.max() + 0.06
    cell = max(_FINEST_CELL, (high - low) / _GRID_CELLS)
    grid = np.arange(low, high + cell, cell)
    scales = _measured_scales(speeds) if count > _LONG else _NOISE_SCALES
    fit = _run_likelihoods(speeds, grid, np.maximum(scales, 0.7 * cell))

    move = grid[None, :] - grid[:, None]
    jump = _size_density(move, *priors.JUMP_SIZES) * cell
    small = np.abs(move) < priors.JUMP_SIZES[0]
    kernels = np.stack([np.tril(jump), np.triu(jump), small / small.sum(axis=1).max()])
    odds = np.stack([drop_odds, rise_odds, np.full(count - 1, min(0.1, priors.WANDERS / (count - 1)))], axis=1)
    stays = 1 - odds.sum(axis=1)
    side_by_side = np.concatenate(list(kernels), axis=1)

    def step(state: Floats, gap: int, matrices: Floats) -> Floats:
        return np.asarray(stays[gap] * state + odds[gap] @ (state @ matrices).reshape(len(state), 3, -1))

    forward, totals = np.empty_like(fit), np.empty((count, len(scales), 1))
    state = fit[0]
    for run in range(count):
        state = step(state, run - 1, side_by_side) * fit[run] if run else state
        totals[run] = state.sum(axis=1, keepdims=True)
        forward[run] = state = state / totals[run]
    backward = fit / totals
    transposed = np.concatenate([kernel.T for kernel in kernels], axis=1)
    for run in range(count - 2, 0, -1):
        backward[run] *= step(backward[run + 1], run, transposed)

    evidence = np.log(totals[:, :, 0]).sum(axis=0) - 0.5 * (np.log(scales / usual_noise) / priors.NOISE_SPREAD) ** 2
    scale_odds = np.exp(evidence - evidence.max())
    scale_odds /= scale_odds.sum()
    before = forward[:-1].reshape(-1, len(grid))
    drop, rise = (
        odds[:, kind] * (((before @ kernels[kind]).reshape(backward[1:].shape) * backward[1:]).sum(axis=2) @ scale_odds)
        for kind in (0, 1)
    )
    return Shifts(drop, rise, float(np.exp(np.log(scales) @ scale_odds)))


def _run_likelihoods(speeds: Floats, grid: Floats, scales: Floats) -> Floats:
    """Indexed by run, noise scale and level."""
    residual = speeds[:, None] - grid
    outlier = np.where(residual < 0, priors.SLOW_OUTLIERS, priors.FAST_OUTLIERS)
    outlier = outlier * _size_density(residual, *priors.OUTLIER_SIZES)
    ordinary = (1 - priors.SLOW_OUTLIERS - priors.FAST_OUTLIERS) * _student(residual[:, None, :], scales[:, None])
    fit: Floats = ordinary + outlier[:, None, :] + 1e-12
    if len(speeds) > _LONG and _flips_between_two_speeds(speeds):
        # Most runs are then drawn from the series' own histogram, whatever the level.
        cell = grid[1] - grid[0]
        cells = np.rint((speeds - grid[0]) / cell).astype(int)
        fit = 0.2 * fit + 0.8 * (np.bincount(cells)[cells] / (len(speeds) * cell))[:, None, None]
    return fit


def _flips_between_two_speeds(speeds: Floats) -> bool:
    nearby = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(speeds, 4, "reflect"), 9), axis=1)
    far = max(0.05, 10 * float(np.quantile(np.abs(np.diff(speeds)), 0.25)))
    return bool(np.mean(np.abs(speeds - nearby) > far) > 0.15)


def _measured_scales(speeds: Floats) -> Floats:
    """Where neighbours agree more than chance allows, each is less than an independent run, so the noise is widened."""
    next_door, further = (float(np.median(np.abs(speeds[lag:] - speeds[:-lag]))) + 0.002 for lag in (1, 5))
    correlation = min(0.8, 1 - (next_door / further) ** 2)
    if correlation > 3 / np.sqrt(len(speeds)):
        return np.array([further / 1.15 * np.sqrt((1 + correlation) / (1 - correlation))])
    return np.array([_step_noise(speeds) * share for share in (0.75, 1.2)])


def _in_blocks(speeds: Floats, drop_odds: Floats, rise_odds: Floats, usual_noise: float) -> Shifts:
    """Finds jumps between the medians of blocks, then places each among the runs near it."""
    size = -(-len(speeds) // _MOST_POINTS)
    skipped = len(speeds) % size
    medians = np.median(speeds[skipped:].reshape(-1, size), axis=1)
    evenly = np.full(len(medians) - 1, 0.5 / len(medians))
    coarse = _smooth(medians, evenly, evenly, usual_noise)
    result = Shifts(np.zeros_like(drop_odds), np.zeros_like(rise_odds), _step_noise(speeds))
    found = sorted(
        (skipped + (jump.gap + 1) * size, jump.probability, kind)
        for kind, chances in enumerate((coarse.drop, coarse.rise))
        for jump in jumps(chances, 0.5)
    )
    edges = [0, *(edge for edge, _, _ in found), len(speeds)]
    for (edge, probability, kind), previous, following in zip(found, edges, edges[2:], strict=False):
        first, last = max(previous, edge - 4 * size), min(following, edge + 4 * size)
        if previous < edge < following:
            old, new = (
                np.log(_student(speeds[first:last] - np.median(level), result.noise) + 0.03)
                for level in (speeds[previous:edge], speeds[edge:following])
            )
            fit = np.cumsum(old - new)[:-1] + np.log((drop_odds, rise_odds)[kind][first : last - 1])
            chances = np.exp(fit - fit.max())
            (result.drop, result.rise)[kind][first : last - 1] += probability * chances / chances.sum()
    return result


@dataclass(frozen=True, slots=True)
class Jump:
    gap: int  # the likeliest
    chances: dict[int, float]  # by gap

    @property
    def probability(self) -> float:
        return min(1.0, sum(self.chances.values()))


def jumps(chances: Floats, least: float) -> list[Jump]:
    """A jump's place is often unsure, so the probability round each peak is gathered into one."""
    left, found = chances.copy(), []
    while left.max() > 0.03:
        peak = first = last = int(left.argmax())
        total = left[peak]
        while total < 0.995:
            below = left[first - 1] if first > 0 and peak - first < 8 else -1
            above = left[last + 1] if last + 1 < len(left) and last - peak < 8 else -1
            if max(below, above) < 0 or total + max(below, above) > 1.15:
                break
            first, last = (first - 1, last) if below > above else (first, last + 1)
            total += max(below, above)
        if total >= least:
            found.append(Jump(peak, {gap: float(left[gap]) for gap in range(first, last + 1) if left[gap] > 1e-3}))
        left[first : last + 1] = -1
    return found
