"""How far each window's share of a region lies beyond the other windows' shares of it."""

import numpy as np

from mlw_plugins.permutation.labellings import Labellings
from mlw_plugins.runtime.jit import compiled, inner

REPEAT = 6.0  # The squared standard score that a window gets, at most, for repeating another's extreme.
_CHANCE = 10.0  # About the evidence of the best among thousands of regions, in windows that differ only by chance.
_MARGIN = 1.25


def beyond_usual(current: np.ndarray, inside: np.ndarray, labellings: Labellings) -> tuple[np.ndarray, np.ndarray]:
    """Signed evidence, and plain movement, by region and window. The last axis of ``current`` is the words' bits.

    Movement is about a log likelihood ratio. Evidence is that ratio, divided by how much more the other windows vary
    than sampling would make them.
    """
    sizes = labellings.sizes[1].astype(np.float64)
    counts = np.clip(labellings.centred(current, inside).reshape(-1, labellings.count), 0, sizes)
    angles = np.arcsin(np.sqrt(counts / sizes))  # On this scale any share's sampling variance is 1 / 4n.
    evidence = np.zeros(counts.shape)
    _score_all(counts, angles, sizes, float(np.sum(0.25 / sizes)), evidence)
    return evidence, 2 * sizes * np.square(angles - angles.mean(axis=1, keepdims=True))


def family_scales(records: np.ndarray, movements: np.ndarray) -> np.ndarray:
    """What to divide a family of regions' evidence by in each window, the last axis, given its largest in each.

    A region's own history can be calm by luck, as before the first storm. So the regions on one column also answer
    for how often any of them stood out in the other windows, and for how much that column moves at all.

    The current window must beat the others by a margin. Without one, a rolling reference would only ever admit windows
    below its record, and so grow tighter until every window alarmed.
    """

    def others_mean(values: np.ndarray) -> np.ndarray:
        return (values.sum(axis=-1, keepdims=True) - values).clip(0) / (values.shape[-1] - 1)

    scales = np.sqrt(others_mean(np.square(records / _CHANCE)).clip(1) * others_mean(movements / _CHANCE).clip(1))
    scales[..., 1:] /= _MARGIN
    return scales


def excess_shares(shares: np.ndarray) -> np.ndarray:
    """How far the first window's share lies outside the range of the others, along the last axis."""
    own, others = shares[..., 0], shares[..., 1:]
    return np.maximum(np.maximum(own - others.max(axis=-1), others.min(axis=-1) - own), 0)


@compiled
def _score_all(
    counts: np.ndarray, all_angles: np.ndarray, sizes: np.ndarray, all_noise: float, evidence: np.ndarray
) -> None:
    n_others = len(sizes) - 1
    for region in range(len(counts)):
        own, angles = counts[region], all_angles[region]
        size = total = angle_sum = 0.0
        for k in range(len(sizes)):
            size, total, angle_sum = size + sizes[k], total + own[k], angle_sum + angles[k]
        # Only the two windows at the ends can lie beyond all the others.
        for sign in range(1, -2, -2):
            k, second = _ends(angles, sign)
            mean = (angle_sum - angles[k]) / n_others
            squares = 0.0
            for other in range(len(sizes)):
                squares += (angles[other] - mean) ** 2 * (other != k)
            noise = 0.25 / sizes[k]
            between = max(squares / max(n_others - 1, 1) - (all_noise - noise) / n_others, 0.0)
            repeat = ((angles[second] - mean) ** 2 - 0.25 / sizes[second] + noise) / REPEAT
            if angles[k] != angles[second] and sign * (own[k] * size - total * sizes[k]) > 0:
                ratio = _log_ratio(own[k], sizes[k], total / size)
                ratio += _log_ratio(total - own[k], size - sizes[k], total / size)
                evidence[region, k] = sign * max(ratio, 0.0) * noise / max(noise + between, repeat)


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
