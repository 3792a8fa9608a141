"""Two columns that changed places."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mlw_plugins.explain.diagnoses.cells import Cells
from mlw_plugins.explain.diagnoses.faults import Fault, Found, translated
from mlw_plugins.explain.diagnoses.leads import Leads
from mlw_plugins.explain.diagnoses.measures import apart, chance_apart, distinct, log_density, quantiles
from mlw_plugins.explain.diagnoses.table import Table
from mlw_plugins.explain.diagnoses.where import FEWEST_ROWS, Where, best_condition

_GLANCED_ROWS = 128
_OUTLINE_SHARES = np.linspace(0.02, 0.98, 17)
_ORDERED = 0.9  # How surely one column must exceed the other for a reversal to count.


def find_swap(table: Table, at: int, leads: Leads) -> Found | None:
    if table.given[at].is_calendar:
        return None
    best, most = None, 0.0
    for lead in leads.places:
        for other in _partners(table, at, lead):
            pair = (min(at, other), max(at, other))
            if not (trial := _Exchange(table, pair, lead.rows)).helps(0.8):
                continue
            refined = best_condition(table, pair, trial.weights())
            if refined.column is not None and _Exchange(table, pair, ~refined.rows).helps(0.7):
                refined = Where(table.everyone)
            # Row by row, the evidence places a condition better than the screen does.
            for where, margin in ((refined, 1.25), (lead, 1.0)):
                trial = _Exchange(table, pair, where.rows)
                if where.column not in pair and trial.is_sound() and margin * trial.gain > most:
                    best, most = Found(Fault("swapped", pair, is_reversible=True), where), margin * trial.gain
        if best and best.where.column is None:
            break
    return best


def _partners(table: Table, at: int, lead: Where) -> list[int]:
    """The few columns whose usual values this one now seems to hold, and the other way round."""
    own, (before, now) = table.cells[at], table.cells[at].counts(lead.rows)
    n, m = before.sum(), now.sum()
    if m < FEWEST_ROWS or not n:
        return []
    foreign, moved = now @ own.foreign / m, np.abs((before / n - now / m).cumsum()).max()
    if foreign < 0.15 and (not own.is_number or moved < (0.08 if lead.column is None else 0.2) + chance_apart(n, m)):
        return []
    others = [k for k, c in table.given.items() if k != at and c.column.form == own.column.form and not c.is_calendar]
    if own.column.form == "category":
        strangers = own.values[(now > 0) & (before == 0) & (own.values < len(own.column.levels))].astype(int)
        names = [own.column.levels[level] for level in strangers[:20]]
        return [k for k in others if 2 * sum(name in table.cells[k].column.places for name in names) > len(names)][:2]
    if not others:
        return []
    rows = lead.rows.nonzero()[0]
    taken = [side[:: 1 + len(side) // _GLANCED_ROWS] for side in (rows[:n], rows[n:])]
    glanced = [np.array([table.cells[k].readings[side] for k in (at, *others)]) for side in taken]
    first, second = map(_outline, glanced)
    kept = np.abs(first - second).sum(axis=1)
    crossed = np.abs(first[0] - second[1:]).sum(axis=1) + np.abs(first[1:] - second[0]).sum(axis=1)
    ratios = crossed / (kept[0] + kept[1:] + 1e-300)
    if foreign > 0.15:  # Under a season, like columns are told apart only by the values that each takes.
        was_foreign, is_foreign = (own.is_foreign(side[1:]).mean(axis=1) for side in glanced)
        ratios[was_foreign - is_foreign > 0.4] = 0
    return [others[k] for k in np.argsort(ratios, kind="stable")[:2] if ratios[k] < 0.65]


def _outline(matrix: np.ndarray) -> np.ndarray:
    """Each row's quantiles, on a scale on which no long tail decides."""
    known = np.count_nonzero(~np.isnan(matrix), axis=1)[:, None]
    places = (np.maximum(known - 1, 0) * _OUTLINE_SHARES).astype(np.int64)
    return np.cbrt(np.where(known > 0, np.sort(matrix, axis=1)[np.arange(len(matrix))[:, None], places], 0))


class _Misfit(NamedTuple):
    """How badly values suit their columns. Each field has an entry for both."""

    apart: np.ndarray
    far: np.ndarray  # Between quantiles. Unlike the other, it goes on growing once the samples no longer overlap.
    foreign: np.ndarray  # The share of values that the column does not take.
    off_grid: np.ndarray


