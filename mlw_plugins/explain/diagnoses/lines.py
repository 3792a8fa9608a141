"""Factors and offsets that could have turned a column's usual values into its current ones."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from mlw_plugins.explain.diagnoses.grids import decimals_of, find_grid, noise_of
from mlw_plugins.explain.diagnoses.measures import apart, chance_apart, distinct, middle, quantiles
from mlw_plugins.explain.diagnoses.relations import Relation, fit_relation
from mlw_plugins.explain.diagnoses.scope import SURE, Scope, weighed
from mlw_plugins.explain.diagnoses.table import FEWEST_ROWS, Table, Where
from mlw_plugins.explain.diagnoses.units import UNITS, shortest
from mlw_plugins.explain.diagnoses.usual import Numbers

_LEAST_FACTOR = 1.11  # Anything nearer to 1 is a change, such as a rise in prices, and not a fault.
_TRIED_ROWS = 96
_RATES = np.array([0.1, 0.5, 0.999])[:, None, None]
_SIZES = np.exp(np.concatenate([np.arange(0.15, 1.2, 0.1), np.arange(1.3, 7.5, 0.25)]))
_FACTORS = np.concatenate([_SIZES, 1 / _SIZES, [-1]])
_OFFSETS = np.outer([1, -1], np.arange(0.5, 7, 0.2)).ravel()  # In spreads.
# Code holds a conversion to a few digits.
_WRITTEN = {(shortest(u.factor, abs(u.factor) * d), u.offset) for u in UNITS for d in (0, 2e-5, 4e-4, 6e-3)}
_OFF_GRID = 1.2  # The log of how much likelier a fault is to add digits than nature is.
_DIGIT_COST, _BEYOND_SURE = 2.5, 0.25


@lru_cache(maxsize=1024)
def _n_digits(number: float) -> int:
    return len(f"{abs(number):.6e}".partition("e")[0].replace(".", "").rstrip("0")) if number != 1 else 0


class Line(NamedTuple):
    """A current value is ``factor`` times the usual one, plus ``offset``.

    Undoing an exact line lands on the reference's grid or values. ``doubt`` is the relative error of any other.
    """

    factor: float
    offset: float = 0.0
    is_exact: bool = False
    doubt: float = 0.0

    def undo(self, values: np.ndarray) -> np.ndarray:
        return (values - self.offset) / self.factor


class Lines:
    """The search for a line among the current rows of one place. The other rows show how nature has moved."""

    def __init__(self, table: Table, at: int, usual: Numbers, place: Where) -> None:
        self.table, self.at, self.usual, self.cells, self.place = table, at, usual, table.cells[at], place
        self._before, self._now = self.cells.ordered(place.rows)
        self._nature = usual.moved(~place.rows) if place.parts else usual.nature
        self._reference = self._nature if place.parts else usual

    def best(self) -> list[Line]:
        """The likeliest estimate and the likeliest exact line, if they are likely at all."""
        if len(self._now) < FEWEST_ROWS or self._now[0] == self._now[-1]:
            return []
        values = self._now[(np.arange(size := min(len(self._now), _TRIED_ROWS)) * 2 + 1) * len(self._now) // (2 * size)]
        is_odd = self.usual.is_odd[np.searchsorted(self.cells.values[:-1], self._now)]
        odd = self._now[is_odd]
        if not self._is_strange(values, odd):
            return []
        # A leap too far for the lattices is found from the odd values alone.
        centre = middle(self.cells.ordered(None)[0])
        far = [middle(part) for part in (odd[odd < centre], odd[odd > centre], self._now) if len(part) >= 4]
        typical = middle(np.abs(self.cells.known)) or 1.0
        factors = np.concatenate([_FACTORS, [value / typical for value in far if value]])
        offsets = np.concatenate([_OFFSETS * self.usual.spread, np.subtract(far, centre)])
        estimates = []
        for trials in (np.column_stack([factors, 0 * factors]), np.column_stack([1 + 0 * offsets, offsets])):
            line = self._likeliest(trials, values, False)[1]
            near = np.linspace(-1, 1, 13)[:, None] * (
                [0.15 * line.factor, 0] if not line.offset else [0, 0.3 * self.usual.spread]
            )
            estimates.append(self._likeliest(np.array(line[:2]) + near, values, False))
        estimates.append(self._likeliest(np.array([u[:2] for u in UNITS if u.offset and u.factor != 1]), values, False))
        score, estimate = max(
            estimates, key=lambda pair: pair[0] - 3 * bool(pair[1].offset) * (1 + (pair[1].factor != 1))
        )
        scale, lines = len(self._now) / len(values), []
        gains = self._odds(estimate, values) + self._reference.density(values) - self._nature.density(values)
        if score * scale > 15 and (self._is_moved or np.count_nonzero(gains > 2) * scale >= FEWEST_ROWS):
            lines.append(self._shortened(estimate._replace(doubt=0.1)))
        if self.cells.grid or self.cells.novelty <= 0.3:
            exact_score, exact = self._likeliest(
                self._exact_trials(odd, [line for _, line in estimates[:2]]), values, True
            )
            witness = self.witness(exact, distinct(values)).clip(min=0).sum() * scale
            if exact_score * scale > 15 and exact_score > 0.5 * score and witness > 12:
                lines.insert(0, exact)
        return lines

    @cached_property
    def _is_moved(self) -> bool:
        """Whether the whole of a calm column has moved."""
        if len(self._before) < FEWEST_ROWS or self.usual.restlessness > 0.5:
            return False
        moved = apart(self._before, self._now) > max(0.2, 1.6 * chance_apart(len(self._before), len(self._now)))
        return moved and self.table.is_calm((self.at,), self.place)

    def _is_strange(self, values: np.ndarray, odd: np.ndarray) -> bool:
        """A cheap test for what any line leaves: odd digits, unused points of the grid, or values that lie far out."""
        usual, scale, points = self.usual, len(self._now) / len(values), distinct(values)
        if np.count_nonzero(usual.is_off_grid(odd)) >= 4 or np.count_nonzero(
            usual.form(points) < -1.5
        ) * scale >= 8 + 2 * self.cells.novelty * len(self._now):
            return True
        if np.count_nonzero(self._nature.density(values) < usual.typical - 2.5) * scale >= 6 + 0.02 * len(self._now):
            return True
        gaps, usual_gaps = (np.diff(part).min(initial=np.inf) for part in (distinct(self._now), self.cells.known))
        is_sparse = self.cells.grid is not None and gaps > 1.9 * usual_gaps and np.mean(usual.form(points)) < 0.5
        return is_sparse or np.ptp(values) < usual.spread / 8 or self._is_moved

    def _exact_trials(self, odd: np.ndarray, estimates: list[Line]) -> np.ndarray:
        cells, step, (scaled, shifted) = self.cells, self.usual.step, estimates
        factors = {float(f"{scaled.factor * ratio:.3g}") for ratio in np.linspace(0.88, 1.12, 40)}
        offsets = {float(f"{shifted.offset + k * self.usual.spread:.2g}") for k in np.linspace(-1, 1, 30)}
        off_grid = odd[self.usual.is_off_grid(odd)]
        for values in (distinct(part) for part in (off_grid, odd, self._now) if len(part) >= 4):
            if cells.grid and (grid := find_grid(values, cells.column.precision)):
                noise = 4 * (grid.noise / np.ptp(values) + cells.grid.noise / np.ptp(cells.known))
                ratios = grid.step / step / np.array([1, 2, 3, 5, -1])
                factors |= {shortest(ratio, noise * abs(ratio)) for ratio in ratios}
                rest = grid.origin - cells.grid.origin
                nearest = rest + step * (np.round((shifted.offset - rest) / step) + np.arange(-4, 5))
                offsets |= {shortest(offset, grid.noise + cells.grid.noise) for offset in nearest}
        if len(odd) and cells.novelty < 0.3:  # The commonest odd value was one of the commonest usual ones.
            values, counts = np.unique(odd, return_counts=True)
            before = cells.counts(self.place.rows if len(self._before) >= FEWEST_ROWS else None)[0][:-1]
            anchor, sources = values[counts.argmax()], cells.values[np.argsort(-before, kind="stable")[:24]]
            factors |= {float(f"{anchor / source:.11g}") for source in sources if source and anchor}
            offsets |= {float(f"{anchor - source:.11g}") for source in sources}
        trials = _WRITTEN | {(factor, 0.0) for factor in factors} | {(1.0, offset) for offset in offsets}
        return np.array(sorted(trials, key=lambda pair: (len(repr(pair)), pair)))  # The shortest wins a tie.

    def _likeliest(self, trials: np.ndarray, values: np.ndarray, is_exact: bool) -> tuple[float, Line]:
        factors, offsets = trials.T
        is_slight = (factors > 1 / _LEAST_FACTOR) & (factors < _LEAST_FACTOR) & ((factors != 1) | (offsets == 0))
        if not len(trials := trials[~is_slight & (factors != 0)]):
            return -np.inf, Line(2.0)
        values, counts = np.unique(values, return_counts=True)
        lines = Line(trials[:, :1], trials[:, 1:], is_exact)  # type: ignore[arg-type]
        odds = self._odds(lines, values)
        # Of lines that are all sure of a far leap, one still fits its spread best.
        scores = (weighed(odds, _RATES) @ counts).max(axis=0) + _BEYOND_SURE * (odds - SURE).clip(0, 100) @ counts
        # Near lines often land on the grid alike, and people write short numbers and known units.
        costs = (
            [0 if (*own,) in _WRITTEN else _DIGIT_COST * sum(map(_n_digits, own)) for own in trials.tolist()]
            if is_exact
            else 0
        )
        best = int(np.argmax((fits := scores - costs) > fits.max() - 1e-6))
        return float(scores[best]), Line(float(trials[best, 0]), float(trials[best, 1]), is_exact)

    def _odds(self, line: Line, values: np.ndarray) -> np.ndarray:
        density = self._reference.density
        undone = line.undo(values)
        odds = density(undone) - np.log(np.abs(line.factor)) - density(values)
        if line.is_exact:
            odds = odds + self.witness(line, values)
            if (is_off := self.usual.is_off_grid(values)).any():
                odds = odds + 3 * _OFF_GRID * self._lands(line, values) * is_off
        return np.where(undone == values, 0, odds)

    @cached_property
    def _resolution(self) -> float:
        """The last decimal of the current values, to which broken ones may have been rounded again."""
        now = self.cells.values[:-1][self.cells.counts()[1][:-1] > 0]
        decimals = decimals_of(now, self.cells.column.precision)
        return 0.0 if decimals is None else 10.0**-decimals

    def _lands(self, line: Line, values: np.ndarray) -> np.ndarray:
        """Whether undoing puts each value on the grid, as near as its own digits allow."""
        if not (grid := self.cells.grid):
            return np.ones(1, dtype=bool)
        undone, size = line.undo(values), np.abs(line.factor)
        slack = (self._resolution / 2 * (line.factor != 1) + noise_of(self._now, self.cells.column.precision)) / size
        return (
            np.abs(undone - grid.nearest(undone)) <= slack + 2e-3 * grid.step / np.maximum(size, 1) + grid.noise
        ) & (slack < 0.501 * grid.step)

    def witness(self, line: Line, values: np.ndarray) -> np.ndarray:
        """For each value, the log of how much likelier the line makes its digits, whatever its size."""
        usual, grid, undone = self.usual, self.cells.grid, line.undo(values)
        if not grid:
            return usual.form(undone) - usual.form(values)
        is_off, finest = usual.is_off_grid(values), max(self._resolution, 1e-4 * grid.step)
        room = np.abs(line.factor) * grid.step / np.where(is_off, finest, grid.step)
        own = np.where(is_off, 0, usual.form(values))
        # Under a factor that leaves no point of the grid unused, digits say nothing.
        missed = np.where(np.abs(line.factor) * grid.step > 0.999 * finest, -SURE, -own)
        return np.where(self._lands(line, values), np.log(room) + usual.form(grid.nearest(undone)) - own, missed)

    @cached_property
    def _relation(self) -> Relation | None:
        return self.table.remember(("relation", self.at), lambda: fit_relation(self.table, self.at))

    def odds(self, line: Line) -> np.ndarray:
        """Of each row. A season moves related columns together, and a fault moves one."""
        odds = np.append(self._odds(line, self.cells.values[:-1]), 0)[self.cells.codes]
        if self._relation and not line.is_exact:
            odds += self._relation.restored(self.cells.readings, line.undo(self.cells.readings))
        return odds

    def gain(self, line: Line, values: np.ndarray, scope: Scope) -> np.ndarray:
        """For each value, the log of how much likelier the line makes its size than any move of nature does."""
        is_everywhere = scope.is_whole and self.table.sizes(scope.where.rows)[1] > 0.7 * self.table.n_current
        nature = self.usual.moved(scope.where.rows if is_everywhere else scope.chances < 0.5)
        undone = np.maximum(
            nature.density(line.undo(values)), self.usual.density(line.undo(values)) - 2 * (not is_everywhere)
        )
        gains = undone - np.log(abs(line.factor)) - nature.density(values)
        if line.is_exact:
            gains += _OFF_GRID * self._lands(line, values) * self.usual.is_off_grid(values)
        if self._relation:
            restored = self._relation.restored(self.cells.readings, line.undo(self.cells.readings))
            gains += restored @ scope.chances / scope.chances.sum() / 2
        return gains

    def refitted(self, line: Line) -> Line:
        """An estimate for rows that are all broken, from their quantiles."""
        before = self._before if len(self._before) >= FEWEST_ROWS else self.cells.ordered(None)[0]
        error = 2.5 * (1 / len(before) + 1 / len(self._now)) ** 0.5  # In standard deviations.
        if line.factor == 1 and (offset := middle(quantiles(self._now) - quantiles(before))):
            return self._shortened(Line(1.0, offset, doubt=error * float(quantiles(before).std()) / abs(offset)))
        sizes = [np.sort(np.abs(side[side != 0])) for side in (before, self._now)]
        if line.offset or not min(map(len, sizes)):
            return line._replace(doubt=0.0)
        old, new = (quantiles(side)[3:-3] for side in sizes)
        factor = float(np.sign(line.factor) * new.sum() / old.sum())
        if -2 < factor < -0.5:
            return Line(-1.0)
        return self._shortened(Line(factor, doubt=error * float(old.std() / old.mean())))

    def _shortened(self, line: Line) -> Line:
        """In no more digits than are known, and in whole steps if the values are still on the grid."""
        if line.factor != 1 and line.offset:
            return line._replace(doubt=0.0)
        factor, offset = (shortest(value, abs(value) * line.doubt / 8) for value in line[:2])
        if offset and self.cells.grid and not self.usual.is_off_grid(self._now).any():
            offset = shortest(self.usual.step * round(offset / self.usual.step), self.usual.noise) or offset
        return line._replace(factor=factor, offset=offset)
