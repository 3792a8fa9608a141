"""A radix sort of non-negative float32 rows, on their bits."""

import numpy as np

from mlw_plugins.runtime.jit import compiled, inner


def sort_rows(squared: np.ndarray) -> np.ndarray:
    """Sort each row in place, and return the column that each value came from."""
    order = np.empty(squared.shape, dtype=np.int32)
    _sort_rows(squared.view(np.uint32), order, np.empty((2, order.shape[1]), np.uint64), np.empty((3, 2048), np.uint32))
    return order


@compiled
def _sort_rows(rows: np.ndarray, orders: np.ndarray, items: np.ndarray, digits: np.ndarray) -> None:
    size = rows.shape[1]
    here, there, low, middle, high = items[0], items[1], digits[0], digits[1], digits[2]
    one, half = np.uint32(1), np.uint64(32)
    for row in range(rows.shape[0]):
        keys, order = rows[row], orders[row]

        # Only the span of the non-zero keys needs digits, and short digits keep the tables in cache.
        floor, top = np.uint32(0xFFFFFFFF), np.uint32(0)
        for i in range(size):
            floor, top = min(floor, np.uint32(keys[i] - one)), max(top, keys[i])
        floor = min(floor, top)
        bits = np.uint64(1)
        while np.uint64(top - floor) >> (np.uint64(3) * bits):
            bits += np.uint64(1)
        mask = (np.uint64(1) << bits) - np.uint64(1)
        first, second, third = half, half + bits, half + bits + bits

        for digit in range(np.int64(mask) + 1):
            low[digit] = middle[digit] = high[digit] = 0
        for i in range(size):
            here[i] = np.uint64(max(keys[i], floor) - floor) << half | np.uint64(i)
        for i in range(size):
            item = here[i]
            low[item >> first & mask] += one
            middle[item >> second & mask] += one
            high[item >> third] += one
        a = b = c = np.uint32(0)
        for digit in range(np.int64(mask) + 1):
            low[digit], a = a, np.uint32(a + low[digit])
            middle[digit], b = b, np.uint32(b + middle[digit])
            high[digit], c = c, np.uint32(c + high[digit])

        _scatter(here, there, low, first, mask)
        _scatter(there, here, middle, second, mask)
        _scatter(here, there, high, third, mask)
        for i in range(size):
            key = np.uint32(there[i] >> half)
            keys[i] = key + floor if key else 0
            order[i] = np.int32(there[i])


@inner
def _scatter(source: np.ndarray, target: np.ndarray, cursors: np.ndarray, shift: np.uint64, mask: np.uint64) -> None:
    for i in range(len(source)):
        item = source[i]
        digit = item >> shift & mask
        place = cursors[digit]
        cursors[digit] = place + np.uint32(1)
        target[place] = item
