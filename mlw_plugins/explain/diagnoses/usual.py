"""The chance of a cell's value if nothing is broken, against which every fault is weighed."""

from functools import cached_property

import numpy as np

from mlw_plugins.explain.diagnoses.cells import Cells
from mlw_plugins.explain.diagnoses.grids import noise_of
from mlw_plugins.explain.diagnoses.measures import middle, quantiles

_KNOTS = np.array([0, 0.005, 0.02, 0.05, *np.linspace(0.1, 0.9, 13), 0.95, 0.98, 0.995, 1])
_STRAYS = 0.02  # The share of the density that lies in a wide, slowly falling tail.
_OFF_GRID = np.log(0.02)  # A value with more digits than usual.
_NEGATIVE = np.log(0.01)  # A negative count or amount.
_ANCHORS = np.array([0.2, 0.5, 0.8])  # The quantiles that nature may move.
_LEEWAY, _REACH = 0.3, 4.0  # How far: in the column's spreads, and in the largest moves of the reference's windows.
_PRIORS = np.geomspace(1e-7, 30, 40)[:, None]


class Levels:
    """For a column of labels. ``surprise`` is minus the log of the chance of each of the column's values."""

    def __init__(self, cells: Cells) -> None:
        self.cells = cells

    @cached_property
    def newcomer(self) -> float:
        """The count that one particular unseen level stands for."""
        return self.cells.novelty * self.cells.n_reference / (10 * len(self.cells.known) + 10)

    @cached_property
    def surprise(self) -> np.ndarray:
        return -np.log((self.cells.counts()[0] + self.newcomer) / (self.cells.n_reference + self.newcomer))

    @cached_property
    def is_odd(self) -> np.ndarray:
        return (self.cells.counts()[0] == 0) & ~np.isnan(self.cells.values)


