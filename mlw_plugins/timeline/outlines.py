"""A coarse histogram of each column of a window, which outlives its rows and holds none of their cells."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.util import hash_array
from scipy.special import chdtrc, xlogy

from mlw_plugins.sources.spelling import are_dates, parse_numbers

_BINS = 32
_LEAST_REWRITTEN = 0.05  # Of a column's cells.
_LEVEL = 1e-3
_GLANCED_ROWS = 50
_PRIOR_ROWS = 10  # Borrowed from the sound windows, so that a bin that one window left empty decides nothing.


class Outline(NamedTuple):
    """Numbers lie on a grid of steps of 2 ** ``exponent`` around the step ``middle``. Text is binned by its hash."""

    counts: list[int]  # The last is of the gaps.
    exponent: int | None = None
    middle: float = 0


def outline(cells: pd.Series, like: Outline | None = None) -> Outline | None:
    """None for times and ids, which a refresh may well write anew. ``like`` lends its grid."""
    known = cells.dropna()
    if cells.dtype.kind in "biuf":
        numbers = known.to_numpy(float)
    elif cells.dtype.kind == "M" or (len(known) and are_dates(known.iloc[:_GLANCED_ROWS].astype(str).to_numpy(object))):
        return None
    else:
        codes, distinct = pd.factorize(known.astype(str))
        numbers = parse_numbers(texts := np.asarray(distinct, dtype=object))[codes]
        if like.exponent is None if like else 2 * np.isnan(numbers).sum() > len(numbers):
            return Outline(_counts((hash_array(texts) % np.uint64(_BINS)).astype(np.intp)[codes], len(cells)))
    numbers = numbers[np.isfinite(numbers)]
    if like is None:
        if not len(numbers) or ((numbers % 1 == 0).all() and len(np.unique(numbers)) == len(numbers)):
            return None
        low, median, high = np.quantile(numbers / 4, [0.25, 0.5, 0.75])  # A step is a quarter of the spread.
        exponent = int(np.frexp(high - low or np.ptp(numbers / 16) or median)[1])
        like = Outline([], exponent, float(np.floor(np.ldexp(median, 2 - exponent))))
    if like.exponent is None:
        return outline(cells.astype(str).where(cells.notna()), like)
    return like._replace(counts=_counts(_bins(numbers, like.exponent, like.middle), len(cells)))


def _bins(numbers: np.ndarray, exponent: int, middle: float) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.clip(np.floor(np.ldexp(numbers, -exponent)) - middle + _BINS // 2, 0, _BINS - 1).astype(np.intp)


def _counts(bins: np.ndarray, n_rows: int) -> list[int]:
    return [*np.bincount(bins, minlength=_BINS).tolist(), n_rows - len(bins)]


def rewritten_columns(table: pd.DataFrame, stored: Mapping[str, Sequence[Any]]) -> Iterator[str]:
    """Late rows and labels only add to the bins, so a bin that shrinks has lost cells."""
    for name in filter(table.__contains__, stored):
        if now := outline(table[name], before := Outline(*stored[name])):
            old, new = np.array(before.counts), np.array(now.counts)
            if np.maximum(old - new, 0)[:-1].sum() > _LEAST_REWRITTEN * old.sum() and _differ(old, new):
                yield name


def _differ(first: np.ndarray, second: np.ndarray) -> bool:
    """By the G-test."""
    table = np.array([first, second])[:, first + second > 0]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return bool(chdtrc(max(table.shape[1] - 1, 1), 2 * xlogy(table, table / expected).sum()) < _LEVEL)


class Likeness(NamedTuple):
    odds: float  # The logarithm of those that the window is like the broken one, and not like the sound ones.
    is_sound: bool  # Whether it differs from the sound ones only by chance.


def likeness(sound: Sequence[Outline], broken: Outline, now: Outline) -> Likeness:
    good, bad, own = (sum(_on_grid(each, sound[-1]) for each in some) for some in (sound, [broken], [now]))
    usual = (good + 0.1) / np.sum(good + 0.1)
    faulty = (bad + _PRIOR_ROWS * usual) / (np.sum(bad) + _PRIOR_ROWS)
    return Likeness(float(np.dot(own, np.log(faulty / usual))), not _differ(np.asarray(good), np.asarray(own)))


def _on_grid(own: Outline, other: Outline) -> np.ndarray:
    """The counts on a grid twice as coarse as the other's, which that of a like window fits exactly."""
    if own.exponent is None or other.exponent is None:
        return np.array(own.counts, dtype=float)
    centres = np.ldexp(np.arange(_BINS) - _BINS // 2 + own.middle + 0.5, own.exponent)
    bins = np.clip(_bins(centres, other.exponent + 1, other.middle // 2), _BINS * 3 // 8, _BINS * 5 // 8)
    return np.append(np.bincount(bins, own.counts[:-1], _BINS), own.counts[-1])
