"""Cutting rows into windows, by count or by the calendar."""

import re
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.checks import check_count
from mlw_plugins.common.errors import InputError, bad_value, input_error

MOST_WINDOWS = 10_000
_CLOCK_CHANGE = pd.Timedelta(hours=2)  # No zone moves its clocks by more.

# pandas' own aliases change between its versions, and its "M" and "W" mark a period's end.
_UNITS = {
    ("s", "second"): ("seconds", 1),
    ("min", "minute"): ("seconds", 60),
    ("h", "hour"): ("seconds", 3600),
    ("d", "day"): ("days", 1),
    ("w", "week"): ("weeks", 1),
    ("M", "month"): ("months", 1),
    ("q", "quarter"): ("months", 3),
    ("y", "year"): ("months", 12),
}
SECONDS = {"seconds": 1, "days": 86_400, "weeks": 604_800, "months": 2_629_746}


@dataclass(frozen=True)
class Length:
    """A window's length: ``count`` rows, seconds, days, weeks or months."""

    unit: str
    count: int

    @property
    def word(self) -> str:
        """Such as "week", if one word says it."""
        return next((name for (_, name), same in _UNITS.items() if same == (self.unit, self.count)), "window")

    @property
    def spelling(self) -> str:
        """The format in which a period's start is its label."""
        clock = "%Y-%m-%d %H:%M" + (":%S" if self.count % 60 else "")
        return {"months": "%Y-%m", "seconds": clock}.get(self.unit, "%Y-%m-%d")

    @property
    def seconds(self) -> int:
        """A period's mean length."""
        return SECONDS[self.unit] * self.count


@dataclass(frozen=True, eq=False)
class Cut:
    label: str
    start: Any
    end: Any
    positions: np.ndarray  # In time order.


def read_length(window: Any) -> Length:
    """The `Length` that a user's ``window`` stands for."""
    if isinstance(window, Integral):
        check_count("window", window)
        return Length("rows", int(window))
    if isinstance(window, timedelta | np.timedelta64) and (seconds := round(pd.Timedelta(window).total_seconds())) > 0:
        return Length("seconds", seconds) if seconds % 86_400 else Length("days", seconds // 86_400)
    if isinstance(window, str) and (match := re.fullmatch(r"([1-9]\d*)? ?([a-zA-Z]+)", window.strip())):
        word = match[2].lower()
        for (letter, name), (unit, size) in _UNITS.items():
            if letter in (match[2], word) or word in (name, f"{name}s"):
                return Length(unit, size * int(match[1] or 1))
    cure = "Use a number of rows, or a period such as '15min', '6h', 'day', '2 weeks' or 'month'."
    raise bad_value("window", window, cure)


def cut_rows(n_rows: int, times: pd.Index | None, length: Length, show_times: bool) -> list[Cut]:
    """Windows in time order. Rows without a time are in none, and a period without rows is an empty one."""
    if times is None:
        return _by_count(np.arange(n_rows), None, length.count)
    known = np.flatnonzero(times.notna())
    if not len(known):
        raise input_error(
            "Every time is missing.", "Name another column with {time}, or leave it out and cut by count."
        )
    order = known[times[known].argsort(kind="stable")]
    ordered = times[order]
    if length.unit == "rows":
        return _by_count(order, ordered if show_times and isinstance(times, pd.DatetimeIndex) else None, length.count)
    if not isinstance(ordered, pd.DatetimeIndex):
        raise input_error(
            "The times are plain numbers, which have no calendar.",
            "Give {time_format}, such as 's' or 'ms' for time since 1970 or '%Y%m%d', or cut by count.",
        )
    check_span(ordered[0], ordered[-1], length)
    borders = period_borders(ordered[0], ordered[-1], length)
    stops = ordered.searchsorted(borders.as_unit(ordered.unit))
    return [
        Cut(start.strftime(length.spelling), start, end, order[first:stop])
        for (start, end), (first, stop) in zip(pairwise(borders), pairwise(stops), strict=True)
    ]


def _by_count(order: np.ndarray, times: pd.DatetimeIndex | None, size: int) -> list[Cut]:
    _check_number(len(order) / size, f"{len(order):,} rows")
    cuts = []
    for first in range(0, len(order), size):
        stop = min(first + size, len(order))
        if times is None:
            cuts.append(Cut(f"rows {first}-{stop - 1}", first, stop, order[first:stop]))
        else:
            cuts.append(Cut(f"{times[first]:%Y-%m-%d %H:%M}", times[first], times[stop - 1], order[first:stop]))
    return cuts


def check_span(first: pd.Timestamp, last: pd.Timestamp, length: Length) -> None:
    _check_number((last - first).total_seconds() / length.seconds, f"The times from {first:%Y-%m} to {last:%Y-%m}")


def period_borders(first: pd.Timestamp, last: pd.Timestamp, length: Length) -> pd.DatetimeIndex:
    """From the start of the period that holds ``first`` to the end of the one that holds ``last``."""
    about = (last - first).total_seconds() / length.seconds
    start = first.tz_localize(None).normalize()
    if length.unit == "seconds":
        step = pd.Timedelta(seconds=length.count)
        start += (first.tz_localize(None) - start - _CLOCK_CHANGE) // step * step
        wall_clock = pd.date_range(start, last.tz_localize(None) + 2 * (step + _CLOCK_CHANGE), freq=step)
        borders = on_local_clock(wall_clock, first.tz).unique()
        if length.count <= 3600:  # An hour that comes twice has its windows twice. A longer window only grows.
            borders = borders.union(on_local_clock(wall_clock, first.tz, earlier=False).unique())
        borders = borders.sort_values()[np.count_nonzero(borders <= first) - 1 :]
    else:
        if length.unit == "weeks":
            start -= pd.Timedelta(days=start.weekday())
        elif length.unit == "months":
            start = start.replace(day=1, month=start.month - (start.month - 1) % np.gcd(length.count, 12))
        offset = pd.DateOffset(**{length.unit: length.count})
        borders = on_local_clock(pd.date_range(start, periods=int(about) + 4, freq=offset), first.tz)
    return borders[: np.count_nonzero(borders <= last) + 1]


def on_local_clock(wall_clock: pd.DatetimeIndex, zone: Any, earlier: bool = True) -> pd.DatetimeIndex:
    """When the zone's clocks show these times or, if they skip one, have just passed it."""
    return wall_clock.tz_localize(zone, ambiguous=np.full(len(wall_clock), earlier), nonexistent="shift_forward")


def _check_number(about: float, subject: str) -> None:
    if about > MOST_WINDOWS:
        raise InputError(
            f"{subject} make about {about:,.0f} windows, and the limit is {MOST_WINDOWS:,}. "
            "Use a longer window, or pass fewer rows."
        )
