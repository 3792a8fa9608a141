"""Nearest neighbours, with ties broken at random so that a row's position cannot matter."""

import numpy as np

from mlw_plugins.compute.distances import TIE_RATIO, Points
from mlw_plugins.permutation.labellings import mix
from mlw_plugins.runtime.jit import compiled


@compiled
def nearest_others(ascending: np.ndarray, order: np.ndarray, first_row: int, k: int) -> np.ndarray:
    """The k nearest for consecutive rows that start at ``first_row``, from their sorted distances."""
    neighbours, tied = np.empty((len(order), k), np.int32), np.empty(order.shape[1], np.int32)
    for c in range(len(order)):
        own, reach, n_sure, n_tied = first_row + c, ascending[c, k], 0, 0
        for i in range(order.shape[1]):
            if ascending[c, i] > reach * TIE_RATIO:
                break
            if order[c, i] == own:
                continue
            if ascending[c, i] * TIE_RATIO < reach and n_sure < k:
                neighbours[c, n_sure] = order[c, i]
                n_sure += 1
            else:
                tied[n_tied] = order[c, i]
                n_tied += 1
        for place in range(n_sure, k):
            pick = np.int64(mix(np.uint64(own * k + place + 1)) % np.uint64(n_tied))
            n_tied -= 1
            neighbours[c, place], tied[pick] = tied[pick], tied[n_tied]
    return neighbours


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
