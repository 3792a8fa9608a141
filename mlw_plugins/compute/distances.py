"""Squared Euclidean distances from one float32 matrix product."""

import threading
from collections.abc import Sequence

import numpy as np

from mlw_plugins.permutation.labellings import mix
from mlw_plugins.runtime.budget import MIRRORED_COLUMNS, MIRRORED_ROWS
from mlw_plugins.runtime.jit import compiled

# Below this share of the two squared norms, the product has lost too many digits to cancellation.
_CANCELLED = np.float32(1e-3)

# Squared distances within this ratio of each other count as tied, since rounding could swap them.
TIE_RATIO = 1.001


class Points:
    """Rows prepared for repeated distance products. Duplicate rows get exactly equal distances."""

    def __init__(self, matrix: np.ndarray) -> None:
        hashes, norms = _hashes_and_norms(matrix, matrix.view(np.uint32))
        _, first, copies = np.unique(hashes, return_index=True, return_inverse=True)
        self._copies = copies if len(first) < len(matrix) else None
        kept = slice(None) if self._copies is None else first
        self._matrix: np.ndarray = matrix[kept]
        self._norms: np.ndarray = norms[kept]

    def squared_from(self, centres: np.ndarray) -> np.ndarray:
        """Squared distances, with a row for each centre and a column for each point."""
        products = centres @ self._matrix.T
        _finish(products, centres, self._matrix, self._norms)
        return products if self._copies is None else products.take(self._copies, axis=1)


class MirroredPoints(Points):
    """The distances among one set of rows, tile by tile. Each tile is asked for once, from any thread.

    The products are symmetric, so a tile leaves its blocks for the next few tiles, which then skip them.
    """

    def __init__(self, matrix: np.ndarray, tiles: Sequence[slice]) -> None:
        super().__init__(matrix)
        self._rows, self._tiles, self._step = matrix, tiles, tiles[0].stop
        worthwhile = self._copies is None and matrix.shape[1] >= MIRRORED_COLUMNS
        self._reach = MIRRORED_ROWS // self._step if worthwhile else 0
        self._locks, self._multiplied = [threading.Lock() for _ in tiles], [False] * len(tiles)
        self._waiting: dict[tuple[int, int], np.ndarray] = {}  # By the tile that left it and the one that takes it.

    def squared_from_tile(self, span: slice) -> np.ndarray:
        if not self._reach:
            return self.squared_from(self._rows[span])
        tile = span.start // self._step
        products = self._take(tile, tile)
        for earlier in range(max(0, tile - self._reach), tile):
            products[:, self._tiles[earlier]] = self._take(earlier, tile).T
        _finish(products, self._rows[span], self._rows, self._norms)
        return products

    def _take(self, giver: int, taker: int) -> np.ndarray:
        # Whoever needs a tile first multiplies it, so no thread waits for work that an interrupt has dropped.
        with self._locks[giver]:
            if not self._multiplied[giver]:
                self._multiply(giver)
                self._multiplied[giver] = True
        return self._waiting.pop((giver, taker))

    def _multiply(self, tile: int) -> None:
        span, first_given = self._tiles[tile], self._tiles[max(0, tile - self._reach)].start
        products = np.empty((span.stop - span.start, len(self._rows)), np.float32)
        for part in (slice(first_given), slice(span.start, None)):
            np.matmul(self._rows[span], self._rows[part].T, out=products[:, part])
        for later in range(tile + 1, min(tile + self._reach + 1, len(self._tiles))):
            self._waiting[tile, later] = products[:, self._tiles[later]].copy()
        self._waiting[tile, tile] = products


@compiled
def _hashes_and_norms(matrix: np.ndarray, bits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    hashes, norms = np.empty(len(matrix), np.uint64), np.empty(len(matrix), np.float32)
    for i in range(len(matrix)):
        total, norm = np.uint64(0), np.float32(0)
        for j in range(matrix.shape[1]):
            total += mix(np.uint64(j + 1) << np.uint64(32) | np.uint64(bits[i, j]))
            norm += matrix[i, j] * matrix[i, j]
        hashes[i], norms[i] = total, norm
    return hashes, norms


@compiled
def _finish(products: np.ndarray, centres: np.ndarray, points: np.ndarray, norms: np.ndarray) -> None:
    for c in range(len(centres)):
        row, own = products[c], np.float32(0)
        for j in range(centres.shape[1]):
            own += centres[c, j] * centres[c, j]
        for start in range(0, len(row), 256):
            part, part_norms = row[start : start + 256], norms[start : start + 256]
            doubtful = np.int32(0)
            for i in range(len(part)):
                both = own + part_norms[i]
                part[i] = both - (part[i] + part[i])
                doubtful |= np.int32(part[i] <= _CANCELLED * both)
            if doubtful:
                for i in range(len(part)):
                    if part[i] <= _CANCELLED * (own + part_norms[i]):
                        part[i] = _between(centres, c, points, start + i)


@compiled
def _between(a: np.ndarray, i: int, b: np.ndarray, k: int) -> np.float32:
    total = np.float32(0)
    for j in range(a.shape[1]):
        step = a[i, j] - b[k, j]
        total += step * step
    return total


@compiled
def squared_to(centre: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Squared distances to one centre. Unlike a product's, a row's result never depends on the other rows."""
    centres, squared = centre.reshape(1, -1), np.empty(len(matrix), np.float32)
    for i in range(len(matrix)):
        squared[i] = _between(centres, 0, matrix, i)
    return squared
