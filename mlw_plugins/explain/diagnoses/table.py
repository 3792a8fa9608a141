"""The rows that are diagnosed, column by column, and conditions on them."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from mlw_plugins.encoding.columns import Column
from mlw_plugins.explain.diagnoses.cells import Cells
from mlw_plugins.explain.diagnoses.measures import divergence
from mlw_plugins.explain.diagnoses.usual import Levels, Numbers
from mlw_plugins.explain.regions import Rule
from mlw_plugins.scans.conditions import Conditions
from mlw_plugins.scans.limits import short_limits
from mlw_plugins.scans.pool import Pool

T = TypeVar("T")

FEWEST_ROWS = 8
_CALM, _FEW_MOVED = 0.01, 0.15  # The largest divergence of a column that has not moved, and a share of the columns.


class Part(NamedTuple):
    """The rows in which ``column`` has a code from ``first`` to ``last``."""

    column: int
    first: int
    last: int


@dataclass(frozen=True, eq=False)
class Where:
    """The rows of both samples that meet all the ``parts``. A part on a calendar leaves the reference whole."""

    rows: np.ndarray
    parts: tuple[Part, ...] = ()


@dataclass(eq=False)
class Table:
    """``given`` never changes. In ``cells``, each fault that has been found is taken out, so that others show.

    ``columns`` are the encoder's, and then those that read a column's text or times where the encoder does not.
    """

    pool: Pool
    ids: np.ndarray
    frames: list[pd.DataFrame]  # Each sample's own rows, unless they are an array.
    columns: tuple[Column, ...]
    given: dict[int, Cells]
    conditions: list[int]
    suspects: list[int]
    hints: Mapping[str, Collection[str]]
    windows: np.ndarray  # Of each reference row, from 0.
    has_windows: bool  # Whether they are a history's, and not stretches of the reference.
    cells: dict[int, Cells] = field(init=False)
    spoilt: set[str] = field(default_factory=set)  # Columns whose values no longer select the rows they used to.
    _memo: dict[Hashable, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.cells = dict(self.given)

    @property
    def n_reference(self) -> int:
        return len(self.windows)

    @property
    def n_current(self) -> int:
        return len(self.ids) - self.n_reference

    @cached_property
    def is_current(self) -> np.ndarray:
        return np.arange(len(self.ids)) >= self.n_reference

    @cached_property
    def everywhere(self) -> Where:
        return Where(np.ones(len(self.ids), dtype=bool))

    def sizes(self, rows: np.ndarray) -> tuple[int, int]:
        return np.count_nonzero(rows[: self.n_reference]), np.count_nonzero(rows[self.n_reference :])

    def usual(self, at: int) -> Levels | Numbers:
        cells = self.cells[at]
        return self.remember(cells, lambda: (Numbers if cells.is_number and len(cells.known) > 1 else Levels)(cells))

    def remember(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._memo:
            self._memo[key] = make()
        return self._memo[key]

    def is_hinted(self, at: int, hint: str) -> bool:
        return hint in self.hints.get(self.columns[at].name, ())

    def others(self, *columns: int) -> dict[int, Cells]:
        """The columns that may serve as a condition, or as a witness, for a fault in these."""
        barred = self.spoilt | {self.columns[at].name for at in columns}
        return {at: self.given[at] for at in self.conditions if self.columns[at].name not in barred}

    def where(self, *parts: Part) -> Where:
        rows = self.everywhere.rows
        for column, first, last in parts:
            cells = self.given[column]
            inside = cells.codes == first if first == last else (cells.codes >= first) & (cells.codes <= last)
            rows = rows & ((inside | ~self.is_current) if cells.is_calendar else inside)
        return Where(rows, parts)

    def is_ranged(self, where: Where) -> bool:
        """Whether it takes a range of a measure. Weather and seasons make such groups, and pipelines seldom do."""
        own = (self.given[part.column] for part in where.parts if part.first < part.last)
        return any(cells.is_measure for cells in own)

    def is_calm(self, columns: tuple[int, ...], where: Where) -> bool:
        """Whether few other columns moved, in all rows or in these. A lone column has no calm to stand out from."""
        others = [self.cells[at] for at, cells in self.others(*columns).items() if not cells.is_calendar]
        if not others or np.mean(moved := [cells.movement > _CALM for cells in others]) > _FEW_MOVED:
            return False
        chance = _CALM + 2 / max(1, self.sizes(where.rows)[1])
        inside = [divergence(*cells.bin_counts(where.rows)) > chance for cells in others]
        return bool(np.mean(np.logical_or(moved, inside)) <= _FEW_MOVED)

    def follows_calendar(self, at: int) -> bool:
        """Whether a calendar column fixes this one in the reference, as a date fixes a holiday in rows of any order."""
        own, n = self.given[at], self.n_reference
        for cells in self.others(at).values():
            if cells.is_calendar and 1 < len(cells.known) <= n / 3:
                pairs = np.unique(cells.codes[:n] * len(own.values) + own.codes[:n])
                if len(pairs) <= len(cells.known) + 1:
                    return True
        return False

    def rewrite(self, at: int, readings: np.ndarray) -> None:
        self.cells[at] = replace(self.cells[at], readings=readings)
        self._memo.pop(("relation", at), None)

    def rule(self, where: Where) -> Rule | None:
        if not where.parts:
            return None
        lows, highs = np.array([self._limits(part) for part in where.parts], dtype=np.float64).T
        return Rule(Conditions(np.array([part.column for part in where.parts], np.int64), lows.copy(), highs.copy()))

    def _limits(self, part: Part) -> tuple[float, float]:
        cells, (column, first, last) = self.given[part.column], part
        low, high, is_top = cells.values[first], cells.values[last], last == cells.gap - 1
        if cells.column.form == "date" and is_top:
            return low, np.inf
        if first == last or (first > 0 and not is_top):
            return low, high
        ends = (
            (-np.inf, high, cells.values[last + (not is_top)]) if first == 0 else (low, np.inf, cells.values[first - 1])
        )
        lows, highs = short_limits([self.columns[column]], np.zeros(1, np.int64), *np.array(ends)[:, None])
        return lows[0], highs[0]
