"""What every feed gives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from mlw_plugins.sources.windows.clock import Clock
from mlw_plugins.sources.windows.times import read_times

NO_TIME = np.iinfo(np.int64).min  # As pandas stores NaT.
_DAY, _QUARTER_HOUR = 86_400, 900


class Period(NamedTuple):
    """A window, from ``start`` to before ``end`` in seconds since 1970. Its rows' hashes add up to ``checksum``."""

    label: str
    start: int
    end: int
    n_rows: int
    checksum: int


@dataclass(frozen=True)
class Survey:
    """The number of rows and the sum of their hashes, for slices of time of which none spans two windows."""

    seconds: np.ndarray
    counts: np.ndarray
    checksums: np.ndarray
    columns: Sequence[str]


class Feed(Protocol):
    def survey(self, since: int | None) -> Survey:
        """Rows before ``since`` may be left out."""

    def fetch(self, periods: Sequence[Period]) -> pd.DataFrame:
        """These periods' rows, and perhaps some near them."""

    @property
    def is_typed(self) -> bool:
        """Whether the source stores each column's type."""


def slice_seconds(clock: Clock) -> int:
    """Every zone's midnight falls on a quarter of an hour."""
    length = clock.length.seconds if clock.length.unit == "seconds" else _DAY
    return math.gcd(length, _DAY if clock.timezone == "UTC" else _QUARTER_HOUR)


def seconds_of(cells: pd.Series, clock: Clock) -> np.ndarray:
    """Each cell's time in seconds since 1970, or `NO_TIME`."""
    times = read_times(cells.reset_index(drop=True), clock.time_format, "UTC", clock.include_values)[0]
    return times.floor("s").as_unit("s").asi8


def spans(periods: Sequence[Period]) -> list[tuple[int, int]]:
    """Periods that touch are one."""
    joined: list[tuple[int, int]] = []
    for period in sorted(periods, key=lambda period: period.start):
        start = joined.pop()[0] if joined and joined[-1][1] == period.start else period.start
        joined.append((start, period.end))
    return joined


def within(seconds: np.ndarray, periods: Sequence[Period]) -> np.ndarray:
    return np.searchsorted(np.ravel(spans(periods)), seconds, side="right") % 2 == 1
