"""Columns that only spell the time, such as a month number, and so are bound to differ between windows."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mlw_plugins.sources.samples import Sample

_MOST_ROWS = 20_000
_TIME_WORD = re.compile(
    r"(?i)(?<![a-z])(y(ea)?r|season|q(uarte|t)r|mo?n?th|w(ee)?k(day|end)?|day|do[wy]|date|h(ou)?r|period)(?![a-z])"
)


def calendar_columns(sample: Sample, names: Sequence[str], times: pd.Index | None) -> list[str]:
    """Those of the named columns whose every value follows from its row's time."""
    if not (names and isinstance(times, pd.DatetimeIndex) and isinstance(sample.first_row(), pd.DataFrame)):
        return []
    known = np.flatnonzero(times.notna())
    rows = np.random.default_rng(0).choice(known, min(len(known), _MOST_ROWS), replace=False)
    at = times[rows].tz_localize(None)
    year, month, date = at.year, at.to_period("M").asi8, at.to_period("D").asi8
    # Each field of the calendar, and the longer period within which it takes each value once.
    fields = [
        (year, year),
        (at.quarter, year),
        (at.month, year),
        (at.isocalendar().week, year),
        (at.month * 100 + at.day, year),
        (at.day_of_year, year),
        (at.day, month),
        (at.day_of_week, at.to_period("W").asi8),
        (at.hour, date),
        (date, date),
    ]
    pairs = [(np.asarray(field, dtype=np.int64), np.asarray(cycle)) for field, cycle in fields]
    table = sample.columns(names, "time", optional=True).iloc[rows]
    return [name for name in table if any(_is_calendar_field(name, table[name], *pair) for pair in pairs)]


def _is_calendar_field(name: str, cells: pd.Series, field: np.ndarray, cycle: np.ndarray) -> bool:
    """A value that changes on one day, and stays, is a function of the date too, so more is asked than that."""
    values = pd.factorize(cells.astype(str))[0]
    by_field = pd.DataFrame({"value": values, "cycle": cycle}).groupby(field).nunique()
    if values.max() < 1 or by_field["value"].max() > 1:
        return False
    is_named = bool(_TIME_WORD.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))
    if cells.dtype.kind in "iuf":
        counts_along = (cells - field).nunique() == 1 and (len(by_field) > 2 or (cells == field).all())
    else:
        counts_along = values.max() + 1 == len(by_field) > 2
    recurring = by_field.index[by_field["cycle"] > 1]
    recurs = len(np.unique(values[np.isin(field, recurring)])) > 1 and 2 * len(recurring) > len(by_field)
    return bool(counts_along or recurs or (is_named and 2 * len(by_field) <= len(cells)))
