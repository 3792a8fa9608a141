"""Dealing the values of many columns into cells, bins and bars, in one pass."""

import numpy as np

from mlw_plugins.runtime.jit import compiled, inner

_SEARCHED = 512
_TILE = 16  # Columns that are read together, since reading down one alone would miss the cache at every row.


@compiled
def deal_columns(
    readings: np.ndarray,
    is_current: np.ndarray,
    first: int,
    usual: np.ndarray,
    starts: np.ndarray,
    points: np.ndarray,
    bins: np.ndarray,
    bars: np.ndarray,
    cells: np.ndarray,
    offsets: np.ndarray,
    heights: np.ndarray,
    moments: np.ndarray,
    sizes: np.ndarray,
    order: np.ndarray,
) -> None:
    """Fill the zeroed arrays from ``cells`` to ``sizes``, and list each bin's rows in ``order``. See `scans.columns`.

    Rows with a column's ``usual`` value are skipped, since they are often most rows and are known by subtraction.
    A value that is not finite goes to the last bin and the last bar.
    """
    rows, values = np.empty(len(readings), np.int32), np.empty(len(readings))
    homes, cursors, n_listed = np.empty(len(readings), np.int32), np.empty(sizes.shape[1], np.int64), 0
    # A length that is no power of two keeps the tile's rows from sharing lines of the cache.
    tile, reached = np.empty((min(_TILE, len(usual)), len(readings) | 8)), np.empty(len(readings), np.int32)
    for j in range(len(usual)):
        if j % _TILE == 0:
            for i in range(len(readings)):
                for k in range(min(_TILE, len(usual) - j)):
                    tile[k, i] = readings[i, np.uint64(first + j + k)]
        n_kept, skipped = 0, usual[j]
        for i, value in enumerate(tile[j % _TILE, : len(readings)]):
            rows[np.uint64(n_kept)], values[np.uint64(n_kept)] = i, value
            n_kept += value != skipped

        _search(points[starts[j] : starts[j + 1]], values[:n_kept], homes)
        _search(bars[j], values[:n_kept], reached)

        total = squares = 0.0
        for k in range(n_kept):
            value, at, side = values[k], np.uint64(starts[j] + homes[k]), is_current[np.uint64(rows[k])]
            bar, home = heights.shape[1] - 1, sizes.shape[1] - 1
            if abs(value) < np.inf:
                beyond = np.uint64(value > points[at])
                cells[side, beyond, at] += 1
                offsets[side, at] += value - points[at]
                deviation = 0.0 if side else value - skipped
                total, squares = total + deviation, squares + deviation**2
                bar, home = reached[k], bins[beyond, at]
            heights[j, bar, side] += 1
            sizes[j, home] += 1
            homes[k] = home
        moments[j, 0], moments[j, 1] = total, squares

        for home in range(len(cursors)):
            cursors[home] = n_listed
            n_listed += sizes[j, home]
        for k in range(n_kept):
            order[cursors[homes[k]]] = rows[k]
            cursors[homes[k]] += 1


@inner
def _search(ascending: np.ndarray, values: np.ndarray, places: np.ndarray) -> None:
    """The last place that is not above each value. Many searches take each step together, so none waits or branches."""
    for start in range(0, len(values), _SEARCHED):
        own, found, span = values[start : start + _SEARCHED], places[start : start + _SEARCHED], len(ascending)
        for k in range(len(own)):
            found[k] = 0
        while span > 1:
            half, span = np.int32(span >> 1), span - (span >> 1)
            for k in range(len(own)):
                found[k] += half * np.int32(ascending[np.uint32(found[k] + half)] <= own[k])
