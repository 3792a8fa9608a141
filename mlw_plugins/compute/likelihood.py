"""How strongly a region's make-up differs from the rest: a log likelihood ratio for a 2 x 2 table."""

from functools import lru_cache

import numpy as np

from mlw_plugins.runtime.jit import compiled, inner

_LOG_ODDS = -3.75  # One region in twenty, less the price of not knowing the size of its change.


@lru_cache(maxsize=4)
def entropy_table(size: int) -> np.ndarray:
    """``k log k`` for every count up to ``size``."""
    counts = np.arange(size + 1.0)
    return counts * np.log(np.maximum(counts, 1))


@inner
def log_ratio(inside: int, current: int, size: int, n_current: int, table: np.ndarray) -> float:
    """For a region of ``inside`` rows, ``current`` of them current, in a pool of ``size`` and ``n_current``."""
    cells = table[np.uint64(current)] + table[np.uint64(inside - current)]
    cells += table[np.uint64(n_current - current)] + table[np.uint64(size - inside - n_current + current)]
    margins = table[np.uint64(inside)] + table[np.uint64(size - inside)]
    margins += table[np.uint64(n_current)] + table[np.uint64(size - n_current)]
    return max(cells - margins + table[np.uint64(size)], 0.0)


def signed_log_ratios(
    inside: np.ndarray, current: np.ndarray, size: int, n_current: int, table: np.ndarray
) -> np.ndarray:
    """The ratio for many regions: positive where current rows are over-represented, and otherwise negative."""
    ratios = np.empty(len(inside))
    _sign_all(inside, current, size, n_current, table, ratios)
    return ratios


def labelled_log_ratios(
    inside: np.ndarray, current: np.ndarray, size: int, n_current: np.ndarray, table: np.ndarray
) -> np.ndarray:
    """The same by region and labelling."""
    by_labelling = np.ascontiguousarray(current.T, dtype=np.int64)
    pairs = zip(by_labelling, n_current.tolist(), strict=True)
    return np.array([signed_log_ratios(inside, own, size, total, table) for own, total in pairs], np.float32).T


def summed_evidence(ratios: np.ndarray) -> np.ndarray:
    """For signed ratios by region and labelling, the log Bayes factor if each region had changed with a small chance.

    Many middling ratios add up, and a large one counts nearly in full. A surplus counts for more than a lack.
    """
    exponents = np.maximum(np.float32(0.8) * ratios, np.float32(-0.48) * ratios) + np.float32(_LOG_ODDS)
    return (np.maximum(exponents, 0) + np.log1p(np.exp(-np.abs(exponents).clip(max=60)))).sum(axis=0, dtype=np.float64)


@compiled
def _sign_all(
    inside: np.ndarray, current: np.ndarray, size: int, n_current: int, table: np.ndarray, ratios: np.ndarray
) -> None:
    for k in range(len(inside)):
        ratio = log_ratio(inside[k], current[k], size, n_current, table)
        ratios[k] = ratio if np.int64(current[k]) * size >= np.int64(inside[k]) * n_current else -ratio


@inner
def raise_records(
    inside: int, current: np.ndarray, size: int, n_current: np.ndarray, table: np.ndarray, records: np.ndarray
) -> None:
    """Update each labelling's largest ratio with one more region."""
    if inside == 0 or inside == size:
        return
    share, promising = inside / size, np.int32(0)
    for bit in range(len(current)):
        promising |= np.int32(_may_exceed(share, current[bit], size, n_current[bit], records[bit]))
    for bit in range(len(current) if promising else 0):
        if _may_exceed(share, current[bit], size, n_current[bit], records[bit]):
            records[bit] = max(
                records[bit],
                log_ratio(inside, np.int64(current[bit]), size, np.int64(n_current[bit]), table),  # type: ignore[arg-type]
            )


@inner
def _may_exceed(share: float, current: int, size: int, n_current: int, record: float) -> bool:
    """A bound that vectorises: Pearson's statistic, or little over half of it if no cell is far from its mean."""
    surplus, n_reference = abs(current - share * n_current), size - float(n_current)
    least = min(share, 1 - share) * min(float(n_current), n_reference)
    needed = record * share * (1 - share) * n_current * n_reference
    return surplus * surplus * size * least > needed * max(least, 2 * (least - surplus))
