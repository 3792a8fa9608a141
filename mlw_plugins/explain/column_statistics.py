"""One statistic for each column and labelling, on a scale that all columns share: about a normal score.

It is the largest of three. A sum over the cuts between bins, like Anderson and Darling's, finds a change of place or
spread. Pearson's sum over the bins finds scattered changes. The best single tail or bin finds a change in few rows.
"""

from typing import NamedTuple

import numpy as np

from mlw_plugins.compute.laws import normal_scores
from mlw_plugins.permutation.labellings import Labellings
from mlw_plugins.scans.columns import Binning, Counts
from mlw_plugins.scans.levels import LevelScan

_NO_EVIDENCE = np.float32(-10)
_SECOND_CHOICE = 0.25  # Most changes in an ordered column move its cuts, so the sum over its bins starts this far back.
_LEAST_SPREAD = 0.25  # Of that for independent rows. A statistic that hardly varies must not make much of one step.


class Law(NamedTuple):
    """A statistic's moments under chance, by column, if rows are independent."""

    mean: np.ndarray
    spread: np.ndarray
    skewness: np.ndarray


def column_statistics(
    grid: Binning, counts: Counts, labellings: Labellings, independent: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The statistics, and the factor by which dependent rows multiply the variance of each column's shares."""
    statistics, inflation = np.full((len(counts.sizes), labellings.count), _NO_EVIDENCE), np.ones(len(counts.sizes))
    if len(at := np.flatnonzero(counts.sizes.max(axis=1) < labellings.n_rows)):  # Many pixels never vary.
        own = counts.sizes[at], counts.current[at], grid.is_ordered[at]
        statistics[at], inflation[at] = _statistics(*own, labellings, independent)
    return statistics, inflation


def _statistics(
    sizes: np.ndarray, current: np.ndarray, is_ordered: np.ndarray, labellings: Labellings, independent: bool
) -> tuple[np.ndarray, np.ndarray]:
    masses = (sizes / labellings.n_rows).astype(np.float32)
    contrasts, shares = _contrasts(masses, is_ordered)
    squares = _squared_scores(contrasts, shares, sizes, current, labellings)

    n_cuts, is_held = sizes.shape[1] - 2, sizes > 0
    weights = np.zeros((len(masses), 2, squares.shape[1]), np.float32)
    weights[:, 0, :n_cuts], weights[:, 1, n_cuts:] = masses[:, :n_cuts] + masses[:, 1:-1], 1 - masses
    over_cuts, over_bins = (weights @ squares).transpose(1, 0, 2)
    freedom = is_held.sum(axis=1) - 1.0
    # A bin of one row adds much the same to every labelling's sum.
    varying = freedom * np.sum(is_held * (1 - 1 / np.maximum(sizes, 1.5)), axis=1) / (freedom + 1)
    pearson = Law(freedom, np.sqrt(2 * varying), np.sqrt(8 / np.maximum(freedom, 1)))
    typical = (over_bins.sum(axis=1) - over_bins.max(axis=1)) / max(1, labellings.count - 1)
    inflation = np.ones(len(masses)) if independent else np.maximum(typical / np.maximum(freedom, 1), 1)
    if independent and 2 * labellings.n_current[0] != labellings.n_rows:  # Bernstein's term has shrunk the sum.
        shrinkage = np.clip(typical / np.maximum(freedom, 1), 0.5, 1)
        pearson = Law(freedom * shrinkage, pearson.spread * shrinkage, pearson.skewness)

    by_cuts = _normal_scores(over_cuts, _law_of_sum(contrasts[:, :n_cuts], masses, weights[:, 0, :n_cuts]), independent)
    by_bins = _normal_scores(over_bins, pearson, independent) - np.float32(_SECOND_CHOICE) * is_ordered[:, None]
    if not independent:  # Dependence need not swell all tails and bins alike.
        squares /= np.maximum(_without_largest(squares).mean(axis=-1, keepdims=True), 1)
    n_rules = (freedom + 1) * (1 + is_ordered)  # The best of so many is large by chance.
    excess = squares.max(axis=1) - 2 * np.log(n_rules, dtype=np.float32)[:, None]
    by_rule = np.where(excess > 0, np.sqrt(np.abs(excess)), _NO_EVIDENCE)
    return np.maximum(np.maximum(by_cuts, by_bins), by_rule), inflation


def level_statistics(scan: LevelScan, independent: bool) -> np.ndarray:
    """The same for Pearson's sum over all the levels of a column that has more of them than bins."""
    law = Law(np.zeros(1), np.array([scan.spread]), np.array([min(4 / scan.spread, 8**0.5)]))
    return _normal_scores(scan.chi_squares[None].astype(np.float32), law, independent)[0]


def _contrasts(masses: np.ndarray, is_ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each cut and then each bin, weights on the bins with mean 0 and variance 1; and its share of the rows.

    A cut parts only the rows that have a value, so that a change in the gaps does not blur it.
    """
    n_bins = masses.shape[1]
    inside = np.vstack([np.tri(n_bins - 2, n_bins), np.eye(n_bins)]).astype(np.float32)
    among = np.ones_like(inside)
    among[: n_bins - 2, -1] = 0
    held, others = masses @ inside.T, masses @ (among - inside).T
    shares, variances = held / np.maximum(held + others, 1e-30), held * others / np.maximum(held + others, 1e-30)
    variances[~is_ordered, : n_bins - 2] = 0
    scales = (variances > 0) / np.sqrt(np.maximum(variances, 1e-30))
    return (inside - shares[..., None] * among) * scales[..., None], shares


def _squared_scores(
    contrasts: np.ndarray, shares: np.ndarray, sizes: np.ndarray, current: np.ndarray, labellings: Labellings
) -> np.ndarray:
    """The square of each contrast's standard score, by column, contrast and labelling."""
    m, n = labellings.sizes
    surplus = labellings.centred(current, sizes).astype(np.float32)
    surplus -= sizes.astype(np.float32)[..., None] * (n / (m + n)).astype(np.float32)
    surplus *= np.sqrt((m + n - 1) / np.maximum(m * n, 1), dtype=np.float32)
    scores = contrasts @ surplus
    if m[0] == n[0] and (m == n).all():
        return np.square(scores, out=scores)
    # A small sample's count in a small bin is skewed. Bernstein's term keeps one row from looking like a miracle.
    lopsided = (np.abs(m - n) / np.sqrt((m + n) * np.maximum(m * n, 1.0))).astype(np.float32)
    steps = np.abs(1 - 2 * shares) / np.sqrt(np.maximum(shares * (1 - shares), 1 / labellings.n_rows / 2))
    damping = np.abs(scores) * (lopsided / 3)
    damping *= steps[..., None]
    return np.divide(np.square(scores, out=scores), np.add(damping, 1, out=damping), out=scores)


def _law_of_sum(contrasts: np.ndarray, masses: np.ndarray, weights: np.ndarray) -> Law:
    """For a weighted sum of squared normal scores, whose k-th cumulant follows the trace of a k-th power."""
    roots = contrasts * np.sqrt(weights[..., None] * masses[:, None])
    covariance = roots @ roots.transpose(0, 2, 1)
    spread = np.sqrt(2 * np.einsum("cij,cij->c", covariance, covariance), dtype=np.float64)
    third = 8 * np.einsum("cij,cij->c", covariance @ covariance, covariance)
    return Law(np.einsum("cii->c", covariance), spread, np.clip(third / np.maximum(spread, 1e-30) ** 3, 0.1, 8**0.5))


def _normal_scores(statistics: np.ndarray, law: Law, independent: bool) -> np.ndarray:
    """Moments that are fitted to the labellings are noisy, which costs power, so they serve only for dependent rows."""
    mean, spread, skewness = law
    if not independent:
        rest = _without_largest(statistics)
        mean, spread = rest.mean(axis=1), np.maximum(rest.std(axis=1), _LEAST_SPREAD * spread)
        # A sum whose spread has outgrown its mean has fewer free terms, and so a longer tail.
        fewer_terms = 2 * spread / np.maximum(mean - law.mean + 2 * law.spread / skewness, 1e-30)
        skewness = np.clip(fewer_terms, skewness, 8**0.5)
    varies = law.spread > 0
    mean, spread, skewness = (
        part.astype(np.float32)[:, None] for part in (mean, np.where(varies, spread, 1), skewness)
    )
    scores = normal_scores(statistics, mean, spread, skewness)
    scores[~varies] = _NO_EVIDENCE
    return scores


def _without_largest(statistics: np.ndarray) -> np.ndarray:
    """All labellings are treated alike, which keeps the level exact, yet a drift cannot swell its own yardstick."""
    return np.sort(statistics, axis=-1)[..., :-1]
