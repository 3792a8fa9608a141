"""Dates that stand for no date, such as 1970-01-01 and 9999-12-31. A day is the number 19700101."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

_EPOCH = 19691231, 19700101  # In any zone.
_LAST_DAYS = 20380119, 22620411, 16770921  # Of 32-bit seconds, and of 64-bit nanoseconds.
# Years around a column's own dates in which New Year's Day is a real day. Later rows must stay quiet for long.
_BEFORE, _AFTER = 5, 20
_YEAR = 10_000


def days_of(seconds: np.ndarray) -> np.ndarray:
    """The day of each time since the epoch, and NaN for NaN."""
    days = (np.nan_to_num(seconds) // 86_400).astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    year, month = np.divmod(months.astype(np.int64), 12)
    return np.where(np.isnan(seconds), np.nan, (year + 1970) * 10_000 + month * 100 + (days - months).astype(int) + 101)


def numbered_days(numbers: np.ndarray, span: tuple[float, float] | None) -> np.ndarray:
    """The day of each number in ``span``, if they are written like 20240131 or 20240131235959."""
    if span is None or span[0] % 19000101:
        return np.full(len(numbers), np.nan)
    return np.floor(np.where((span[0] < numbers) & (numbers < span[1]), numbers, np.nan) / (span[0] / 19000101))


def real_years(days: np.ndarray) -> tuple[int, int]:
    """The first and the last year in which these pooled days suggest that real ones lie."""
    days = days[np.isfinite(days)]
    years = days[~_are_suspect(days)] // 10_000
    if not len(years):  # Yearly dates.
        years = days[(days > 19710000) & (days < 20990000)] // 10_000
    return (int(years.min()) - _BEFORE, int(years.max()) + _AFTER) if len(years) else (0, 9999)


def placeholder_days(days: np.ndarray, parts: Sequence[pd.Series]) -> tuple[int, ...]:
    """The epoch, unless times run through it; and any one moment that recurs, a year from times that hardly do."""
    distinct, counts = np.unique(days[np.isfinite(days)], return_counts=True)
    is_near = ~_are_suspect(distinct) & (np.abs(distinct - _EPOCH[1]) < 2 * _YEAR)
    runs_through = not np.any(distinct > 19710000) or counts[is_near].sum() > counts[~_are_suspect(distinct)].sum() / 4
    is_apart = np.diff(distinct, prepend=-np.inf, append=np.inf) > _YEAR
    lone = distinct[is_apart[:-1] & is_apart[1:] & (counts >= max(5, len(days) / 200))]

    def n_moments(rows: np.ndarray) -> int:
        own = np.split(rows, np.cumsum([len(part) for part in parts])[:-1])
        return sum(part[at].nunique() for part, at in zip(parts, own, strict=True))

    piles = [int(day) for day in lone if n_moments(days == day) <= len(parts)]
    others = np.isfinite(days) & ~np.isin(days, piles)
    are_odd = piles and n_moments(others) > max(20, others.sum() / 2)
    return (*(() if runs_through else _EPOCH), *(piles if are_odd else ()))


def are_placeholders(days: np.ndarray, years: tuple[int, int], known: tuple[int, ...]) -> np.ndarray:
    """Round days far from the real ``years``, and the ``known`` ones wherever they lie."""
    is_far = (days // _YEAR < years[0]) | (days // _YEAR > years[1])
    return (is_far & _are_suspect(days)) | np.isin(days, known)


def _are_suspect(days: np.ndarray) -> np.ndarray:
    """The turn of any year, the ends of a type's range, and January 1970, where seconds read as a finer unit land."""
    is_turn = np.isin(days % 10_000, (101, 1230, 1231))
    return is_turn | np.isin(days, _LAST_DAYS) | (days // 100 == 197001) | (days < 15000000) | (days > 25000000)
