"""Rows whose time is a placeholder or a slip, such as 1970-01-01, and which would stretch the timeline."""

import numpy as np
import pandas as pd

from mlw_plugins.common.notes import note
from mlw_plugins.common.words import listed
from mlw_plugins.sources.windows.cutting import MOST_WINDOWS, SECONDS, Length

_NEAR, _FAR = 10, 1000  # Windows.
_ERA_GAP = 20 * 12 * SECONDS["months"]
_MOST_NAMED = 3


def find_strays(times: pd.Index, length: Length, min_rows: int) -> np.ndarray:
    """Whether each row is cut off, by a long gap, from the first or the last period with enough rows."""
    strays, known = np.zeros(len(times), dtype=bool), np.flatnonzero(times.notna())
    if length.unit == "rows" or not isinstance(times, pd.DatetimeIndex) or not len(known):
        return strays
    order, step = known[times[known].argsort()], length.seconds
    at = times[order].as_unit("s").asi8 / step
    nearby = np.searchsorted(at, at + 1) - np.searchsorted(at, at - 1, side="right")
    is_dense = nearby >= max(min_rows, np.median(nearby) / 20)

    # Many rows can share one placeholder, so a minority from another era counts for nothing.
    eras = np.cumsum(np.diff(at, prepend=at[0]) > min(max(_ERA_GAP / step, _NEAR), MOST_WINDOWS))
    sizes = np.bincount(eras)
    dense = np.flatnonzero(is_dense & (3 * sizes[eras] > sizes.max()))
    if not len(dense):
        return strays
    first, last, gaps = dense[0], dense[-1], np.diff(at)
    # The newest rows may follow a real outage, which should show as skipped windows.
    before = np.flatnonzero(gaps[:first] > _NEAR)
    after = last + np.flatnonzero(gaps[last:] > np.clip(at[last] - at[first], _NEAR, _FAR))
    strays[order[: before.max(initial=-1) + 1]] = strays[order[after.min(initial=len(at)) + 1 :]] = True
    return strays


def name_strays(cells: pd.Series, strays: np.ndarray, quote: bool) -> str:
    """Return the warning that lists the rows that are left out. ``quote`` lets it show their cells."""
    rows = np.flatnonzero(strays)
    named = [f"row {row}" + (f" ({str(cells.iloc[row])[:40]})" if quote else "") for row in rows[:_MOST_NAMED]]
    cause, cure = "Left out, as dated far from the other rows: {rows}.", "Correct the times, or drop the rows."
    return note("stray-times", cause, cure, rows=listed(named, len(rows)))
