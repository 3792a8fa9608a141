"""Slow, obvious versions of the statistics. Nothing here comes from the package."""

import numpy as np
from scipy import stats
from scipy.spatial.distance import cdist, pdist


def median_distance(pooled):
    distances = pdist(pooled)
    return np.median(distances) or np.median(distances[distances > 0])


def kernel_matrix(a, b, kernel, sigma):
    d = cdist(a, b)
    return {
        "gaussian": np.exp(-(d**2) / (2 * sigma**2)),
        "laplacian": np.exp(-d / sigma),
        "triangular": np.maximum(0, 1 - d / (2 * sigma)),
    }[kernel]


def wasserstein(u, v, p, u_weights=None, v_weights=None):
    """Integrate the gap between the two quantile functions, one step at a time."""
    curves = []
    for values, weights in ((u, u_weights), (v, v_weights)):
        order = np.argsort(values)
        masses = np.ones(len(values)) if weights is None else np.asarray(weights, dtype=float)[order]
        curves.append((np.asarray(values, dtype=float)[order], np.cumsum(masses) / masses.sum()))
    levels = np.unique(np.round(np.concatenate([[0], curves[0][1], curves[1][1]]), 13))
    middles = (levels[1:] + levels[:-1]) / 2
    first, second = (values[np.searchsorted(cumulative, middles)] for values, cumulative in curves)
    return np.sum(np.diff(levels) * np.abs(first - second) ** p) ** (1 / p)


def landmark_distances(x, y, p=2, kernel="gaussian", sigma=None, x_weights=None, y_weights=None, centres=None):
    """The distance seen from each centre; by default, from each row of x and then of y."""
    pooled = np.vstack([x, y])
    values = kernel_matrix(pooled if centres is None else centres, pooled, kernel, sigma or median_distance(pooled))
    return np.array([wasserstein(row[: len(x)], row[len(x) :], p, x_weights, y_weights) for row in values])


def log_likelihood_ratio(inside, is_current):
    table = [[np.sum(place & sample) for sample in (is_current, ~is_current)] for place in (inside, ~inside)]
    if not np.all(np.sum(table, axis=1)):
        return 0.0
    return stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic / 2
