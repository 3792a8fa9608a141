"""Slow and obvious versions of MMLW, ME1, MMD and Bures. Nothing here comes from the package."""

import numpy as np
from kneed import KneeLocator
from scipy import optimize, stats
from scipy.spatial.distance import cdist, pdist


def kernel_matrix(rows, name="gaussian"):
    scaled = cdist(rows, rows) / np.median(pdist(rows))
    return np.exp(-(scaled**2) / 2) if name == "gaussian" else np.exp(-scaled)


def wasserstein(a, b, p=2):
    """Repeating each sample's values makes the sizes equal, and then the plan is the identity."""
    return np.mean(np.abs(np.repeat(np.sort(a), len(b)) - np.repeat(np.sort(b), len(a))) ** p) ** (1 / p)


def greedy(kernel, distances, count):
    chosen = []
    for _ in range(count):
        others = [z for z in range(len(kernel)) if z not in chosen]
        gains = [distances[z] + np.linalg.slogdet(kernel[np.ix_([*chosen, z], [*chosen, z])])[1] for z in others]
        chosen.append(others[np.argmax(gains)])
    return chosen


def hotelling(a, b):
    """With a ridge of a hundredth of the mean pooled variance."""
    m, n = len(a), len(b)
    within = (m * np.cov(a.T, bias=True) + n * np.cov(b.T, bias=True)) / (m + n)
    ridge = 0.01 * np.vstack([a, b]).var(axis=0).mean() * np.eye(a.shape[1])
    gap = a.mean(axis=0) - b.mean(axis=0)
    return m * n / (m + n) * gap @ np.linalg.inv(within + ridge) @ gap


def count_at_knee(distances):
    index = KneeLocator(np.arange(len(distances)), np.cumsum(distances), curve="concave", direction="increasing").knee
    return len(distances) if index is None else index + 1


def count_with_most_power(a, b, alpha=0.05):
    counts = range(1, a.shape[1] + 1)
    misses = [stats.ncx2.cdf(stats.chi2.isf(alpha, q), q, hotelling(a[:, :q], b[:, :q])) for q in counts]
    return counts[np.argmin(misses)]


def squared_welch(a, b):
    return stats.ttest_ind(a, b, equal_var=False).statistic ** 2


def squared_paired(a, b):
    return stats.ttest_rel(a, b).statistic ** 2


def mmd(kernel, x, y):
    return np.sqrt(kernel[np.ix_(x, x)].mean() + kernel[np.ix_(y, y)].mean() - 2 * kernel[np.ix_(x, y)].mean())


def root_mean_square(values):
    return np.sqrt(np.mean(values**2))


def bures(more, less):
    """The one-sided distance between two matrices of rows, by its dual, and the slice that reaches it."""
    first, second = more.T @ more / len(more), less.T @ less / len(less)

    def dual(logits):
        gammas = 1 / (1 + np.exp(-logits))
        return np.exp(-logits) * np.linalg.eigvalsh(np.multiply.outer(gammas, first) - second)[..., -1]

    grid = np.arange(-14, 20, 0.1)
    peak = grid[np.argmax(dual(grid))]
    peak = optimize.minimize_scalar(lambda logit: -dual(logit), bounds=(peak - 0.1, peak + 0.1), method="bounded").x
    return np.sqrt(max(dual(peak), 0)), np.linalg.eigh(first / (1 + np.exp(-peak)) - second)[1][:, -1]


def embedding(kernel):
    """Rows whose products are the kernel matrix."""
    values, vectors = np.linalg.eigh(kernel)
    return vectors * np.sqrt(np.maximum(values, 0))


def frechet(a, b):
    return np.hypot(a.mean(axis=0) - b.mean(axis=0), a.std(axis=0) - b.std(axis=0))
