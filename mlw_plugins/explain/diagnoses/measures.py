"""How far apart two samples of one column are."""

import numpy as np

_SHARES = np.linspace(0.025, 0.975, 39)
_DENSITY_SHARES = np.array([0, 0.01, 0.04, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.96, 0.99, 1])


def quantiles(ascending: np.ndarray, shares: np.ndarray = _SHARES) -> np.ndarray:
    return ascending[(shares * (len(ascending) - 1) + 0.5).astype(np.int64)]


def middle(values: np.ndarray) -> float:
    """The upper median, which takes a tenth of the time of NumPy's median on few values."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def distinct(ascending: np.ndarray) -> np.ndarray:
    return ascending[np.concatenate([[True], ascending[1:] > ascending[:-1]])]


def apart(first: np.ndarray, second: np.ndarray, slack: float = 0.0) -> float:
    """Kolmogorov's distance between ascending samples, at their quantiles. Values within ``slack`` are tied."""
    gaps = []
    for one, other in ((first, second), (second, first)):
        points = quantiles(one)
        ahead = one.searchsorted(points, "right") / len(one)
        gaps.append((ahead - other.searchsorted(points + slack, "right") / len(other)).max())
    return float(max(*gaps, 0))


def chance_apart(n: int, m: int) -> float:
    """The distance that samples of one distribution exceed about once in twenty times."""
    return 1.36 * (1 / n + 1 / m) ** 0.5


def log_density(ascending: np.ndarray, values: np.ndarray, step: float) -> np.ndarray:
    """A coarse density of a sample at these values, with tails that fall slowly. Each value is ``step`` wide."""
    points = distinct(quantiles(ascending, _DENSITY_SHARES))
    step = step or 1e-3 * (points[-1] - points[0]) or 1.0
    edges = np.unique(np.concatenate([points - step / 2, points[-1:] + step / 2, _after_ties(ascending, points, step)]))
    masses = (np.diff(ascending.searchsorted(edges)) + 0.5) / len(ascending)
    inside = np.log(masses / np.diff(edges))[np.clip(edges.searchsorted(values, "right") - 1, 0, len(masses) - 1)]
    span, beyond = edges[-1] - edges[0], np.maximum(edges[0] - values, values - edges[-1])
    outside = -np.log(span * len(ascending) / 8) - 2 * np.log1p(8 * np.maximum(beyond, 0) / span)
    return np.where(beyond > 0, np.minimum(inside, outside), inside)


def _after_ties(ascending: np.ndarray, points: np.ndarray, step: float) -> np.ndarray:
    """Edges that give each often repeated value a bin of its own."""
    is_tied = ascending.searchsorted(points, "right") - ascending.searchsorted(points) > 0.1 * len(ascending)
    return points[is_tied & (np.diff(points, append=np.inf) > 1.5 * step)] + step / 2


def divergence(before: np.ndarray, now: np.ndarray) -> float:
    """The squared Hellinger distance between two rows of counts, from 0 to 1, less what chance adds to it."""
    n, m = before.sum(), now.sum()
    if not (n and m):
        return 0.0
    chance = (np.count_nonzero(before + now) - 1) * (1 / n + 1 / m) / 8
    return max(0.0, float(1 - np.sqrt(before * now / (n * m)).sum() - chance))


def excess(count: np.ndarray, size: float, usual_count: np.ndarray, usual_size: float) -> np.ndarray:
    """How many standard errors one share lies above another, on the scale of square roots, which steadies them."""
    angles = np.arcsin(np.sqrt(count / size)) - np.arcsin(np.sqrt(usual_count / usual_size))
    return 2 * angles / np.sqrt(1 / size + 1 / usual_size)
