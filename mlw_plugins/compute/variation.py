"""How far each window's share of a region lies beyond the other windows' shares of it.

Window 0 is the current one, and the reference's follow in time order. *Measures* are three arrays whose last axis is
the window: the evidence against all the others; the plain movement; and the evidence against the earlier ones alone.
A *family* is the regions on one column or one pair of columns, and its measures are the largest of theirs.
"""

import numpy as np

from mlw_plugins.permutation.labellings import Labellings
from mlw_plugins.runtime.jit import compiled, inner

REPEAT = 6.0  # The squared standard score that a window gets, at most, for repeating another's extreme.
_CHANCE = 10.0  # About the evidence of the best among thousands of regions, in windows that differ only by chance.
_DAMPING = 0.75  # At 1, a column that always moves could hardly alarm; at 0.5, its wild windows would set the bar.
_MARGIN = 1.5
_LARGEST_STEP = 3 * _CHANCE  # One large change that lasted must not hide all later ones.


def beyond_usual(current: np.ndarray, inside: np.ndarray, labellings: Labellings) -> tuple[np.ndarray, np.ndarray]:
    """Each region's signed evidence in the current window, and its measures. ``current`` is by region and bit.

    Movement is about a log likelihood ratio. Evidence is that ratio, divided by how much more the other windows vary
    than sampling would make them.
    """
    sizes = labellings.sizes[1].astype(np.float64)
    counts = np.clip(labellings.centred(current, inside), 0, sizes)
    angles = np.arcsin(np.sqrt(counts / sizes))  # On this scale any share's sampling variance is 1 / 4n.
    measures = np.zeros((3, *counts.shape))
    _score_all(counts, angles, sizes, np.empty(6), measures[0], measures[2])
    measures[1] = 2 * sizes * np.square(angles - angles.mean(axis=1, keepdims=True))
    return measures[0, :, 0].copy(), np.abs(measures, out=measures)


def family_scales(measures: np.ndarray) -> np.ndarray:
    """What to divide a family's evidence by, in each window.

    A region's own history can be calm by luck, as before the first storm. So it also answers for how often any region
    of its family stood out in the other windows, and for how much they move at all.
    """
    values = np.array([np.square(measures[0] / _CHANCE), measures[1] / _CHANCE])
    of_others = (values.sum(axis=-1, keepdims=True) - values) / (values.shape[-1] - 1)
    return of_others[0].clip(1) ** 0.5 * of_others[1].clip(1) ** _DAMPING


def family_statistics(measures: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Each window's statistic. Two things raise only the reference's, and so can only remove alarms.

    A change that lasted is no surprise among all the windows, but was one in its first, as the current window's would
    be. And without a margin, a rolling reference would only ever admit windows below its record, and so grow tighter
    until every window alarmed.
    """
    statistics = np.maximum(measures[0] / scales, np.minimum(measures[2] / scales, _LARGEST_STEP))
    statistics[..., 1:] *= _MARGIN
    return statistics


def excess_shares(shares: np.ndarray) -> np.ndarray:
    """How far the first window's share lies outside the range of the others, along the last axis."""
    own, others = shares[..., 0], shares[..., 1:]
    return np.maximum(np.maximum(own - others.max(axis=-1), others.min(axis=-1) - own), 0)


@compiled
def _score_all(
    counts: np.ndarray, angles: np.ndarray, sizes: np.ndarray, sums: np.ndarray, evidence: np.ndarray, steps: np.ndarray
) -> None:
    """Only a window that lies beyond all those it is compared with has any evidence."""
    for region in range(len(counts)):
        own, at = counts[region], angles[region]
        sums[:] = 0
        lowest = highest = 1
        for k in range(1, len(sizes)):
            if 3 * k >= len(sizes) and k > 2 and not at[lowest] <= at[k] <= at[highest]:
                steps[region, k] = _evidence(own, at, sizes, k, highest if at[k] > at[highest] else lowest, sums)
            lowest, highest = k if at[k] < at[lowest] else lowest, k if at[k] > at[highest] else highest
            _add(sums, own[k], at[k], sizes[k], 1.0)
        _add(sums, own[0], at[0], sizes[0], 1.0)
        for sign in range(1, -2, -2):
            k, second = _ends(at, sign)
            if at[k] != at[second]:
                _add(sums, own[k], at[k], sizes[k], -1.0)
                evidence[region, k] = _evidence(own, at, sizes, k, second, sums)
                _add(sums, own[k], at[k], sizes[k], 1.0)


@inner
def _add(sums: np.ndarray, count: float, angle: float, size: float, sign: float) -> None:
    sums[0], sums[1], sums[2] = sums[0] + sign, sums[1] + sign * count, sums[2] + sign * size
    sums[3], sums[4], sums[5] = sums[3] + sign * angle, sums[4] + sign * angle**2, sums[5] + sign * 0.25 / size


@inner
def _evidence(
    counts: np.ndarray, angles: np.ndarray, sizes: np.ndarray, k: int, nearest: int, sums: np.ndarray
) -> float:
    """For window k, against the windows that `_add` put in ``sums``, of which ``nearest`` went farthest its way."""
    n_others, mean, noise = sums[0], sums[3] / sums[0], 0.25 / sizes[k]
    between = max((sums[4] - n_others * mean**2) / max(n_others - 1, 1.0) - sums[5] / n_others, 0.0)
    repeat = ((angles[nearest] - mean) ** 2 - 0.25 / sizes[nearest] + noise) / REPEAT
    share = min(max((sums[1] + counts[k]) / (sums[2] + sizes[k]), 1e-12), 1 - 1e-12)
    ratio = _log_ratio(counts[k], sizes[k], share) + _log_ratio(sums[1], sums[2], share)
    return np.sign(angles[k] - mean) * max(ratio, 0.0) * noise / max(noise + between, repeat)


@inner
def _ends(angles: np.ndarray, sign: int) -> tuple[int, int]:
    """The windows with the largest and the second largest angle, or the smallest if ``sign`` is -1."""
    first, second = (0, 1) if sign * angles[0] >= sign * angles[1] else (1, 0)
    for k in range(2, len(angles)):
        if sign * angles[k] > sign * angles[first]:
            first, second = k, first
        elif sign * angles[k] > sign * angles[second]:
            second = k
    return first, second


@inner
def _log_ratio(count: float, size: float, share: float) -> float:
    """For ``count`` rows of ``size``, where a ``share`` was expected."""
    ratio = count * np.log(count / size / share) if count > 0 else 0.0
    return ratio + ((size - count) * np.log((1 - count / size) / (1 - share)) if count < size else 0.0)
