"""How far apart each column's two samples are. Every distance ignores gaps, and is NaN where it does not apply."""

import numpy as np
from scipy import special

from mlw_plugins.scans.columns import Binning, Counts

# Evidently's constants.
_MOST_DISTINCT = 20  # A reference with more distinct numbers is compared in bars, and any other value by value.
_EMPTY_SHARE, _LEAST_SPREAD = 1e-4, 1e-3

_CHANCE_GAP = 0.87  # The mean of Kolmogorov's distribution.
_PLAIN_SCORE = 4


def share_distances(grid: Binning, counts: Counts) -> tuple[np.ndarray, np.ndarray]:
    """The population stability index and the Jensen-Shannon distance, in natural logarithms."""
    n_columns, totals = len(grid.columns), counts.heights[:, :-1].sum(axis=1)
    is_held = counts.cells > 0
    n_distinct = np.add.reduceat(is_held[0], grid.starts[:-1], axis=1, dtype=np.int32).sum(axis=0)
    in_bars = grid.is_ordered & (n_distinct > _MOST_DISTINCT)
    bars = np.nonzero(in_bars[:, None] & np.isfinite(grid.bars))
    cells = np.nonzero((is_held[0] | is_held[1]) & ~in_bars[grid.owners])
    owners = np.concatenate([bars[0], grid.owners[cells[1]]])
    shares = np.hstack([counts.heights[bars].T, counts.cells[:, cells[0], cells[1]]]) / np.maximum(totals, 1)[owners].T
    psi, distance = divergences(shares, owners, n_columns)
    return np.where(totals.all(axis=1), psi, np.nan), np.where(totals.all(axis=1), distance, np.nan)


def divergences(shares: np.ndarray, owners: np.ndarray, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The same two from ``shares`` by side and cell, which it changes, and each cell's column."""
    divergence = np.bincount(owners, special.rel_entr(shares, shares.mean(axis=0)).mean(axis=0), n_columns)
    for side in shares:
        least = np.ones(n_columns)
        np.minimum.at(least, owners, np.where(side > 0, side, 1))
        side += (side == 0) * np.where(least <= _EMPTY_SHARE, least / 10**6, _EMPTY_SHARE)[owners]
    psi = np.bincount(owners, (shares[0] - shares[1]) * np.log(shares[0] / shares[1]), n_columns)
    return psi, np.sqrt(np.maximum(divergence, 0))


def order_distances(grid: Binning, counts: Counts) -> tuple[np.ndarray, np.ndarray]:
    """Wasserstein's distance in standard deviations of the reference, and Kolmogorov and Smirnov's."""
    m, n = counts.heights[:, :-1].sum(axis=1).T
    firsts, m_each, n_each = grid.starts[:-1], m[grid.owners], n[grid.owners]
    # In integers, the difference of the distribution functions returns to exactly 0 at each column's end.
    steps = counts.cells[0] * n_each - counts.cells[1] * m_each
    leads = np.cumsum(steps[0] + steps[1])
    widest = np.maximum.reduceat(np.maximum(np.abs(leads), np.abs(leads - steps[1])), firsts)
    with np.errstate(all="ignore"):  # A side may be empty, and the squares of huge values overflow.
        widths = np.where(leads != 0, np.diff(grid.points, append=0), 0)
        # The area up to the next point is exact, unless the two functions cross on the way.
        areas = np.abs(leads * widths - counts.offsets[0] * n_each + counts.offsets[1] * m_each)
        mean, square = counts.moments.T / m
        spread = np.sqrt(np.maximum(square - mean**2, _LEAST_SPREAD**2))
        wasserstein, gap = np.add.reduceat(areas, firsts) / (m * n) / spread, widest / (m * n)
    applies = grid.is_ordered & np.isfinite(wasserstein) & np.isfinite(spread)
    return np.where(applies, wasserstein, np.nan), np.where(grid.is_ordered, gap, np.nan)


def total_variation(counts: Counts, inflation: np.ndarray) -> np.ndarray:
    """Each column's total variation between its bins, gaps included, less what chance adds.

    ``inflation`` is the factor by which dependent rows multiply the variance of a share.
    """
    current = counts.current[..., 0]
    m, n = (counts.sizes - current)[0].sum(), current[0].sum()
    gaps, masses = current / n - (counts.sizes - current) / m, counts.sizes / (m + n)
    noise = np.sqrt(inflation * (1 / m + 1 / n))
    errors = np.maximum(noise[:, None] * np.sqrt(masses * (1 - masses)), 1e-12)
    # A bin counts on the side to which it leans. By Stein's lemma, the second term is what that choice gains by luck.
    scores = gaps / errors
    gains = gaps * special.erf(scores / np.sqrt(2)) - errors * np.sqrt(2 / np.pi) * np.exp(-(scores**2) / 2)
    # A shift that is lost in the noise of single bins still shows in their running sum.
    widest = np.abs(np.cumsum(gaps, axis=1)).max(axis=1)
    running = np.sqrt(np.maximum(widest**2 - (_CHANCE_GAP * noise) ** 2, 0))
    # The noise of all the other bins must not hide a small one that plainly changed.
    plain = [np.where(sign * scores > _PLAIN_SCORE, sign * gaps, 0).sum(axis=1) for sign in (1, -1)]
    return np.max([gains.sum(axis=1) / 2, running, *plain], axis=0).clip(0, 1)
