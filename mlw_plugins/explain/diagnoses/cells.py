"""One column's cells in both samples."""

import re
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from mlw_plugins.encoding.columns import Column
from mlw_plugins.explain.diagnoses.grids import Grid, find_grid
from mlw_plugins.explain.diagnoses.measures import divergence

FEW_VALUES = 32  # Up to this many numbers are also levels, as codes are.
_MOST_LEVELS = 96
_MONTHS = 12
_BIN_SHARES = np.array([0.02, 0.06, 0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 0.875, 0.94, 0.98])
_CALENDAR_NAME = re.compile(
    r"(?:^|[\W_])(?:(?:year|yr|quarter|qtr|season|month|mnth|week|wk|day|batch|version|partition|split)(?:[\W_]?(?:num|no|id))?$"
    r"|(?:date|timestamp)(?:[\W_]|$))"
)
_RATE_NAME = re.compile(r"per[\W_]")


Counts = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Cells:
    """``readings`` are the reference's and then the current ones. ``windows`` numbers the reference's from 0."""

    column: Column
    readings: np.ndarray
    windows: np.ndarray
    _counted: dict[int, tuple[np.ndarray | None, Counts]] = field(default_factory=dict, init=False, repr=False)

    @property
    def n_reference(self) -> int:
        return len(self.windows)

    @property
    def reference(self) -> np.ndarray:
        return self.readings[: self.n_reference]

    @property
    def current(self) -> np.ndarray:
        return self.readings[self.n_reference :]

    @property
    def is_number(self) -> bool:
        return self.column.form == "number"

    @cached_property
    def _factorized(self) -> tuple[np.ndarray, np.ndarray]:
        codes, values = pd.factorize(self.readings)
        order = np.argsort(values)
        ranks = np.full(len(values) + 1, len(values))
        ranks[order] = np.arange(len(values))
        return ranks[codes], np.append(values[order], np.nan)

    @cached_property
    def codes(self) -> np.ndarray:
        """Each row's place in ``values``."""
        return self._factorized[0]

    @cached_property
    def values(self) -> np.ndarray:
        """The distinct readings, ascending, and then NaN for the gaps."""
        return self._factorized[1]

    @cached_property
    def gap(self) -> int:
        return len(self.values) - 1

    @property
    def is_measure(self) -> bool:
        """As opposed to a code, a small count or a time."""
        return self.column.form == "number" and (len(self.known) > 31 or bool((self.known % 1).any()))

    def counts(self, rows: np.ndarray | None = None) -> Counts:
        """How often each value occurs among these rows, in the reference and in the current data."""
        if id(rows) not in self._counted:
            n, size = self.n_reference, len(self.values)
            before, now = self.codes[:n], self.codes[n:]
            if rows is not None:
                before, now = before.compress(rows[:n]), now.compress(rows[n:])
            # The rows are held too, so that their id is not used again.
            self._counted[id(rows)] = rows, (np.bincount(before, minlength=size), np.bincount(now, minlength=size))
        return self._counted[id(rows)][1]

    def window_counts(self, rows: np.ndarray | None = None) -> np.ndarray:
        """How often each value occurs among these rows, in each of the reference's windows."""
        size, places = len(self.values), self.windows * len(self.values) + self.codes[: self.n_reference]
        places = places if rows is None else places.compress(rows[: self.n_reference])
        return np.bincount(places, minlength=size * (self.windows.max() + 1)).reshape(-1, size)

    def forget_counts(self) -> None:
        """Drop the counts among chosen rows, which are as long as the column if its values are all distinct."""
        for key in self._counted.keys() - {id(None)}:
            del self._counted[key]

    def ordered(self, rows: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Each sample's readings among these rows, ascending and without gaps."""
        before, now = self.counts(rows)
        return np.repeat(self.values[:-1], before[:-1]), np.repeat(self.values[:-1], now[:-1])

    @cached_property
    def bin_of(self) -> np.ndarray:
        """For each value, its bin: a level, or a range of numbers. Gaps have the last."""
        if self.column.form == "category":
            bins = np.minimum(np.arange(self.gap), _MOST_LEVELS)
        elif self.gap <= FEW_VALUES:
            bins = np.arange(self.gap)
        else:
            counts = np.add(*self.counts())[:-1]
            middles = (np.cumsum(counts) - counts / 2) / counts.sum()
            bins = np.cumsum(np.diff(np.searchsorted(_BIN_SHARES, middles), prepend=-1) > 0) - 1
        return np.append(bins, bins.max(initial=-1) + 1)

    @cached_property
    def bins(self) -> np.ndarray:
        return self.bin_of[self.codes]

    def bin_counts(self, rows: np.ndarray | None) -> Counts:
        before, now = self.counts(rows)
        return np.bincount(self.bin_of, before), np.bincount(self.bin_of, now)

    @cached_property
    def movement(self) -> float:
        return divergence(*self.bin_counts(None))

    @property
    def n_bins(self) -> int:
        return int(self.bin_of[-1]) + 1

    @cached_property
    def known(self) -> np.ndarray:
        """The reference's distinct values."""
        return self.values[:-1][self.counts()[0][:-1] > 0]

    @cached_property
    def novelty(self) -> float:
        """How often a further reference row would bring a new value (Good and Turing's estimate)."""
        counts = self.counts()[0][:-1]
        return float((np.count_nonzero(counts == 1) + 1) / (counts.sum() + 1))

    @cached_property
    def grid(self) -> Grid | None:
        return find_grid(self.known, self.column.precision) if self.is_number else None

    @cached_property
    def texts(self) -> list[str | None]:
        """For a category, the text of each of ``values``. Gaps and the rarest levels of a large table have none."""
        levels = self.column.levels
        return [levels[int(value)] if value < len(levels) else None for value in self.values.tolist()]

    @cached_property
    def n_named(self) -> int:
        """How many of the first ``values`` have words."""
        return (
            int(np.searchsorted(self.values, len(self.column.levels))) if self.column.form == "category" else self.gap
        )

    def is_named(self, code: int) -> bool:
        return code < self.n_named or code == self.gap

    @cached_property
    def has_levels(self) -> bool:
        """Whether the values are labels or codes, rather than measurements."""
        return self.column.form == "category" or len(self.known) <= FEW_VALUES

    @cached_property
    def pace(self) -> float:
        """How often the reference's value changes from row to row, as a share of how often it would if shuffled."""
        shares = self.counts()[0] / self.n_reference
        shuffled = (1 - shares @ shares) * self.n_reference
        return min(1.0, (np.count_nonzero(np.diff(self.codes[: self.n_reference])) + 1) / (shuffled + 1))

    @cached_property
    def is_calendar(self) -> bool:
        """Whether time itself moves the column on, judging by its name, or by its values coming in one run each."""
        if self.column.form == "date":
            return True
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", self.column.name).lower()
        if _CALENDAR_NAME.search(name) and not _RATE_NAME.search(name):
            return True
        if len(self.known) < 2 or (self.pace > 0.05 and len(self.known) <= _MONTHS):
            return False
        moves = np.diff(self.codes[: self.n_reference])
        if len(self.known) <= _MONTHS or self.column.form == "category":
            return self.pace < 0.05 and np.count_nonzero(moves) <= 2 * len(self.known) + 1
        # A reference that is merely sorted by the column has values among which the current ones fall.
        return bool(np.count_nonzero(moves < 0) <= 1 and np.mean(self.current >= self.reference[-1]) > 0.5)
