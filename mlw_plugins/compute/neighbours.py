"""Nearest neighbours, with ties broken at random so that a row's position cannot matter."""

import numpy as np

from mlw_plugins.compute.distances import TIE_RATIO, Points
from mlw_plugins.permutation.labellings import mix
from mlw_plugins.runtime.jit import compiled

_LANES = 128
_FARTHEST = 0x7F800000  # The bits of infinity.
_TIED_KEYS = int(2**24 * (TIE_RATIO - 1)) + 1  # The most by which the bits of tied distances differ.


def nearest_others(squared: np.ndarray, first_row: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The k nearest others of consecutive rows that start at ``first_row``, and the squared distance to the last."""
    neighbours, reaches = np.empty((len(squared), k), np.int32), np.empty(len(squared), np.float32)
    buffers = np.empty(_LANES, np.int32), np.empty(k + 1, np.int32), np.empty(squared.shape[1], np.int32)
    _choose_nearest(squared, squared.view(np.int32), first_row, buffers, neighbours, reaches)
    return neighbours, reaches


@compiled
def _choose_nearest(
    squared: np.ndarray,
    keys: np.ndarray,
    first_row: int,
    buffers: tuple[np.ndarray, ...],
    neighbours: np.ndarray,
    reaches: np.ndarray,
) -> None:
    """Distances are compared as the integers ``keys``, whose minima vectorise."""
    (minima, best, near), size, k = buffers, keys.shape[1], neighbours.shape[1]
    for c in range(len(keys)):
        # Each lane takes every 128th distance. Only lanes with one of the least minima can hold a neighbour.
        row, own, n_near = keys[c], first_row + c, 0
        for lane in range(len(minima)):
            minima[lane] = _FARTHEST
        for start in range(0, size, len(minima)):
            part = row[start : start + len(minima)]
            for lane in range(len(part)):
                minima[lane] = min(minima[lane], part[lane])
        for place in range(len(best)):
            best[place] = _FARTHEST
        for lane in range(len(minima)):
            _insert(best, minima[lane])
        limit = best[k] + _TIED_KEYS
        for place in range(len(best)):
            best[place] = _FARTHEST
        for lane in range(len(minima)):
            for i in range(lane, size if minima[lane] <= limit else 0, len(minima)):
                if row[i] <= limit:
                    near[n_near], n_near = i, n_near + 1
                    _insert(best, row[i])

        reach, n_sure, n_tied = np.int32(best[k]).view(np.float32), 0, 0
        for at in range(n_near):
            i = near[at]
            if i != own and squared[c, i] * TIE_RATIO < reach and n_sure < k:
                neighbours[c, n_sure], n_sure = i, n_sure + 1
            elif i != own and squared[c, i] <= reach * TIE_RATIO:
                near[n_tied], n_tied = i, n_tied + 1
        for place in range(n_sure, k):
            pick = np.int64(mix(np.uint64(own * k + place + 1)) % np.uint64(n_tied))
            n_tied -= 1
            neighbours[c, place], near[pick] = near[pick], near[n_tied]
        reaches[c] = reach


@compiled
def _insert(ascending: np.ndarray, value: int) -> None:
    """Keep the least values."""
    place = len(ascending) - 1
    if value < ascending[place]:
        while place and ascending[place - 1] > value:
            ascending[place] = ascending[place - 1]
            place -= 1
        ascending[place] = value


def nearest_anchors(anchors: np.ndarray, matrix: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's k nearest anchors, nearest first, and the squared distance to the last of them."""
    # Blocks of a large pool hold one sample each, so rounding must not be what breaks a tie.
    handicaps = (1 + (TIE_RATIO - 1) * (np.arange(len(anchors)) * 0.6180339887 % 1)).astype(np.float32)
    nearest, reaches = np.empty((len(matrix), k), np.int32), np.empty(len(matrix), np.float32)
    points, step = Points(anchors), int(np.clip(anchors.shape[1], 48, 256))
    for start in range(0, len(matrix), step):
        part = slice(start, start + step)
        _keep_nearest(points.squared_from(matrix[part]), handicaps, nearest[part], reaches[part])
    return nearest, reaches


@compiled
def _keep_nearest(squared: np.ndarray, handicaps: np.ndarray, nearest: np.ndarray, reaches: np.ndarray) -> None:
    k = nearest.shape[1]
    best = np.empty(k, np.float32)
    for row in range(len(squared)):
        best[:] = np.inf
        for start in range(0, len(handicaps), 64):
            part, worst, closer = squared[row, start : start + 64], best[k - 1], np.int32(0)
            for i in range(len(part)):
                closer |= np.int32(part[i] < worst)
            for i in range(len(part) if closer else 0):
                value = part[i] * handicaps[start + i]
                if value < worst:
                    place = k - 1
                    while place and best[place - 1] > value:
                        best[place], nearest[row, place] = best[place - 1], nearest[row, place - 1]
                        place -= 1
                    best[place], nearest[row, place] = value, start + i
                    worst = best[k - 1]
        reaches[row] = best[k - 1]
