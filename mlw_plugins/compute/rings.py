"""Rings around a centre: where to cut them, and how many current rows each labelling puts inside."""

import numpy as np

from mlw_plugins.compute.distances import TIE_RATIO
from mlw_plugins.compute.simd import GROUP, add_labels
from mlw_plugins.permutation.labellings import WORD
from mlw_plugins.runtime.jit import compiled, inner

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


@inner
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


def group_words(words: np.ndarray) -> np.ndarray:
    """Label words by group of labellings, row and word, as `add_ring_counts` reads them."""
    per_group = GROUP // WORD
    padded = np.pad(words, [(0, -len(words) % per_group), (0, 0)])
    return np.ascontiguousarray(padded.reshape(-1, per_group, words.shape[1]).transpose(0, 2, 1))


def add_ring_counts(squared: np.ndarray, groups: np.ndarray, edges: np.ndarray, *totals: np.ndarray) -> None:
    """Add rows to the totals: all up to each edge; the current ones, by centre, word, edge and bit; and the nearest
    and the farthest in each ring. Nothing is sorted, as each row goes straight to its ring's counters.
    """
    n_rings = edges.shape[1]
    spare = np.zeros(n_rings * GROUP + 64, np.uint8)
    counters = spare[-spare.ctypes.data % 64 :][: n_rings * GROUP].reshape(n_rings, GROUP)  # On whole cache lines.
    buffers = np.empty(squared.shape[1], np.int32), counters, np.zeros((n_rings, GROUP), np.int32)
    _add_all(squared, groups, edges, *buffers, np.zeros(n_rings, np.int64), *totals)


@compiled
def _add_all(
    squared: np.ndarray,
    groups: np.ndarray,
    edges: np.ndarray,
    rings: np.ndarray,
    counters: np.ndarray,
    sums: np.ndarray,
    sizes: np.ndarray,
    inside: np.ndarray,
    current: np.ndarray,
    nearest: np.ndarray,
    farthest: np.ndarray,
) -> None:
    n_rings = edges.shape[1]
    for c in range(len(edges)):
        row, least, most = squared[c], nearest[c], farthest[c]
        _find_rings(row, edges[c], rings)
        for i in range(len(row)):
            ring = np.uint32(rings[i])
            least[ring], most[ring] = min(least[ring], row[i]), max(most[ring], row[i])
        for g in range(len(groups)):
            words = groups[g]
            for r in range(n_rings):
                sizes[r] = 0
            for i in range(len(row)):
                ring = np.uint32(rings[i])
                add_labels(counters, ring, words, i)
                sizes[ring] += 1
                if not sizes[ring] & 127:  # Before a byte can overflow.
                    _move(counters[ring], sums[ring])
            for r in range(n_rings):
                _move(counters[r], sums[r])
                for lane in range(GROUP if r else 0):
                    sums[r, lane] += sums[r - 1, lane]
            for w in range(min(GROUP // WORD, current.shape[1] - g * (GROUP // WORD))):
                totals = current[c, g * (GROUP // WORD) + w]
                for r in range(n_rings):
                    for bit in range(WORD):
                        totals[r, bit] += sums[r, w * WORD + bit]
            for r in range(n_rings):
                for lane in range(GROUP):
                    sums[r, lane] = 0
        size = 0
        for r in range(n_rings):
            size += sizes[r]
            inside[c, r] += size


@inner
def _find_rings(squared: np.ndarray, edges: np.ndarray, rings: np.ndarray) -> None:
    """Counting the edges below each value vectorises, which a binary search does not."""
    for start in range(0, len(squared), 1024):
        part, own = squared[start : start + 1024], rings[start : start + 1024]
        for i in range(len(part)):
            own[i] = 0
        for r in range(0, len(edges), 4):
            last = len(edges) - 1  # It is infinite.
            a, b, c, d = edges[r], edges[min(r + 1, last)], edges[min(r + 2, last)], edges[min(r + 3, last)]
            for i in range(len(part)):
                own[i] += np.int32(part[i] > a) + np.int32(part[i] > b) + np.int32(part[i] > c) + np.int32(part[i] > d)


@inner
def _move(counters: np.ndarray, sums: np.ndarray) -> None:
    for lane in range(len(sums)):
        sums[lane] += counters[lane]
        counters[lane] = 0
