"""Numbers that were multiplied, or had a constant added.

Seasons and growth do that too, so a good fit is not enough. It takes a witness that nature does not give:
values that left the column's grid and return to it, a relation that broke and is restored, a leap far beyond
the reference, or a close fit in a table where nothing else moved.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from mlw_plugins.explain.diagnoses.cells import FEW_VALUES
from mlw_plugins.explain.diagnoses.faults import Fault, Found
from mlw_plugins.explain.diagnoses.leads import Leads
from mlw_plugins.explain.diagnoses.lines import Line, Samples, exact_lines, fitted_lines
from mlw_plugins.explain.diagnoses.measures import apart, log_density, quantiles
from mlw_plugins.explain.diagnoses.relations import Relation, fit_relation
from mlw_plugins.explain.diagnoses.table import Table
from mlw_plugins.explain.diagnoses.units import shortest, unit_of
from mlw_plugins.explain.diagnoses.where import FEWEST_ROWS, Where, best_condition

_FEW_MOVED = 0.15  # Of the other columns.
_LEAP = 6.0  # A factor that seasons seldom reach.
_CALM = 0.01  # The largest divergence of a column that has not moved.


def find_scaling(table: Table, at: int, leads: Leads) -> Found | None:
    cells = table.cells[at]
    if not cells.is_number or len(cells.known) < 2:
        return None
    relation = cache(partial(fit_relation, table, at))
    sound: list[_Trial] = []
    for lead in leads.places:
        if not (trial := _Trial(table, at, lead, relation)).line:
            continue
        tried = [trial]
        for _ in range(2):  # Better rows give a better line, and that gives better rows.
            where = best_condition(table, (at,), tried[-1].weights())
            if where.key == tried[-1].where.key or not (trial := _Trial(table, at, where, relation)).line:
                break
            tried.append(trial)
        if exact := [trial for trial in tried if trial.line and trial.line.is_exact]:
            return exact[-1].found()
        sound += [trial for trial in tried if trial.is_sound()]
    return max(sound, key=lambda trial: trial.gain).found() if sound else None


@dataclass(frozen=True, eq=False)
class _Trial:
    """The best line for a column under one condition."""

    table: Table
    at: int
    where: Where
    relation: Callable[[], Relation | None]

    @cached_property
    def samples(self) -> Samples:
        cells = self.table.cells[self.at]
        before, now = cells.ordered(self.where.rows)
        # A break that began on some day has a condition that no reference row meets.
        return Samples(cells, before if len(before) >= FEWEST_ROWS else cells.ordered(None)[0], now)

    @cached_property
    def rows(self) -> np.ndarray:
        return np.flatnonzero(self.where.rows & self.table.is_current)

    @cached_property
    def line(self) -> Line | None:
        samples = self.samples
        if min(len(samples.now), len(samples.before)) < FEWEST_ROWS or samples.now[0] == samples.now[-1]:
            return None
        if exact := max(exact_lines(samples), key=lambda line: -samples.left(line), default=None):
            is_overruled = exact.witness == "values" and self._miss(exact) > 2 * max(1.0, self._miss(None))
            is_renamed = np.count_nonzero(samples.values) == 1 and not unit_of(exact.factor, exact.offset, 0.0)
            return None if is_overruled or is_renamed else exact
        if self.table.given[self.at].is_calendar or samples.apart < max(0.2, 1.6 * samples.chance):
            return None
        if len(samples.values) < 4 and self.where.column is not None:
            return None
        return min(self._witnessed_lines(), key=self._misfit, default=None)

    @property
    def gain(self) -> float:
        """Roughly the log likelihood that undoing wins."""
        assert self.line
        return len(self.samples.now) * (self.samples.apart**2 - self.samples.left(self.line) ** 2)

    def _miss(self, line: Line | None) -> float:
        relation, readings = self.relation(), self.table.cells[self.at].readings[self.rows]
        return relation.miss(line.undo(readings) if line else readings, self.rows) if relation else np.nan

    def _misfit(self, line: Line) -> float:
        # A shift has the benefit of no doubt: where both fit, a factor is the commoner fault.
        return self.samples.left(line) + 0.1 * np.nan_to_num(self._miss(line)) + 0.01 * (line.factor == 1)

    def _witnessed_lines(self) -> Iterator[Line]:
        samples, missed, relation = self.samples, self._miss(None), self.relation()
        if missed < 1.5:  # The other columns agree with the new values.
            return
        pairs = (relation.expected[self.rows], samples.cells.readings[self.rows]) if relation and missed > 8 else None
        may_be_close = len(self._moved_in_all) and self._moved_in_all.mean() <= _FEW_MOVED
        for line in fitted_lines(samples, pairs):
            if not ((is_leap := self._is_leap(line)) or may_be_close or pairs):
                continue
            left, miss = samples.left(line), self._miss(line)
            if miss > missed:
                continue
            is_restored = missed > 8 and miss < min(2.0, missed / 6) and left < 0.6 * samples.apart
            is_leap = is_leap and left < min(0.6 * samples.apart, 0.45 + samples.chance)
            is_close = left < min(0.02 + samples.chance, 0.3 * samples.apart) and self._is_large(line)
            if is_restored or is_leap or (is_close and self._moved.mean() <= _FEW_MOVED):
                # What the line leaves is natural drift, which may as well have moved the estimate.
                doubt = line.doubt and line.doubt + max(0.0, left - samples.chance)
                yield replace(line, doubt=doubt, is_close_fit=not (is_restored or is_leap))

    def _is_leap(self, line: Line) -> bool:
        before, now = self.samples.before, self.samples.now
        if line.factor < 0:
            if self.samples.apart < 0.3:
                return False
            return before[0] >= 0 or before[-1] <= 0 or self.samples.left(line) < 0.25 * self.samples.apart
        if line.offset == 0:
            return not 1 / _LEAP < line.factor < _LEAP and self.samples.apart_from_zero > 0.6
        if np.abs(line.offset) < 0.1 * (before[-1] - before[0]) and now[0] >= 0:
            return False
        low, lower, centre, upper = quantiles(self.samples.cells.ordered(None)[0], np.array([0, 0.01, 0.5, 0.99]))
        if low >= 0 and centre < 0.6 * (upper - centre) and (now < 0).mean() > 0.2:
            return True  # Counts and amounts, which crowd against zero, do not cross it.
        is_outside = (now > max(upper, before[-1])) | (now < min(lower, before[0]))
        # July lies wholly above January, but not by several times January's range.
        least = (0.6 if self._moved.mean() < 0.25 else 2.0) * (upper - lower)
        # A factor, unlike an offset, would have widened the column as much as it moved it.
        widening, growth = (np.ptp(quantiles(now)) or 1) / (np.ptp(quantiles(before)) or 1), self.samples.rough_factor
        is_offset = not abs(np.log(widening / growth)) < abs(np.log(widening))
        return abs(line.offset) > least > 0 and is_outside.mean() > 0.7 and is_offset

    def _is_large(self, line: Line) -> bool:
        if line.offset == 0:
            return not 0.8 < line.factor < 1.25
        cells = self.samples.cells
        if len(cells.known) <= FEW_VALUES and cells.is_foreign(self.samples.now).mean() > 0.05:
            return True  # Codes that are off by one.
        # Within one level a column may be narrow, as a route's flying time is, and then any wind would be large.
        return self.samples.apart > 0.5 and abs(line.offset) > np.nanstd(cells.reference)

    @cached_property
    def _moved_in_all(self) -> np.ndarray:
        return self.table.movements(self.at, None) > _CALM

    @cached_property
    def _moved(self) -> np.ndarray:
        """Whether each other column moved, in all the rows or in these. A lone column has no calm to stand out from."""
        moved = self._moved_in_all
        if self.where.column is not None:
            moved = moved | (self.table.movements(self.at, self.where.rows) > _CALM + 2 / len(self.samples.now))
        return moved if len(moved) else np.ones(1, dtype=bool)

    def is_sound(self) -> bool:
        """Whether a condition stands out from the other rows, and undoing there brings the whole column closer."""
        assert self.line
        cells, now = self.table.cells[self.at], self.samples.now
        reach = np.ptp(cells.known)
        is_thrown = np.abs(self.line.undo(now) - (cells.known[0] + reach / 2)) > 2 * reach
        if (
            np.count_nonzero(is_thrown & cells.knows(now)) > 0.002 * len(now)
            or not np.count_nonzero(self.samples.values) > 1
        ):
            return False  # Only one of the values moved.
        if self.where.column is None:
            return True
        outside = cells.ordered(~self.where.rows)
        if min(map(len, outside)) < FEWEST_ROWS:
            return False
        before, now = cells.ordered(None)
        undone = np.sort(np.concatenate([outside[1], self.line.undo(self.samples.now)]))
        is_closer = apart(before, undone) < apart(before, now) + 0.3 * len(self.samples.now) / len(now)
        spared = Samples(cells, *outside)
        if self.line.is_close_fit:
            return is_closer and spared.apart - spared.chance < 0.3 * self.samples.apart
        return is_closer and spared.left(self.line) > spared.apart + 0.05

    def weights(self) -> np.ndarray:
        """For each row, about the log likelihood ratio of its being broken."""
        line, samples, cells = self.line, self.samples, self.table.cells[self.at]
        assert line
        values = cells.values[:-1]
        undone, step = line.undo(values), cells.grid.step if cells.grid else 0.0
        usual = samples.before if len(samples.before) >= 200 else cells.ordered(None)[0]
        densities = log_density(usual, np.array([undone, values]), step)
        ratios = np.clip(densities[0] - densities[1] - (0 if line.is_exact else np.log(abs(line.factor))), -3, 3)
        if line.is_exact:
            was_foreign, fits = ~samples.fits(None, values, line), samples.fits(line, values, line)
            ratios = np.where(fits, np.where(was_foreign, 3, 0.2 + ratios / 2), np.where(was_foreign, 0, -4))
        weights = np.append(np.where(undone == values, 0, ratios), 0)[cells.codes] * self.table.is_current
        if not line.is_exact and (relation := self.relation()):
            rows = np.flatnonzero(self.table.is_current)
            restored = relation.surprise(cells.current, rows) - relation.surprise(line.undo(cells.current), rows)
            weights[rows] = weights[rows] / 2 + np.clip(restored, -3, 3)
        return weights

    def found(self) -> Found:
        line, cells = self.line, self.table.cells[self.at]
        assert line
        unit = unit_of(line.factor, line.offset, line.doubt)
        if unit and not line.is_exact:
            line = replace(line, factor=unit.factor, offset=unit.offset)
        elif not line.is_exact:
            line = self._rounded(line)
        kind, decimals = "shifted" if line.factor == 1 else "rescaled", cells.decimals if line.is_exact else None
        fault = Fault(kind, (self.at,), line.factor, line.offset, decimals, is_reversible=True)
        return Found(fault, self.where, unit.words if unit else None, is_estimate=not line.is_exact)

    def _rounded(self, line: Line) -> Line:
        """In few digits, and in fewer still where that leads back to values that the column takes."""
        lines = [
            replace(line, factor=factor, offset=offset)
            for slack in line.doubt * np.array([1 / 8, 1 / 2, 1, 2])
            for factor, offset in [[shortest(value, abs(value) * slack) for value in (line.factor, line.offset)]]
        ]
        return min(lines, key=lambda line: self.samples.cells.is_foreign(line.undo(self.samples.now)).mean() > 0.2)
