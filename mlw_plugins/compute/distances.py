"""Squared Euclidean distances in float32: from differences if the numbers are few, and otherwise from a product."""

import threading
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from mlw_plugins.compute.simd import STRIDE, aligned, count_ones, squared_steps
from mlw_plugins.runtime.budget import MIRRORED_ROWS, WIDE_COLUMNS
from mlw_plugins.runtime.jit import compiled, inner

# Below this share of the two squared norms, the product has lost too many digits to cancellation.
_CANCELLED = np.float32(1e-3)

# Squared distances within this ratio of each other count as tied, since rounding could swap them.
TIE_RATIO = 1.001

_FEWEST_FLAGS, _MOST_NARROW = 16, 48
_CACHED_CELLS = 6144


class Points:
    """Rows prepared for distances from one set of centres after another. Duplicate rows get exactly equal ones."""

    def __init__(self, matrix: np.ndarray) -> None:
        self._matrix, self._n_numbers = matrix, count_numbers(matrix)
        self._forms: dict[int, _Narrow | _Wide] = {}

    def squared_from(self, centres: np.ndarray) -> np.ndarray:
        """Squared distances, with a row for each centre and a column for each point."""
        if centres.shape[1] != self._matrix.shape[1]:  # The kernels check no index.
            raise ValueError(f"The centres have {centres.shape[1]} coordinates, and the rows {self._matrix.shape[1]}.")
        n_numbers = count_numbers(centres, self._n_numbers)
        return self._form(n_numbers).squared_from(*_split(centres, n_numbers))

    def _form(self, n_numbers: int) -> "_Narrow | _Wide":
        if n_numbers not in self._forms:
            self._forms[n_numbers] = (_Narrow if n_numbers <= _MOST_NARROW else _Wide)(self._matrix, n_numbers)
        return self._forms[n_numbers]


class _Narrow:
    """Few numbers, held by stride of points, column and point. Their differences cost less than a product's passes."""

    def __init__(self, matrix: np.ndarray, n_numbers: int) -> None:
        self._size = len(matrix)
        self._numbers, self._flags = (_in_strides(part) for part in _split(matrix, n_numbers))

    def squared_from(self, numbers: np.ndarray, flags: np.ndarray) -> np.ndarray:
        cells = len(numbers) * self._size
        squared = aligned((cells + STRIDE,), np.float32)
        _all_steps(numbers, flags, self._numbers, self._flags, self._size, squared)
        return squared[:cells].reshape(len(numbers), self._size)


