"""What columns with many levels add to the explanation: their evidence, an effect size, and their new levels."""

import numpy as np

from mlw_plugins.explain.regions import NewLevels
from mlw_plugins.scans.levels import LEAST_COUNTS, LevelScan, scan_levels
from mlw_plugins.scans.pool import Pool

_CLEAR = 8.0  # Evidence of four standard deviations, below which an effect size would be noise.
_MOSTLY_REAL = 1.2  # Some levels miss the reference by chance, and must not swell a finding by more than this.
_CHURN, _MOST_CHURN = 10, 0.3  # Times the share of rows that are alone in their level, and the most of all rows.


def level_evidence(pool: Pool) -> dict[int, float]:
    """By column, on the scale of a log likelihood ratio."""
    return {scan.column: _evidence(scan) for scan in scan_levels(pool.tested)}


def level_effect_size(pool: Pool) -> float:
    return max((scan.effect_size for scan in scan_levels(pool.tested) if _evidence(scan) > _CLEAR), default=0.0)


def new_levels(pool: Pool, bar: float) -> list[tuple[NewLevels, float]]:
    """For each column, the levels that only the current data has, if their rows are far more than chance gives."""
    found = []
    for scan, whole in zip(scan_levels(pool.tested), scan_levels(pool), strict=True):
        leasts = LEAST_COUNTS.tolist()
        strengths = map(_standard_evidence, scan.new_rows, leasts)
        for least, rows, evidence in zip(leasts, scan.new_rows, strengths, strict=True):
            is_new = (whole.n_current == whole.sizes) & (whole.sizes >= least) & (whole.readings >= 0)
            sizes, surplus = whole.sizes[is_new], rows[0] - rows[1:].mean()
            real = max(surplus, scan.effect_size * pool.tested.is_current.sum() * (_evidence(scan) > _CLEAR))
            # One level that holds most of these rows is better named by a rule.
            if evidence > bar and rows[0] <= _MOSTLY_REAL * real and 2 * sizes.max(initial=0) < sizes.sum():
                if not _is_churn(whole, is_new):
                    found.append((NewLevels(scan.column, whole.readings[is_new], least), evidence))
                break
    return found


def _is_churn(scan: LevelScan, is_new: np.ndarray) -> bool:
    """Whether levels merely come and go, as aircraft or customers do: a column has many rare ones, and as many left.

    That the reference lacks the new ones is then true by construction, and says nothing about them.
    """
    n_reference = scan.sizes - scan.n_current
    new = scan.n_current[is_new].sum() / scan.n_current.sum()
    gone, lone = (n_reference[which].sum() / n_reference.sum() for which in (scan.n_current == 0, n_reference == 1))
    return bool(new < min(2 * gone, _CHURN * lone, _MOST_CHURN))


def _evidence(scan: LevelScan) -> float:
    return min(_standard_evidence(scan.chi_squares, scan.spread), max(0.0, float(scan.chi_squares[0]) / 2))


def _standard_evidence(statistics: np.ndarray, least_spread: float) -> float:
    """Half the square of the observed statistic's standard score among the permuted ones."""
    null = statistics[1:]
    return float(max(0.0, statistics[0] - null.mean()) / max(null.std(), least_spread)) ** 2 / 2
