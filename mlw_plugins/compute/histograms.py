"""Wasserstein distances between weighted values, each a point or spread evenly over an interval."""

import numpy as np

from mlw_plugins.runtime.jit import compiled, inner


@compiled
def histogram_wasserstein(starts: np.ndarray, ends: np.ndarray, x: np.ndarray, y: np.ndarray, p: float) -> float:
    """The distance between cumulative masses ``x`` and ``y`` that both end at 1.

    Bin r runs from ``starts[r]`` to ``ends[r]``, and the bins are in order.
    """
    # Any other order is measured against the longest step, so that a high power cannot underflow.
    longest = 1.0 if p == 2 else _walk(starts, ends, x, y, np.inf, 1.0)
    return longest * _walk(starts, ends, x, y, p, 1 / longest) ** (1 / p) if longest > 0 else 0.0


@compiled
def counted_wasserstein(
    starts: np.ndarray, ends: np.ndarray, inside: np.ndarray, current: np.ndarray, count: int, p: float
) -> np.ndarray:
    """The distance for each centre and labelling, from the cumulative counts that `count_rings` makes."""
    distances, (n_centres, _, n_rings, word) = np.empty((len(starts), count)), current.shape
    x, y = np.empty(n_rings), np.empty(n_rings)
    for c in range(n_centres):
        size, used = inside[c, n_rings - 1], 1
        while inside[c, used - 1] < size:
            used += 1
        own_starts, own_ends, own_x, own_y = starts[c], ends[c], x[:used], y[:used]
        for labelling in range(count):
            w, bit = divmod(labelling, word)
            per_current, per_reference = 1 / current[c, w, used - 1, bit], 1 / (size - current[c, w, used - 1, bit])
            for r in range(used):
                x[r], y[r] = (inside[c, r] - current[c, w, r, bit]) * per_reference, current[c, w, r, bit] * per_current
            distances[c, labelling] = histogram_wasserstein(own_starts, own_ends, own_x, own_y, p)
    return distances


@compiled
def make_cumulative(inside: np.ndarray, current: np.ndarray) -> None:
    """Move centred counts until no ring holds a negative number of either sample."""
    for c in range(len(current)):
        for w in range(current.shape[1]):
            for r in range(1, current.shape[2]):
                mass = inside[c, r] - inside[c, r - 1]
                for bit in range(current.shape[3]):
                    before = current[c, w, r - 1, bit]
                    current[c, w, r, bit] = min(max(current[c, w, r, bit], before), before + mass)


def local_wasserstein(starts: np.ndarray, ends: np.ndarray, inside: np.ndarray, current: np.ndarray) -> np.ndarray:
    """An approximation to `counted_wasserstein` of order 2, at a hundredth of its cost.

    Each edge is taken alone. A share D, the gap between the two distribution functions, must cross it. All of it
    jumps the empty space g between the two rings. Their middles are w apart and their mean mass is q, so the share
    travels about w D / q: over several rings, if it outweighs them, as a small cluster does. The edge costs
    g^2 max(D, D^2 / q) + (w^2 - g^2) D^2 / q.
    """
    masses, centre = np.diff(inside, prepend=0), np.arange(len(inside))[:, None]
    below = np.maximum.accumulate((masses > 0) * np.arange(inside.shape[1]), axis=1)[:, :-1]  # Past empty rings.
    jumps = np.square(ends[centre, below] - starts[:, 1:])
    strides = np.square((starts + ends)[centre, below] - (starts + ends)[:, 1:]) / 4
    weights = np.array([jumps, strides - jumps]) * (masses[:, 1:] > 0)
    scale = weights.max() or 1.0  # Float32 must hold the weights of a nearly flat kernel too.
    shares = (masses[centre, below] + masses[:, 1:] + 1e-9) / (2 * inside[:, -1:])
    costs = np.zeros((len(inside), current.shape[1], current.shape[3]), np.float32)
    weights, shares = (np.ascontiguousarray(part, np.float32) for part in (weights / scale, shares))
    _add_edge_costs(weights, shares, inside, current, np.empty((2, current.shape[3])), costs)
    return np.sqrt(costs.reshape(len(inside), -1)) * np.sqrt(scale)


@compiled
def _add_edge_costs(
    weights: np.ndarray,
    shares: np.ndarray,
    inside: np.ndarray,
    current: np.ndarray,
    buffer: np.ndarray,
    costs: np.ndarray,
) -> None:
    (n_centres, n_words, n_rings, word), sizes, scales = current.shape, buffer[0], buffer[1]
    for c in range(n_centres):
        size = inside[c, n_rings - 1]
        for w in range(n_words):
            own = costs[c, w]
            for bit in range(word):
                sizes[bit] = current[c, w, n_rings - 1, bit]
                scales[bit] = 1 / (sizes[bit] * (size - sizes[bit]))
            for r in range(n_rings - 1):
                counts, within, per_share = current[c, w, r], float(inside[c, r]), np.float32(1) / shares[c, r]
                jump, stride = weights[0, c, r], weights[1, c, r]
                for bit in range(word if within < size else 0):
                    gap = np.float32(abs(counts[bit] * float(size) - within * sizes[bit]) * scales[bit])
                    moved = gap * gap * per_share
                    own[bit] += jump * max(gap, moved) + stride * moved


@inner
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
