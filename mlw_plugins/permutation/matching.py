"""Giving both samples one mix of contexts: by weights for their shares, and by thinning for models that take none."""

import numpy as np

_MOST_RATIOS = 64


def sides_by_stratum(strata: np.ndarray, is_current: np.ndarray) -> np.ndarray:
    """The reference rows and the current rows of each stratum."""
    return np.bincount(2 * strata + is_current, minlength=2 * strata.max() + 2).reshape(-1, 2)


def mix_weights(strata: np.ndarray, is_current: np.ndarray) -> np.ndarray:
    """Weights that sum to 1 in each sample, and give the reference the current mix. A row with no counterpart has 0."""
    sizes = sides_by_stratum(strata, is_current)
    masses = sizes[:, 1] * sizes.all(axis=1)
    return (masses[:, None] / max(1, masses.sum()) / np.maximum(sizes, 1))[strata, is_current.astype(np.int64)]


def matched_rows(strata: np.ndarray, is_current: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A mask of rows among which every stratum has the same ratio of the samples: the one that keeps the most."""
    sizes = sides_by_stratum(strata, is_current)
    m, n = sizes[sizes.all(axis=1)].T
    if not len(m):
        return np.ones(len(strata), dtype=bool)
    ratios = np.unique(np.quantile(n / m, np.linspace(0, 1, _MOST_RATIOS), method="nearest"))
    ratio = max(ratios, key=lambda r: np.minimum(m * r, n).sum() / (1 + r))  # m n / (m + n), of what is kept.
    wanted = np.minimum(sizes[:, 0], sizes[:, 1] / ratio)[:, None] * [1, ratio]
    kept = np.floor(wanted + 1e-9 + rng.uniform(0, 1 - 2e-9, wanted.shape)).ravel()
    parts = 2 * strata + is_current
    return places_within(parts, rng) < kept[parts]


def places_within(parts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each row's place in its part, in random order."""
    shuffled, counts = rng.permutation(len(parts)), np.bincount(parts)
    places = np.empty(len(parts), np.int64)
    places[shuffled[np.argsort(parts[shuffled], kind="stable")]] = np.arange(len(parts))
    return places - (np.cumsum(counts) - counts)[parts]
