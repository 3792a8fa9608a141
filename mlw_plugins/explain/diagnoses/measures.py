"""How far apart two samples of one column are."""

import numpy as np

_SHARES = np.linspace(0.025, 0.975, 39)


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
