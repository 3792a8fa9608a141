"""How far each window's share of a region lies beyond the other windows' shares of it."""

import numpy as np

from mlw_plugins.permutation.labellings import Labellings
from mlw_plugins.runtime.jit import compiled, inner

MARGIN = 1.25
REPEAT = 6.0  # The squared standard score that a window gets, at most, for repeating another's extreme.


def beyond_usual(current: np.ndarray, inside: np.ndarray, labellings: Labellings) -> np.ndarray:
    """Signed evidence by region and window, from counts whose last axis is the bits of all the words.

    It is a log likelihood ratio, divided by how much more the other windows vary than sampling would make them.
    The current window must beat the others by a `MARGIN`. Without one, a rolling reference would only ever admit
    windows below its record, and so grow tighter until every window alarmed.
    """
    sizes = labellings.sizes[1].astype(np.float64)
    counts = np.clip(labellings.centred(current, inside).reshape(-1, labellings.count), 0, sizes)
    evidence = np.zeros(counts.shape)
    # On this scale a share's sampling variance is 1 / 4n, whatever the share.
    _score_all(counts, np.arcsin(np.sqrt(counts / sizes)), sizes, float(np.sum(0.25 / sizes)), evidence)
    evidence[:, 1:] *= MARGIN
    return evidence.reshape(*inside.shape, -1)


def excess_shares(shares: np.ndarray) -> np.ndarray:
    """How far the first window's share lies outside the range of the others, along the last axis."""
    own, others = shares[..., 0], shares[..., 1:]
    return np.maximum(np.maximum(own - others.max(axis=-1), others.min(axis=-1) - own), 0)


@compiled
def _score_all(counts: np.ndarray, all_angles: np.ndarray, sizes: np.ndarray, all_noise: float, evidence: np.ndarray) -> None:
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
