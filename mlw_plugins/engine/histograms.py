"""Wasserstein distances between weighted values, each a point or spread evenly over an interval."""

import numpy as np

from mlw_plugins.jit import compiled


@compiled
def histogram_wasserstein(starts: np.ndarray, ends: np.ndarray, x: np.ndarray, y: np.ndarray, p: float) -> np.ndarray:
    """The distance for each row of the cumulative masses ``x`` and ``y``, which both end at 1.

    Bin r runs from ``starts[r]`` to ``ends[r]``, and the bins are in order.
    """
    distances = np.zeros(len(x))
    for k in range(len(x)):
        # Any other order is measured against the longest step, so that a high power cannot underflow.
        longest = 1.0 if p == 2 else _walk(starts, ends, x[k], y[k], np.inf, 1.0)
        if longest > 0:
            distances[k] = longest * _walk(starts, ends, x[k], y[k], p, 1 / longest) ** (1 / p)
    return distances


@compiled
def _walk(starts: np.ndarray, ends: np.ndarray, x: np.ndarray, y: np.ndarray, p: float, scale: float) -> float:
    """Integrate the gap between the two quantile functions to the power p, or find the widest gap."""
    i = j = 0
    level = x_below = y_below = total = 0.0
    while i < len(x) and j < len(y):
        top = min(x[i], y[j])
        if top > level + 1e-13:  # A thinner slice is rounding in the cumulative sums.
            x_slope, y_slope = (ends[i] - starts[i]) / (x[i] - x_below), (ends[j] - starts[j]) / (y[j] - y_below)
            first = scale * ((starts[i] - starts[j]) + (x_slope * (level - x_below) - y_slope * (level - y_below)))
            if i == j and x[i] == y[j] and x_below == y_below:
                first = x_slope = y_slope = 0.0
            last = first + scale * (x_slope - y_slope) * (top - level)
            if p == 2:
                total += (top - level) * (first * first + first * last + last * last) / 3
            elif p == np.inf:
                total = max(total, abs(first), abs(last))
            elif abs(last - first) < 1e-9:
                total += (top - level) * abs(first) ** p
            else:
                total += (top - level) * (last * abs(last) ** p - first * abs(first) ** p) / ((p + 1) * (last - first))
        level = top
        if x[i] <= y[j]:
            x_below, i = x[i], i + 1
        else:
            y_below, j = y[j], j + 1
    return total