def _misfit(cells: Cells, before: np.ndarray, values: np.ndarray) -> tuple[float, float, float, float]:
    values = np.sort(values[~np.isnan(values)])
    if not (len(values) and len(before)):
        return 1.0, 0.0, 0.0, 0.0
    some = values[:: 1 + len(values) // 500]
    is_foreign = cells.is_foreign(some)
    # One new value is a new level, and not another column.
    is_varied = not cells.is_number or (is_foreign.any() and len(distinct(some[is_foreign])) > 2)
    foreign = float(is_foreign.mean() * is_varied)
    if not cells.is_number:
        return foreign, 0.0, foreign, 0.0
    far = np.abs(np.cbrt(quantiles(before)) - np.cbrt(quantiles(values))).mean()
    return apart(before, values), far, foreign, 1 - cells.grid.holds(some).mean() if cells.grid and is_varied else 0.0


@dataclass(frozen=True, eq=False)
class _Exchange:
    """What comes of exchanging two columns in some rows."""

    table: Table
    pair: tuple[int, int]
    rows: np.ndarray

    @property
    def _both_ways(self) -> list[tuple[Cells, Cells]]:
        return [(self.table.cells[a], self.table.cells[b]) for a, b in (self.pair, self.pair[::-1])]

    @cached_property
    def _sizes(self) -> tuple[int, int]:
        return self.table.sizes(self.rows)

    @cached_property
    def _misfits(self) -> tuple[_Misfit, _Misfit]:
        """As the cells are, and once they are exchanged."""
        rows, kept, crossed = (self.rows & self.table.is_current).nonzero()[0], [], []
        for own, other in self._both_ways:
            before = own.ordered(self.rows if self._sizes[0] >= FEWEST_ROWS else None)[0]
            kept.append(_misfit(own, before, own.readings[rows]))
            crossed.append(_misfit(own, before, translated(other.readings[rows], other.column, own.column)))
        return _Misfit(*np.array(kept).T), _Misfit(*np.array(crossed).T)

    @cached_property
    def _order(self) -> np.ndarray:
        """1 in rows where the columns stand in the order that they nearly always do, and -1 where it is reversed."""
        first, second = self._both_ways[0]
        signs = (first.readings > second.readings).astype(np.float64) - (first.readings < second.readings)
        usual = signs[: self.table.n_reference]
        lean = usual.sum() / max(1, np.count_nonzero(usual))
        # A flag that is seldom set lies below any other column.
        is_ordered = first.is_number and min(len(first.known), len(second.known)) > 2 and abs(lean) > _ORDERED
        return signs * np.sign(lean) * is_ordered

    @property
    def _chance(self) -> float:
        return chance_apart(max(self._sizes[0], FEWEST_ROWS), self._sizes[1])

    @property
    def gain(self) -> float:
        kept, crossed = self._misfits
        return self._sizes[1] * float((kept.apart - crossed.apart + kept.foreign - crossed.foreign).sum() + 0.5)

    def _is_witnessed(self, most_left: float) -> bool:
        """Whether values return to their own column's grid or levels, or the columns to their usual order."""
        kept, crossed = self._misfits
        if kept.off_grid.sum() > 0.4 and crossed.off_grid.sum() < 0.4 * most_left * kept.off_grid.sum():
            return True
        is_home = kept.foreign.min() > 0.15 and crossed.foreign.sum() < 0.6 * most_left * kept.foreign.sum()
        if is_home and kept.foreign.sum() > 0.6 and crossed.apart.sum() < kept.apart.sum() + 0.2:
            return True
        order = self._order[self.rows & self.table.is_current]
        is_reversed = order.sum() < -(1.3 - most_left) * np.count_nonzero(order) and np.count_nonzero(order) >= 15
        return bool(is_reversed and (crossed.far < (most_left + 0.1) * kept.far).all())

    def helps(self, most_left: float) -> bool:
        """Whether exchanging leaves at most about that share of the misfit, in both columns."""
        if self._sizes[1] < FEWEST_ROWS:
            return False
        kept, crossed = self._misfits
        is_closer = crossed.apart.sum() < most_left * kept.apart.sum() and kept.apart.min() > 1.3 * self._chance + 0.03
        is_closer = is_closer and (crossed.apart < (most_left + 0.2) * kept.apart).all()
        return (is_closer and crossed.foreign.sum() <= kept.foreign.sum() + 0.03) or self._is_witnessed(most_left)

    def _is_stuck(self) -> bool:
        """Whether a column now holds one value, where its partner used to vary."""
        for own, other in self._both_ways:
            now, before = own.counts(self.rows)[1], other.counts(self.rows)[0]
            if np.count_nonzero(now) == 1 and before.max() < 0.8 * before.sum():
                return True
        return False

    def is_sound(self) -> bool:
        """Among thousands of conditions some look swapped by nature, so without a witness the fit must be close."""
        if not self.helps(0.5) or self._is_stuck():
            return False
        if self._is_witnessed(0.5) or self.rows.all():
            return True
        (kept, crossed), rest = self._misfits, ~self.rows
        outside = [own.ordered(rest) for own, _ in self._both_ways]
        if self._sizes[0] < FEWEST_ROWS or not all(len(side) for sides in outside for side in sides):
            return False
        around = sum(apart(*sides) - chance_apart(*map(len, sides)) for sides in outside)
        is_close = crossed.apart.sum() < 0.25 * kept.apart.sum() + self._chance
        return bool(is_close and around < 0.3 * kept.apart.sum() and kept.apart.min() > 0.1 + 1.5 * self._chance)

    def weights(self) -> np.ndarray:
        """For each row, about the log likelihood ratio of its two cells having been exchanged."""
        densities, hard = np.zeros(len(self.rows)), -3.0 * self._order
        for own, other in self._both_ways:
            usual = own.ordered(self.rows if self._sizes[0] >= 200 else None)[0]
            for cells, sign in ((other, 1), (own, -1)):
                values = translated(cells.values, cells.column, own.column)
                is_off = own.grid is not None and ~own.grid.holds(values) & ~np.isnan(values)
                hard -= sign * (2.0 * own.is_foreign(values) + 4.0 * is_off)[cells.codes]
                if own.is_number and len(usual):
                    densities += sign * log_density(usual, values, own.grid.step if own.grid else 0.0)[cells.codes]
        return np.clip(np.clip(np.nan_to_num(densities), -2, 2) + hard, -3, 3) * self.table.is_current