class Numbers:
    """A smooth density, times a factor for values that recur, as prices do, or that leave the column's grid.

    A season moves the density and not the factor, so the factor is a witness that nature cannot give.
    """

    def __init__(self, cells: Cells) -> None:
        self.cells, self._ordered = cells, cells.ordered(None)[0]
        knots = quantiles(self._ordered, _KNOTS)
        self.spread = float((knots[-4] - knots[3]) / 3.3 or self._ordered.std())
        self.noise = noise_of(cells.known, cells.column.precision)
        self.step = cells.grid.step if cells.grid else max(1e-7 * self.spread, self.noise)
        self.is_amount = knots[0] >= 0 and middle(self._ordered) <= 0.6 * (knots[-2] - middle(self._ordered))

        centres = (knots[1:] + knots[:-1]) / 2
        widths = np.maximum(0.4 * np.diff(knots), max(0.4 * self.step, 0.02 * self.spread))
        near = centres[:, None] + widths[:, None] * [-4, -2, -1, 0, 1, 2, 4]
        far = self.spread * np.geomspace(0.25, 1e15, 60)
        self._lattice = points = np.unique(np.concatenate([near.ravel(), knots[0] - far, knots[-1] + far]))
        kernels = 0.368 / widths / (1 + ((points[:, None] - centres) / widths) ** 2 / 3) ** 2  # Student's, with 3.
        strays = 1 / (np.pi * 1.5 * self.spread) / (1 + ((points - centres[9]) / (1.5 * self.spread)) ** 2)
        self._logs = np.log((1 - _STRAYS) * kernels @ np.diff(_KNOTS) + _STRAYS * strays)

    def density(self, values: np.ndarray) -> np.ndarray:
        """The log of the reference's smooth density."""
        return self._smooth(values) + _NEGATIVE * (values < 0) if self.is_amount else self._smooth(values)

    @cached_property
    def typical(self) -> float:
        """The log density at a usual value."""
        return float(self.density(quantiles(self._ordered)).mean())

    def _smooth(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, self._lattice, self._logs)

    def moved(self, rows: np.ndarray | None = None) -> "Moved":
        """The density once it has followed these current rows as far as nature could have taken it."""
        now, anchors = self.cells.ordered(rows)[1], quantiles(self._ordered, _ANCHORS)
        moves = np.clip(quantiles(now, _ANCHORS) - anchors, -self._limits, self._limits) if len(now) else 0
        return Moved(self, anchors, np.sort(anchors + moves))

    @cached_property
    def _limits(self) -> np.ndarray:
        anchors, largest = quantiles(self._ordered, _ANCHORS), np.zeros(len(_ANCHORS))
        for counts in self.cells.window_counts()[:, :-1]:
            if size := counts.sum():
                # Each quantile counts only as far as it moved beyond chance.
                ends = np.clip(_ANCHORS + np.array([[-0.8], [0.8]]) / size**0.5, 0, 1 - 1e-9)
                low, high = self.cells.values[np.searchsorted(counts.cumsum(), ends * size, "right")]
                largest = np.maximum(largest, np.maximum(low - anchors, anchors - high))
        return _LEEWAY * self.spread + _REACH * largest

    @cached_property
    def restlessness(self) -> float:
        """How far nature may move the column beyond the least leeway, in spreads."""
        return float(self._limits.mean() / self.spread - _LEEWAY)

    @cached_property
    def nature(self) -> "Moved":
        return self.moved()

    def form(self, values: np.ndarray) -> np.ndarray:
        """The log of the factor, for values on the grid: their count in the reference over what the density gives."""
        known, prior = self.cells.known, self._prior
        if prior is None:
            return np.zeros(values.shape)
        slack = 2e-3 * self.step + self.noise if self.cells.grid else 4 * self.noise
        at = np.minimum(np.searchsorted(known, values - slack), len(known) - 1)
        counts = self._known_counts[at] * (np.abs(known[at] - values) <= slack)
        return np.log((counts + prior) / (self._expected(values) + prior))

    @cached_property
    def _known_counts(self) -> np.ndarray:
        counts = self.cells.counts()[0][:-1]
        return counts[counts > 0]

    def _expected(self, values: np.ndarray) -> np.ndarray:
        return len(self._ordered) * self.step * np.exp(self._smooth(values))

    @cached_property
    def _prior(self) -> float | None:
        """The shape of a gamma mixture of Poisson counts that gives as many distinct values as the reference has."""
        if not self.cells.grid and self.cells.novelty > 0.3:
            return None
        expected = self._expected(quantiles(self._ordered, np.linspace(0.005, 0.995, 100)))
        distinct = (-np.expm1(-_PRIORS * np.log1p(expected / _PRIORS)) / expected).mean(axis=1) * len(self._ordered)
        return float(_PRIORS[min(np.searchsorted(distinct, 0.97 * len(self.cells.known)), len(_PRIORS) - 1), 0])

    def is_off_grid(self, values: np.ndarray) -> np.ndarray:
        return ~self.cells.grid.holds(values) & ~np.isnan(values) if self.cells.grid else np.zeros(values.shape, bool)

    def chance(self, values: np.ndarray) -> np.ndarray:
        """The log of each value's chance, gaps included, with the density as nature may have moved it."""
        form = np.where(self.is_off_grid(values), 2 * _OFF_GRID, self.form(values))
        chances = np.minimum(self.nature.density(values) + np.log(self.step) + form, 0)
        gaps = (self.cells.counts()[0][-1] + 0.1) / (self.cells.n_reference + 0.1)
        return np.where(np.isnan(values), np.log(gaps), chances)

    @cached_property
    def surprise(self) -> np.ndarray:
        return -self.chance(self.cells.values)

    @cached_property
    def is_odd(self) -> np.ndarray:
        """Whether each of the column's values is off its grid, beyond its range, or new where the same few recur."""
        values, known = self.cells.values, self.cells.known
        is_new = (self.cells.counts()[0] == 0) & ~np.isnan(values) & (self.cells.novelty < 0.05)
        return self.is_off_grid(values) | (values < known[0]) | (values > known[-1]) | is_new


class Moved:
    """A density whose quantiles have moved from ``anchors`` to ``targets``."""

    def __init__(self, usual: Numbers, anchors: np.ndarray, targets: np.ndarray) -> None:
        least = max(usual.step, 0.2 * usual.spread)
        self._usual, self._anchor, self._target = usual, anchors[1], targets[1]
        self._slopes = (np.diff(targets) + least) / (np.diff(anchors) + least)

    def density(self, values: np.ndarray) -> np.ndarray:
        usual, slopes = self._usual, np.where(values < self._target, *self._slopes)
        moved = usual._smooth(self._anchor + (values - self._target) / slopes) - np.log(slopes)
        mixed = np.log(0.8 * np.exp(moved) + 0.2 * np.exp(usual._smooth(values)))
        return mixed + _NEGATIVE * (usual.is_amount & (values < 0))
