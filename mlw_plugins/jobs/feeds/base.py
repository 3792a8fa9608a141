"""What every feed gives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from mlw_plugins.sources.windows.clock import Clock
from mlw_plugins.sources.windows.cutting import on_local_clock
from mlw_plugins.sources.windows.times import are_dates, read_times

NO_TIME = np.iinfo(np.int64).min  # As pandas stores NaT.
_DAY, _QUARTER_HOUR = 86_400, 900


class Period(NamedTuple):
    """A window, from ``start`` to before ``end`` in seconds since 1970."""

    start: int
    end: int
    n_rows: int


@dataclass(frozen=True)
class Survey:
    """The number of rows and the sum of their hashes, for slices of time of which none spans two windows."""

    seconds: np.ndarray
    counts: np.ndarray
    checksums: np.ndarray


class Feed(Protocol):
    is_dated: bool  # After `survey`: whether all its times are plain dates. One part or window cannot show that.
    scans_rows: bool  # Whether a survey costs as much for rows that have not changed.
    warnings: list[str]

    def survey(self, skipped: Sequence[Period] = (), is_hashed: bool = True) -> Survey:
        """The rows of the ``skipped`` periods may be left out, and so may the checksums unless ``is_hashed``."""

    def fetch(self, periods: Sequence[Period]) -> pd.DataFrame:
        """These periods' rows, and perhaps some near them."""

    def sample(self, period: Period, size: int, seed: int) -> pd.DataFrame:
        """At most ``size`` rows of a period that has more, by the rule in `sampling`."""

    @property
    def is_typed(self) -> bool:
        """Whether the source stores each column's type."""


def slice_seconds(clock: Clock) -> int:
    """Every zone's midnight falls on a quarter of an hour."""
    length = clock.length.seconds if clock.length.unit == "seconds" else _DAY
    return math.gcd(length, _DAY if clock.timezone == "UTC" else _QUARTER_HOUR)


def stored_seconds(cells: pd.Series, clock: Clock) -> tuple[np.ndarray, bool]:
    """Each cell's time in seconds since 1970, or `NO_TIME`, with dates as in UTC; and whether all are dates."""
    times = read_times(cells.reset_index(drop=True), clock.time_format, None, clock.include_values)[0]
    if not isinstance(times, pd.DatetimeIndex):  # With a zone, it says what plain numbers lack.
        times = read_times(cells.reset_index(drop=True), clock.time_format, "UTC", clock.include_values)[0]
    return times.as_unit("s").asi8, are_dates(times)


def seconds_of(cells: pd.Series, clock: Clock, is_dated: bool | None = None) -> np.ndarray:
    """Each cell's time in seconds since 1970, or `NO_TIME`. ``is_dated`` is that of the cells' `Feed`."""
    seconds, are_all_dates = stored_seconds(cells, clock)
    return local_midnights(seconds, clock) if are_all_dates and is_dated is not False else seconds


def local_midnights(dates: np.ndarray, clock: Clock) -> np.ndarray:
    """When each date begins in the job's zone."""
    return on_local_clock(pd.DatetimeIndex(dates.astype("M8[s]")), clock.timezone).as_unit("s").asi8


def as_dates(periods: Sequence[Period], clock: Clock) -> list[Period]:
    """With the bounds that select their rows from a column of plain dates."""

    def wall_clock(seconds: int) -> int:
        """Read a second early, since the clocks may skip midnight."""
        return int(pd.Timestamp(seconds - 1, unit="s", tz=clock.timezone).tz_localize(None).timestamp()) + 1

    return [period._replace(start=wall_clock(period.start), end=wall_clock(period.end)) for period in periods]


def spans(periods: Sequence[Period]) -> list[tuple[int, int]]:
    """Periods that touch are one."""
    joined: list[tuple[int, int]] = []
    for period in sorted(periods, key=lambda period: period.start):
        start = joined.pop()[0] if joined and joined[-1][1] == period.start else period.start
        joined.append((start, period.end))
    return joined


def within(seconds: np.ndarray, periods: Sequence[Period]) -> np.ndarray:
    return np.searchsorted(np.ravel(spans(periods)), seconds, side="right") % 2 == 1
