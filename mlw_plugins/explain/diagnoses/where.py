"""Conditions, and which level or range holds the rows that bear a break's mark."""

from dataclasses import dataclass

import numpy as np

from mlw_plugins.explain.diagnoses.cells import Cells
from mlw_plugins.explain.diagnoses.table import Table
from mlw_plugins.explain.regions import Rule
from mlw_plugins.scans.limits import short_limits

FEWEST_ROWS = 8
# What a condition must gain over a simpler one, in the units of the weights, where 1 is a row that speaks for it.
_LEVEL_COST, _TAIL_COST, _RANGE_COST = 2.0, 2.5, 4.0


@dataclass(frozen=True, eq=False)
class Where:
    """The rows of both samples in which ``column`` has a code from ``first`` to ``last``; all, without a column."""

    rows: np.ndarray
    column: int | None = None
    first: int = 0
    last: int = 0

    @staticmethod
    def between(table: Table, column: int, first: int, last: int) -> "Where":
        codes = table.given[column].codes
        return Where((codes >= first) & (codes <= last), column, first, last)

    @property
    def key(self) -> tuple[int | None, int, int]:
        return self.column, self.first, self.last

    def rule(self, table: Table) -> Rule | None:
        if self.column is None:
            return None
        cells = table.given[self.column]
        low, high = cells.values[[self.first, self.last]]
        if self.first == self.last or (self.first > 0 and self.last < cells.gap - 1):
            return Rule.between(self.column, low, high)
        if self.first == 0:
            ends = -np.inf, high, cells.values[self.last + 1] if self.last < cells.gap - 1 else high
        else:
            ends = low, np.inf, cells.values[self.first - 1]
        lows, highs = short_limits([cells.column], np.zeros(1, np.int64), *np.array(ends)[:, None])
        return Rule.between(self.column, lows[0], highs[0])


def best_condition(table: Table, columns: tuple[int, ...], weights: np.ndarray) -> Where:
    """The level or range of another column whose rows have the largest total weight, or all the rows."""
    total = float(weights.sum())
    best, score = None, total + 0.02 * abs(total)
    rows = np.flatnonzero(weights)
    weights = weights[rows]
    if weights[weights > 0].sum() - _LEVEL_COST <= score:
        return Where(table.everyone)
    for at, cells in table.others(*columns).items():
        sums = np.bincount(cells.codes[rows], weights, len(cells.values))
        if np.maximum(sums, 0).sum() - _LEVEL_COST <= score:
            continue
        for gain, first, last in _stretches(cells, sums):
            if gain > score:
                best, score = (at, first, last), gain
    return Where(table.everyone) if best is None else Where.between(table, *best)


def _stretches(cells: Cells, sums: np.ndarray) -> list[tuple[float, int, int]]:
    """The best level, the best two tails and the best range, each with its gain."""
    if cells.column.form == "category":
        sums = np.where(cells.values >= len(cells.column.levels), -np.inf, sums)  # These have no name.
    level = int(sums.argmax())
    found = [(sums[level] - _LEVEL_COST, level, level)]
    if cells.column.form == "category" or cells.gap < 3:
        return found
    running = np.concatenate([[0], sums[:-1].cumsum()])
    upto, start = int(running[1:-1].argmax()), int(running[1:-1].argmin()) + 1
    stop = int((running - np.minimum.accumulate(running))[1:].argmax()) + 1
    first = stop - 1 - int(running[stop - 1 :: -1].argmin())
    found.append((running[upto + 1] - _TAIL_COST, 0, upto))
    found.append((running[-1] - running[start] - _TAIL_COST, start, cells.gap - 1))
    if first > 0 and stop < cells.gap:
        found.append((running[stop] - running[first] - _RANGE_COST, first, stop - 1))
    return found
