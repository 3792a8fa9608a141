"""Cheap screens that say where in a column a fault may be, so that the dearer searches seldom run."""

from typing import NamedTuple

import numpy as np

from mlw_plugins.explain.diagnoses.cells import FEW_VALUES, Cells
from mlw_plugins.explain.diagnoses.measures import excess
from mlw_plugins.explain.diagnoses.scope import best_condition
from mlw_plugins.explain.diagnoses.table import FEWEST_ROWS, Part, Table, Where

_TAIL_SHARES = np.array([0.1, 0.25, 0.5])


class Leads(NamedTuple):
    places: list[Where]  # All the rows come first.
    grown: list[int]  # The codes of the few values whose share grew the most in one of those places.


class _Stretch(NamedTuple):
    column: int
    first: int  # Bins of that column.
    last: int


class Screen:
    """Counts a column's bins under every level, bin and coarse tail of the others, to find where it changed."""

    def __init__(self, table: Table) -> None:
        self.table = table
        usable = {at: cells for at, cells in table.others().items() if not cells.is_calendar}
        starts = dict(zip(usable, np.cumsum([0, *(c.n_bins for c in usable.values())]).tolist(), strict=False))
        self.n_bins = sum(cells.n_bins for cells in usable.values())
        bins = np.array([c.bins + starts[at] for at, c in usable.items()], np.int64).reshape(-1, len(table.is_current))
        self.bins = bins + self.n_bins * table.is_current
        self.stretches = [stretch for at, cells in usable.items() for stretch in _screened(at, cells)]
        spans = [(at, starts[at] + first, starts[at] + last + 1) for at, first, last in self.stretches]
        self.columns, self.starts, self.stops = np.array(spans, np.int64).reshape(-1, 3).T
        self._cells = np.empty_like(self.bins)

    def leads(self, at: int) -> Leads:
        found = [self.table.everywhere, *_novel_leads(self.table, at), *self._changed(at)]
        places = list({where.parts: where for where in found}.values())
        return Leads(places, _grown_values(self.table.cells[at], places))

    def _changed(self, at: int) -> list[Where]:
        """Up to three conditions under which the column changed much more than it did in all the rows."""
        table, cells = self.table, self.table.cells[at]
        if not self.stretches or table.given[at].is_calendar:
            return []
        bins = cells.bins if cells.n_bins <= FEW_VALUES + 1 else _pooled_rare(cells)
        width = min(cells.n_bins, FEW_VALUES + 1)
        np.add(self.bins, bins * (2 * self.n_bins), out=self._cells)
        counts = np.bincount(self._cells.ravel(), minlength=2 * self.n_bins * width).reshape(width, 2, self.n_bins)
        running = np.zeros((2, width, self.n_bins + 1), np.float32)
        running[..., 1:] = np.cumsum(counts, axis=2).transpose(1, 0, 2)
        before, now = running[..., self.stops] - running[..., self.starts]
        n, m = np.maximum(before.sum(axis=0), 1), np.maximum(now.sum(axis=0), 1)
        overall = running[..., -1] / running[..., -1].sum(axis=1, keepdims=True)

        # Four times the harmonic size times this distance is about chi-squared.
        distance, size = 2 - 2 * np.sqrt(before * now).sum(axis=0) / np.sqrt(n * m), 4 * n * m / (n + m)
        usual = 2 - 2 * np.sqrt(overall[0] * overall[1]).sum()
        freedom = np.count_nonzero(before + now, axis=0)
        changed = size * (distance - 1.5 * usual - 0.08) - 2 * freedom - 12
        vanished = (overall[1] > 0).astype(np.float32) @ (before * (now == 0)) * size / (4 * n) - 6
        allowed = np.minimum(n, m) >= FEWEST_ROWS
        allowed &= np.isin(self.columns, list(table.others(at)))
        chosen: list[int] = []
        for scores, count in ((changed, 2), (vanished, 1)):
            scores = np.where(allowed, scores, 0)
            for _ in range(count):
                if scores[k := int(scores.argmax())] > 0 and k not in chosen:
                    chosen.append(k)
                scores[self.columns == self.columns[k]] = 0
        return [self._where(self.stretches[k]) for k in chosen]

    def _where(self, stretch: _Stretch) -> Where:
        first, stop = np.searchsorted(self.table.given[stretch.column].bin_of, [stretch.first, stretch.last + 1])
        return self.table.where(Part(stretch.column, int(first), int(stop) - 1))


def _pooled_rare(cells: Cells) -> np.ndarray:
    return np.where(cells.codes == cells.gap, FEW_VALUES, np.minimum(cells.bins, FEW_VALUES - 1))


def _screened(at: int, cells: Cells) -> list[_Stretch]:
    counts, last = np.bincount(cells.bin_of, np.add(*cells.counts())), cells.n_bins - 2
    is_common = counts >= 2 * FEWEST_ROWS
    if cells.column.form == "category":  # Rare levels share a bin, and the rarest have no name.
        is_common &= np.bincount(cells.bin_of, 1.0 + (cells.values >= len(cells.column.levels))) == 1
    spans = {(k, k) for k in np.flatnonzero(is_common).tolist()}
    if cells.column.form != "category" and last > 1:
        running = np.cumsum(counts[:-1]) / counts[:-1].sum()
        spans |= {(0, k) for k in np.searchsorted(running, _TAIL_SHARES).tolist() if k < last}
        spans |= {(k + 1, last) for k in np.searchsorted(running, 1 - _TAIL_SHARES - 0.02).tolist() if k < last}
    return [_Stretch(at, *span) for span in sorted(spans)]


def _novel_leads(table: Table, at: int) -> list[Where]:
    """Where the values that the column seldom takes are, if they are more than its few usual newcomers."""
    cells, is_odd = table.cells[at], table.usual(at).is_odd
    usual = cells.novelty * table.n_current if cells.column.form == "category" else 0
    if cells.counts()[1] @ is_odd < FEWEST_ROWS + 2 * usual or table.given[at].is_calendar:
        return []
    weights = np.append(np.where(is_odd, 1.0, -0.3)[:-1], 0)
    return [best_condition(table, (at,), weights[cells.codes] * table.is_current, cost=2)]


def _grown_values(cells: Cells, places: list[Where]) -> list[int]:
    codes: list[int] = []
    for place in places:
        before, now = cells.counts(place.rows)
        if len(common := np.flatnonzero(now >= 5)) and before.any():
            scores = excess(now[common], now.sum(), before[common], before.sum())
            order = np.argsort(-scores, kind="stable")[: 2 if place.parts else 3]
            codes += common[order[scores[order] > 3.5]].tolist()
    return list(dict.fromkeys(codes))
