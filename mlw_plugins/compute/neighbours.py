"""Nearest neighbours, with ties broken at random so that a row's position cannot matter."""

import numpy as np

from mlw_plugins.compute.distances import TIE_RATIO, Points
from mlw_plugins.compute.simd import keep_least
from mlw_plugins.permutation.labellings import WORD, mix
from mlw_plugins.runtime.jit import compiled, inner
from mlw_plugins.runtime.workers import steps

_LANES = 128
_FARTHEST = 0x7F800000  # The bits of infinity.
_TIED_KEYS = int(2**24 * (TIE_RATIO - 1)) + 1  # The most by which the bits of tied distances differ.


def nearest_others(squared: np.ndarray, first_row: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The k nearest others of consecutive rows that start at ``first_row``, and the squared distance to the last."""
    neighbours, reaches = np.empty((len(squared), k), np.int32), np.empty(len(squared), np.float32)
    _choose_nearest(squared, squared.view(np.int32), first_row, *_buffers(k + 1, squared.shape[1]), neighbours, reaches)
    return neighbours, reaches


def nearest_anchors(anchors: np.ndarray, matrix: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest anchor, and the squared distance to its k-th nearest."""
    # Blocks of a large pool hold one sample each, so rounding must not be what breaks a tie.
    handicaps = (1 + (TIE_RATIO - 1) * (np.arange(len(anchors)) * 0.6180339887 % 1)).astype(np.float32)
    nearest, reaches = np.empty(len(matrix), np.int32), np.empty(len(matrix), np.float32)
    points, buffers = Points(anchors), _buffers(k, len(anchors))
    for part in steps(len(matrix), int(np.clip(anchors.shape[1], 96, 256))):
        squared = points.squared_from(matrix[part])
        squared *= handicaps
        _find_nearest(squared.view(np.int32), *buffers, nearest[part], reaches[part].view(np.int32))
    return nearest, reaches


def _buffers(k: int, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`keep_least` fills 32 places, of which the first k are read. Lanes must well outnumber those."""
    lanes = _LANES if size > 4096 or k > 16 else _LANES // 2
    return np.empty(lanes, np.int32), np.empty(WORD, np.int32)[:k], np.empty((2, size), np.int32)


@inner
def _gather_near(keys: np.ndarray, minima: np.ndarray, best: np.ndarray, near: np.ndarray) -> int:
    """Put the least keys in ``best``, and the places of those and of a few more in ``near``. Return how many.

    The keys are the bits of distances, since the minima of integers vectorise. Each lane takes every so many, and
    only a lane with one of the least minima can hold one of the least keys.
    """
    for lane in range(len(minima)):
        minima[lane] = _FARTHEST
    for start in range(0, len(keys), len(minima)):
        part = keys[start : start + len(minima)]
        for lane in range(len(part)):
            minima[lane] = min(minima[lane], part[lane])
    keep_least(minima, len(minima), best)
    limit, n_near = best[len(best) - 1] + _TIED_KEYS, 0
    for lane in range(len(minima)):
        for i in range(lane, len(keys) if minima[lane] <= limit else 0, len(minima)):
            near[0, np.uint64(n_near)], near[1, np.uint64(n_near)] = i, keys[np.uint64(i)]
            n_near += keys[np.uint64(i)] <= limit
    keep_least(near[1], n_near, best)
    return n_near


@compiled
def _find_nearest(
    keys: np.ndarray, minima: np.ndarray, best: np.ndarray, near: np.ndarray, nearest: np.ndarray, reaches: np.ndarray
) -> None:
    for c in range(len(keys)):
        _gather_near(keys[c], minima, best, near)
        at = 0
        while near[1, at] != best[0]:
            at += 1
        nearest[c], reaches[c] = near[0, at], best[len(best) - 1]


@compiled
def _choose_nearest(
    squared: np.ndarray,
    keys: np.ndarray,
    first_row: int,
    minima: np.ndarray,
    best: np.ndarray,
    near: np.ndarray,
    neighbours: np.ndarray,
    reaches: np.ndarray,
) -> None:
    k = neighbours.shape[1]
    for c in range(len(keys)):
        own, n_near = first_row + c, _gather_near(keys[c], minima, best, near)
        reach, n_sure, n_tied = np.int32(best[k]).view(np.float32), 0, 0
        for at in range(n_near):
            i = near[0, at]
            if i != own and squared[c, i] * TIE_RATIO < reach and n_sure < k:
                neighbours[c, n_sure], n_sure = i, n_sure + 1
            elif i != own and squared[c, i] <= reach * TIE_RATIO:
                near[0, n_tied], n_tied = i, n_tied + 1
        for place in range(n_sure, k):
            pick = np.int64(mix(np.uint64(own * k + place + 1)) % np.uint64(n_tied))
            n_tied -= 1
            neighbours[c, place], near[0, pick] = near[0, pick], near[0, n_tied]
        reaches[c] = reach
