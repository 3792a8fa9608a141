"""Dealing the values of many columns into cells, bins and bars, in one pass."""

import numpy as np

from mlw_plugins.runtime.jit import compiled


@compiled
def deal_columns(
    readings: np.ndarray,
    is_current: np.ndarray,
    columns: np.ndarray,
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
    """Add to the arrays from ``cells`` to ``sizes``, and list each bin's rows in ``order``. See `scans.columns`.

    Rows with a column's ``usual`` value are skipped, since they are often most rows and are known by subtraction.
    A value that is not finite goes to the last bin and the last bar.
    """
    rows, values = np.empty(len(readings), np.int32), np.empty(len(readings))
    homes, cursors, n_listed = np.empty(len(readings), np.int32), np.empty(sizes.shape[1], np.int64), 0
    for j in range(len(columns)):
        n_kept, column, skipped = 0, np.uint64(columns[j]), usual[j]
        for i in range(len(readings)):
            value = readings[i, column]
            rows[np.uint64(n_kept)], values[np.uint64(n_kept)] = i, value
            n_kept += value != skipped

        # All values take each step of a binary search together, so that none waits for its own last step.
        span = starts[j + 1] - starts[j]
        for k in range(n_kept):
            homes[k] = starts[j]
        while span > 1:
            half = span // 2
            for k in range(n_kept):
                homes[k] += half * (points[np.uint64(homes[k] + half)] <= values[k])
            span -= half

        for k in range(n_kept):
            value, at, side = values[k], np.uint64(homes[k]), is_current[np.uint64(rows[k])]
            bar, home = heights.shape[1] - 1, sizes.shape[1] - 1
            if abs(value) < np.inf:
                beyond = np.uint64(value > points[at])
                cells[side, beyond, at] += 1
                offsets[side, at] += value - points[at]
                moments[j, side, 0] += value - skipped
                moments[j, side, 1] += (value - skipped) ** 2
                bar, home = -1, bins[beyond, at]
                for edge in range(bars.shape[1]):
                    bar += bars[j, edge] <= value
            heights[j, bar, side] += 1
            sizes[j, home] += 1
            homes[k] = home

        for home in range(len(cursors)):
            cursors[home] = n_listed
            n_listed += sizes[j, home]
        for k in range(n_kept):
            order[cursors[homes[k]]] = rows[k]
            cursors[homes[k]] += 1
