"""Whether a reference's rows, in their own order, resemble their neighbours."""

import numpy as np

_LAGS = 32
_SURE = 4.75  # Deviations, for the most extreme of some hundred features.
_LEAST_CORRELATION = 0.12  # With the row before. Below this, the bets for independent rows keep their level.
_LEAST_SUM = 0.2  # Of the correlations at all the lags.


def are_dependent(features: np.ndarray, readings: np.ndarray) -> bool:
    """Rows that are only sorted by a column are not: the next row is then no more alike than those after it."""
    values = features.astype(np.float32) - features.mean(axis=0, dtype=np.float32)
    sums = np.cumsum(values, axis=0)
    before = sums[_LAGS:-1] - sums[: -_LAGS - 1]
    if not (
        _correlate(values[1:], values[:-1], _LEAST_CORRELATION) or _correlate(values[_LAGS + 1 :], before, _LEAST_SUM)
    ):
        return False
    if not any(map(_is_sorted, np.nan_to_num(readings, nan=np.inf).T)):
        return True
    # Among independent rows, these two differences share no row, and so nothing.
    return _correlate(values[4:] - values[:-4], values[3:-1] - values[1:-3], _LEAST_CORRELATION)


def _correlate(values: np.ndarray, earlier: np.ndarray, least: float) -> bool:
    """The products give their own error, so that two rare values side by side prove nothing."""
    products = values * earlier
    totals = np.abs(products.sum(axis=0, dtype=np.float64))
    is_sure = totals > _SURE * np.sqrt(np.square(products).sum(axis=0, dtype=np.float64))
    return bool((is_sure & (totals > least * np.square(values).sum(axis=0, dtype=np.float64))).any())


def _is_sorted(column: np.ndarray) -> bool:
    """Whether each of its values comes in one run, and the runs are long or in order."""
    n_runs = 1 + np.count_nonzero(column[1:] != column[:-1])
    is_monotone = (column[1:] >= column[:-1]).all() or (column[1:] <= column[:-1]).all()
    return bool(1 < n_runs == len(np.unique(column)) and (is_monotone or n_runs * _LAGS < len(column)))
