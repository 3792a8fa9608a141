"""Rings around a centre: where to cut them, and which rows lie in each.

Rows are never sorted. They are dealt into narrow buckets of distance, and only a bucket with an edge in it is split.
"""

from typing import NamedTuple

import numpy as np

from mlw_plugins.compute.distances import TIE_RATIO
from mlw_plugins.runtime.jit import compiled, inner

_GROWTH = 1.25
# A bucket spans 1 / 128 of the way to a typical row, in the logarithm of the distance, and at least 0.05%.
_FINEST, _DROPPED_BITS = 2**19, 16
_FIRST_CODE = int(np.float32(_FINEST).view(np.int32)) >> _DROPPED_BITS
_ONE = int(np.float32(1).view(np.int32))
_SIDE = 11 * 128 + 2  # Buckets on each side of that row.
_ROUNDING = np.float32(1.00001)  # Distances within this ratio have no gap between them.


class Rings(NamedTuple):
    """All by centre. An empty ring's nearest row is at infinity, and its farthest at minus infinity."""

    edges: np.ndarray  # Ascending squared distances. The last is always infinite.
    order: np.ndarray  # The rows, ring after ring.
    inside: np.ndarray  # The rows up to each edge.
    nearest: np.ndarray
    farthest: np.ndarray


def inner_grid(size: int) -> np.ndarray:
    """Ranks that grow geometrically up to half the rows. One edge falls between each two."""
    ranks = [min(2, size - 1)]
    while ranks[-1] <= size // 2:
        ranks.append(min(size // 2 + 1, max(ranks[-1] + 1, round(ranks[-1] * _GROWTH))))
    return np.array(ranks)


def full_grid(size: int) -> np.ndarray:
    """Ranks over all the rows, dense in both tails."""
    inner = inner_grid(size)
    middle = np.linspace(0, size, 17)[3:-3].round().astype(np.int64)
    tails = inner[inner < middle[0]]
    return np.unique(np.concatenate([tails, middle, size + 1 - tails[::2]])).clip(1, size)


def place_rings(squared: np.ndarray, grid: np.ndarray) -> Rings:
    """Put an edge in the widest gap of each stretch of the grid, so that a cluster which stands apart ends at one.

    Edges keep clear of ties. A stretch with no gap gets none, and the edges that are left over are infinite.
    """
    return _rings(squared, grid, np.full((len(squared), len(grid)), np.inf, np.float32))


def fill_rings(squared: np.ndarray, edges: np.ndarray) -> Rings:
    """The rings with these edges."""
    return _rings(squared, np.zeros(0, np.int64), edges)


def _rings(squared: np.ndarray, grid: np.ndarray, edges: np.ndarray) -> Rings:
    extremes = np.empty((2, *edges.shape), np.float32)
    rings = Rings(edges, np.empty(squared.shape, np.int32), np.empty(edges.shape, np.int64), *extremes)
    few = np.sort(squared[:, :: max(1, squared.shape[1] // 15)], axis=1)
    typical = few[:, few.shape[1] * 4 // 5].copy()
    typical[typical == 0] = squared[typical == 0].max(axis=1)
    # Buckets follow that row, so that the unit changes nothing. The factor keeps its ties off a bucket's border.
    scales = np.float32(0.987) / np.maximum(typical, np.float32(1e-30))
    buckets, (stops, firsts) = np.empty(squared.shape[1], np.uint16), np.empty((2, 2 * _SIDE + 2), np.uint32)
    _fill_all(squared, scales, grid, buckets, stops, firsts, *rings)
    return rings


@compiled
def _fill_all(
    squared: np.ndarray,
    scales: np.ndarray,
    grid: np.ndarray,
    buckets: np.ndarray,
    stops: np.ndarray,
    firsts: np.ndarray,
    edges: np.ndarray,
    orders: np.ndarray,
    inside: np.ndarray,
    nearest: np.ndarray,
    farthest: np.ndarray,
) -> None:
    size, one = squared.shape[1], np.uint32(1)
    for c in range(len(squared)):
        row, order, scale = squared[c], orders[c], scales[c]
        for i in range(size):
            buckets[i] = _bucket(row[i] * scale)
        for b in range(len(stops)):
            stops[b] = 0
        for i in range(size):
            stops[buckets[i]] += one
        total, n_held = np.uint32(0), 0
        for b in range(len(stops)):
            firsts[np.uint64(n_held)], n_held = total, n_held + (stops[b] > 0)
            stops[b], total = total, np.uint32(total + stops[b])
        for i in range(size):
            place = stops[buckets[i]]
            order[place], stops[buckets[i]] = i, place + one

        # A bucket's first row stands for it.
        b, n_edges, below = 1, 0, row[order[0]]
        for k in range(1, len(grid)):
            widest, lower, upper = np.float32(0), below, below
            while b < n_held and firsts[b] < grid[k]:
                above = row[np.uint32(order[firsts[b]])]
                if (above - below > widest) & (above > below * _ROUNDING) & (firsts[b] >= grid[0]):
                    widest, lower, upper = above - below, below, above
                b, below = b + 1, above
            if widest > 0:
                edges[c, n_edges] = max(((np.sqrt(lower) + np.sqrt(upper)) / 2) ** 2, lower * TIE_RATIO)
                n_edges += 1

        start = 0
        for r in range(edges.shape[1]):
            edge, cut = edges[c, r], size
            if edge < np.inf:
                own = _bucket(edge * scale)
                cut = max(start, int(stops[own - 1]))
                for i in range(cut, int(stops[own])):
                    moved = order[i]
                    order[i], order[cut] = order[cut], moved
                    cut += row[np.uint32(moved)] <= edge
            least, most = np.float32(np.inf), np.float32(-np.inf)
            if cut > start:  # A ring's extremes lie in its first bucket and its last.
                for i in range(start, min(cut, int(stops[buckets[order[start]]]))):
                    least = min(least, row[np.uint32(order[i])])
                for i in range(max(start, int(stops[buckets[order[cut - 1]] - 1])), cut):
                    most = max(most, row[np.uint32(order[i])])
            inside[c, r], nearest[c, r], farthest[c, r], start = cut, least, most, cut


@inner
def _bucket(ratio: np.float32) -> np.int32:
    """A float's bits are about its logarithm. The bucket is in turn the logarithm of how far those are from 1's."""
    offset = np.int32(np.float32(ratio).view(np.int32) - _ONE)
    size = np.int32(np.int32(abs(offset)) + np.int32(_FINEST))
    code = np.int32((np.float32(size).view(np.int32) >> _DROPPED_BITS) - _FIRST_CODE)
    return np.int32(_SIDE + 1 + code) if offset >= 0 else np.int32(_SIDE - code)
