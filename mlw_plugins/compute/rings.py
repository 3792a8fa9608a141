"""Rings around a centre: where to cut them, and how many current rows each labelling puts inside."""

import numpy as np

from mlw_plugins.compute.distances import TIE_RATIO
from mlw_plugins.compute.simd import tally
from mlw_plugins.permutation.labellings import WORD
from mlw_plugins.runtime.jit import compiled

_GROWTH = 1.25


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


@compiled
def place_edges(ascending: np.ndarray, grid: np.ndarray, edges: np.ndarray, cuts: np.ndarray) -> int:
    """Put an edge in the widest gap of each stretch of the grid, and return how many are distinct.

    A cluster that stands apart then ends exactly at an edge. Edges keep clear of ties, and
    ``cuts`` gets the number of values up to each. An edge beyond all the values is left out.
    """
    size, n_edges, cut = len(ascending), 0, 0
    for k in range(len(grid) - 1):
        widest, at = np.float32(-1), -1
        for i in range(max(grid[k], cut + 1), min(grid[k + 1], size)):
            gap = ascending[np.uint64(i)] - ascending[np.uint64(i - 1)]
            if gap > widest:
                widest, at = gap, i
        if at < 0:
            continue
        below = ascending[at - 1]
        edge = np.float32(max(((np.sqrt(below) + np.sqrt(ascending[at])) / 2) ** 2, below * TIE_RATIO))
        cut = at
        while cut < size and ascending[cut] <= edge:
            cut += 1
        if cut == size:
            break
        edges[n_edges], cuts[n_edges] = edge, cut
        n_edges += 1
    return n_edges


def place_rings(ascending: np.ndarray, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Edges for each row of sorted squared distances, and the rows within each. The last edge is always infinite."""
    shape = len(ascending), len(grid)
    edges, cuts = np.full(shape, np.inf, np.float32), np.full(shape, ascending.shape[1], np.int64)
    _place_all(ascending, grid, edges, cuts)
    return edges, cuts


def ring_edges(ascending: np.ndarray, grid: np.ndarray) -> np.ndarray:
    return place_rings(ascending, grid)[0]


@compiled
def _place_all(ascending: np.ndarray, grid: np.ndarray, edges: np.ndarray, cuts: np.ndarray) -> None:
    for c in range(len(ascending)):
        place_edges(ascending[c], grid, edges[c], cuts[c])


@compiled
def add_ring_counts(
    ascending: np.ndarray,
    order: np.ndarray,
    words: np.ndarray,
    edges: np.ndarray,
    inside: np.ndarray,
    current: np.ndarray,
    nearest: np.ndarray,
    farthest: np.ndarray,
) -> None:
    """Add the rows up to each edge to ``inside``, and the current ones to ``current[centre, word, edge, bit]``.

    ``nearest`` and ``farthest`` keep the extremes of each ring.
    """
    n_edges, size = edges.shape[1], ascending.shape[1]
    cuts, gathered = np.empty(n_edges, np.int64), np.empty(size, np.uint32)
    counts = np.empty(n_edges * WORD, np.int32)
    for c in range(len(edges)):
        row, start = ascending[c], 0
        for r in range(n_edges):
            stop, beyond = start, size
            while stop < beyond:
                middle = (stop + beyond) // 2
                stop, beyond = (middle + 1, beyond) if row[middle] <= edges[c, r] else (stop, middle)
            if stop > start:
                nearest[c, r], farthest[c, r] = min(nearest[c, r], row[start]), max(farthest[c, r], row[stop - 1])
            cuts[r] = start = stop
            inside[c, r] += stop
        for w in range(len(words)):
            tally(words[w], order[c], cuts, n_edges, gathered, counts)
            totals = current[c, w].reshape(-1)
            for i in range(len(counts)):
                totals[i] += counts[i]