def _in_strides(matrix: np.ndarray) -> np.ndarray:
    padded = np.zeros((n_strides := -(-len(matrix) // STRIDE), STRIDE, matrix.shape[1]), matrix.dtype)
    padded.reshape(n_strides * STRIDE, matrix.shape[1])[: len(matrix)] = matrix
    strides = aligned((n_strides, matrix.shape[1], STRIDE), matrix.dtype)
    strides[:] = padded.transpose(0, 2, 1)
    return strides


class _Wide:
    """Many numbers, whose distances come from one matrix product."""

    def __init__(self, matrix: np.ndarray, n_numbers: int) -> None:
        _, first, copies = np.unique(_hashes(matrix.view(np.uint32)), return_index=True, return_inverse=True)
        # Many duplicates are multiplied once. A few are not worth a pass over every distance, and are overwritten.
        self.copies = copies if 2 * len(first) < len(matrix) else None
        self._twins = np.flatnonzero(first[copies] != np.arange(len(matrix)))
        self._originals = first[copies[self._twins]]
        self._numbers, flags = _split(matrix if self.copies is None else matrix[first], n_numbers)
        self._norms, self._flags = np.einsum("ij,ij->i", self._numbers, self._numbers), flags.T.copy()

    def squared_from(self, numbers: np.ndarray, flags: np.ndarray, products: np.ndarray | None = None) -> np.ndarray:
        products = numbers @ self._numbers.T if products is None else products
        _finish(
            products, numbers, np.einsum("ij,ij->i", numbers, numbers), flags, self._numbers, self._norms, self._flags
        )
        if self.copies is not None:
            return products.take(self.copies, axis=1)
        products[:, self._twins] = products[:, self._originals]
        return products


def count_numbers(matrix: np.ndarray, n_numbers: int = 1) -> int:
    """How many coordinates, at least so many, come before a long run of zeros and ones, such as a table's levels."""
    width = matrix.shape[1]
    for rows in (matrix[:4], matrix):  # A few rows rule most matrices out.
        if (is_number := ((rest := rows[:, n_numbers:]) != 0) & (rest != 1)).any():
            n_numbers += int(np.flatnonzero(is_number.any(axis=0))[-1]) + 1
        if width - n_numbers < max(_FEWEST_FLAGS, width // 3):
            return width
    return n_numbers


def _split(matrix: np.ndarray, n_numbers: int) -> tuple[np.ndarray, np.ndarray]:
    """The numbers; and the flags, by row and word, whose distance is a count of bits."""
    flags = np.zeros((len(matrix), -(-(matrix.shape[1] - n_numbers) // 32) * 32), bool)
    np.not_equal(matrix[:, n_numbers:], 0, out=flags[:, : matrix.shape[1] - n_numbers])
    words = np.packbits(flags).view(np.uint32).reshape(len(matrix), flags.shape[1] // 32)
    return np.ascontiguousarray(matrix[:, :n_numbers], np.float32), words


@compiled
def _all_steps(
    centres: np.ndarray, own_flags: np.ndarray, numbers: np.ndarray, flags: np.ndarray, size: int, squared: np.ndarray
) -> None:
    # The last stride runs over into the next centre's row, so it is written first. A few strides stay in cache.
    step = max(1, _CACHED_CELLS // (STRIDE * (numbers.shape[1] + flags.shape[1])))
    for first in range((len(numbers) - 1) // step * step, -1, -step):
        for c in range(len(centres)):
            for s in range(first, min(first + step, len(numbers))):
                squared_steps(centres[c], numbers[s], own_flags[c], flags[s], squared[c * size + s * STRIDE :])


class MirroredPoints(Points):
    """The distances among one set of rows, tile by tile. Each tile is asked for once, from any thread.

    The products are symmetric, so a tile leaves its blocks for the next few tiles, which then skip them.
    """

    def __init__(self, matrix: np.ndarray, tiles: Sequence[slice]) -> None:
        super().__init__(matrix)
        self._rows, self._tiles, self._step = matrix, tiles, tiles[0].stop
        form, self._reach = self._form(self._n_numbers), MIRRORED_ROWS // self._step
        is_wide = self._n_numbers == matrix.shape[1] >= WIDE_COLUMNS
        self._wide = form if is_wide and isinstance(form, _Wide) and form.copies is None else None
        self._locks, self._multiplied = [threading.Lock() for _ in tiles], [False] * len(tiles)
        self._waiting: dict[tuple[int, int], np.ndarray] = {}  # By the tile that left it and the one that takes it.

    def squared_from_tile(self, span: slice) -> np.ndarray:
        own = _split(self._rows[span], self._n_numbers)
        if self._wide is None:
            return self._form(self._n_numbers).squared_from(*own)
        tile = span.start // self._step
        products = self._take(tile, tile)
        for earlier in range(max(0, tile - self._reach), tile):
            products[:, self._tiles[earlier]] = self._take(earlier, tile).T
        return self._wide.squared_from(*own, products)

    def _take(self, giver: int, taker: int) -> np.ndarray:
        # Whoever needs a tile first multiplies it, so no thread waits for work that an interrupt has dropped.
        with self._locks[giver]:
            if not self._multiplied[giver]:
                self._multiply(giver)
                self._multiplied[giver] = True
        return self._waiting.pop((giver, taker))

    def _multiply(self, tile: int) -> None:
        span, first_original = self._tiles[tile], self._tiles[max(0, tile - self._reach)].start
        products = np.empty((span.stop - span.start, len(self._rows)), np.float32)
        for part in (slice(first_original), slice(span.start, None)):
            np.matmul(self._rows[span], self._rows[part].T, out=products[:, part])
        for later in range(tile + 1, min(tile + self._reach + 1, len(self._tiles))):
            self._waiting[tile, later] = products[:, self._tiles[later]].copy()
        self._waiting[tile, tile] = products


def _hashes(bits: np.ndarray) -> np.ndarray:
    """One for each row, from random weights that are always the same."""
    hashes = np.empty(len(bits), np.uint64)
    _hash_rows(bits, _hash_weights(bits.shape[1]), hashes)
    return hashes


@lru_cache(maxsize=8)
def _hash_weights(width: int) -> np.ndarray:
    return np.random.default_rng(0).integers(2**64, size=width, dtype=np.uint64)


@compiled
def _hash_rows(bits: np.ndarray, weights: np.ndarray, hashes: np.ndarray) -> None:
    for i in range(len(bits)):
        total = np.uint64(0)
        for j in range(len(weights)):
            total += weights[j] * np.uint64(bits[i, j] ^ bits[i, j] >> np.uint32(20))  # Round numbers end in zeros.
        hashes[i] = total


@compiled
def _finish(
    products: np.ndarray,
    centres: np.ndarray,
    own_norms: np.ndarray,
    own_flags: np.ndarray,
    points: np.ndarray,
    norms: np.ndarray,
    flags: np.ndarray,
) -> None:
    for c in range(len(centres)):
        row, own = products[c], own_norms[c]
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
        for w in range(len(flags)):
            word, words = own_flags[c, w], flags[w]
            for i in range(len(row)):
                row[i] += np.float32(count_ones(np.uint32(words[i] ^ word)))


@inner
def _between(a: np.ndarray, i: int, b: np.ndarray, k: int) -> np.float32:
    total = np.float32(0)
    for j in range(a.shape[1]):
        step = a[i, j] - b[k, j]
        total += step * step
    return total


def squared_to(centre: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Squared distances to one centre. Unlike a product's, a row's result never depends on the other rows."""
    return squared_between(centre[None], matrix, np.arange(len(matrix), dtype=np.int32)[None])[0]


def squared_between(centres: np.ndarray, matrix: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Squared distances from each centre to its own ``chosen`` rows."""
    squared = np.empty(chosen.shape, np.float32)
    _between_chosen(np.ascontiguousarray(centres), matrix, chosen, squared)
    return squared


@compiled
def _between_chosen(centres: np.ndarray, matrix: np.ndarray, chosen: np.ndarray, squared: np.ndarray) -> None:
    for c in range(len(chosen)):
        for k in range(chosen.shape[1]):
            squared[c, k] = _between(centres, c, matrix, np.int64(chosen[c, k]))  # type: ignore[arg-type]
