"""Whether a reference's rows, in their own order, resemble their neighbours."""

import numpy as np

_LAGS = 32
_SURE = 4.75  # Deviations, for the most extreme of some hundred features.
_LEAST_CORRELATION = 0.12  # With the row before. Below this, the bets for independent rows keep their level.
_LEAST_SUM = 0.2  # Of the correlations at all the lags.
_FEWEST_ROWS = 8  # That carry a feature's variance.
_JUMP, _MOST_CLASSES = 7.0, 20


def are_dependent(features: np.ndarray) -> bool:
    """Rows that are only sorted by class are not: they have a few sharp jumps, and are unrelated between those."""
    values = features.astype(np.float32) - features.mean(axis=0, dtype=np.float32)
    if not (is_serial := _are_serial(values)).any():
        return False
    values = values[:, is_serial]
    sums = np.cumsum(values, axis=0, dtype=np.float64)
    jumps = np.abs(sums[2 * _LAGS :] - 2 * sums[_LAGS:-_LAGS] + sums[: -2 * _LAGS])
    noise = np.sqrt(_LAGS * np.square(np.diff(values, axis=0)).mean(axis=0))
    is_near = np.convolve(np.pad((jumps > _JUMP * noise).any(axis=1), _LAGS), np.ones(_LAGS + 1), "same") > 0
    edges = np.flatnonzero(np.diff(~is_near, prepend=False, append=False))
    runs = [values[start:stop] for start, stop in edges.reshape(-1, 2)]
    if not 1 < len(runs) <= _MOST_CLASSES or is_near.mean() > 0.6:
        return True
    return bool(_are_serial(np.concatenate([(own - own[0]) - (own - own[0]).mean(axis=0) for own in runs]), 1).any())


def _are_serial(values: np.ndarray, sign: int = 0) -> np.ndarray:
    """By feature. With a ``sign``, only such a correlation counts, since centring short runs makes a negative one."""
    squares, sums = np.square(values, dtype=np.float64), np.cumsum(values, axis=0)
    variances = squares.sum(axis=0)

    def correlate(products: np.ndarray, least: float, sign: int) -> np.ndarray:
        """The products give their own error, so that two rare values side by side prove nothing."""
        totals = products.sum(axis=0, dtype=np.float64)
        errors = np.sqrt(np.square(products).sum(axis=0, dtype=np.float64))
        errors = np.maximum(errors, variances / np.sqrt(len(values)))  # Too small, if no two happen to meet.
        return (totals if sign else np.abs(totals)) > np.maximum(_SURE * errors, least * variances)

    is_near = correlate(values[1:] * values[:-1], _LEAST_CORRELATION, sign)
    is_far = correlate(values[_LAGS + 1 :] * (sums[_LAGS:-1] - sums[: -_LAGS - 1]), _LEAST_SUM, 1)
    return (is_near | is_far) & (np.square(variances) > _FEWEST_ROWS * np.square(squares).sum(axis=0))
