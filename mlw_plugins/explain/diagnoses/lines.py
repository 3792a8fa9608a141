"""Factors and offsets that could have turned a column's usual values into its current ones."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlw_plugins.explain.diagnoses.cells import Cells
from mlw_plugins.explain.diagnoses.grids import Grid, find_grid, noise_of
from mlw_plugins.explain.diagnoses.measures import apart, chance_apart, distinct, middle, quantiles
from mlw_plugins.explain.diagnoses.units import UNITS, shortest

_LEAST_FACTOR = 1.11  # Anything nearer to 1 is a change, such as a rise in prices, and not a fault.
_BEYOND_CHANCE = 14.0  # The log of the odds against a line's fitting by luck, of the hundreds that are tried.
_FAR = 0.8  # A Kolmogorov distance that a season seldom leaves.
_UNIT_FACTORS = np.array([unit.factor for unit in UNITS if unit.offset == 0])
_TEMPERATURES = [unit for unit in UNITS if unit.offset and unit.factor != 1]


@dataclass(frozen=True)
class Line:
    """A current value is ``factor`` times the usual one, plus ``offset``.

    ``witness`` is "grid" or "values" if undoing lands on the reference's grid or on its very values, to within
    ``slack`` where the broken values were rounded again. ``doubt`` is the relative error that the fit may have.
    """

    factor: float
    offset: float = 0.0
    doubt: float = 0.0
    witness: str | None = None
    slack: float = 0.0
    is_close_fit: bool = False  # Whether nothing speaks for it but its fit, in a calm table.

    @property
    def is_exact(self) -> bool:
        return self.witness is not None

    @property
    def is_slight(self) -> bool:
        return 1 / _LEAST_FACTOR < self.factor < _LEAST_FACTOR and not (self.factor == 1 and self.offset)

    def undo(self, values: np.ndarray) -> np.ndarray:
        return (values - self.offset) / self.factor


@dataclass(frozen=True, eq=False)
class Samples:
    """A column's values under one condition, ascending."""

    cells: Cells
    before: np.ndarray
    now: np.ndarray

    @cached_property
    def apart(self) -> float:
        return apart(self.before, self.now)

    @cached_property
    def apart_from_zero(self) -> float:
        """The distance without the zeros, which no factor moves."""
        before, now = self.before[self.before != 0], self.now[self.now != 0]
        return apart(before, now) if min(len(before), len(now)) >= 5 else 0.0

    @property
    def chance(self) -> float:
        return chance_apart(len(self.before), len(self.now))

    @cached_property
    def values(self) -> np.ndarray:
        return distinct(self.now)

    @cached_property
    def grid(self) -> Grid | None:
        usual = self.cells.grid
        if usual and np.diff(self.values).min() < 1.5 * usual.step and usual.holds(self.values).all():
            return usual
        return find_grid(self.values, self.cells.column.precision)

    @property
    def step(self) -> float:
        return self.cells.grid.step if self.cells.grid else 0.0

    def left(self, line: Line) -> float:
        """The distance that undoing leaves."""
        undone = line.undo(self.now if line.factor > 0 else self.now[::-1])
        rounding = self.grid.step / abs(line.factor) if self.grid and self.grid.step == self.step else self.step
        return apart(
            self.before, undone, 0.499 * max(self.step, rounding) if len(self.values) > 8 else 0.499 * self.step
        )

    def fits(self, undoing: Line | None, values: np.ndarray, line: Line) -> np.ndarray:
        """Whether the values, undone or as they are, satisfy the witness of an exact ``line``."""
        cells, slack = self.cells, line.slack if undoing else 0.0
        if undoing:
            slack += noise_of(self.values, cells.column.precision) / abs(undoing.factor)
            values = undoing.undo(values)
        if line.witness == "values" or cells.grid is None:
            return cells.knows(values, slack)
        return np.abs(values - cells.grid.nearest(values)) <= slack + 2e-3 * cells.grid.step + cells.grid.noise

    @cached_property
    def rough_factor(self) -> float:
        """The ratio of typical sizes; NaN if either sample is all zeros."""
        sizes = [np.sort(np.abs(side[side != 0])) for side in (self.before, self.now)]
        if not min(map(len, sizes)):
            return np.nan
        return float(quantiles(sizes[1])[3:-3].sum() / quantiles(sizes[0])[3:-3].sum())

    @cached_property
    def rough_offset(self) -> float:
        return middle(quantiles(self.now) - quantiles(self.before))


def exact_lines(samples: Samples) -> Iterator[Line]:
    """Lines whose undoing puts foreign values back on the column's grid, or on its own values."""
    cells, values = samples.cells, samples.values
    is_odd = cells.is_foreign(values).mean() > 0.3
    if not (is_odd or (samples.apart > 0.1 + samples.chance and not cells.is_calendar)):
        return
    if cells.grid and samples.grid is cells.grid:
        yield from _rounded_again(samples, cells.grid)
    elif cells.grid and samples.grid:
        yield from (line for line in _grid_lines(samples, cells.grid, samples.grid) if not line.is_slight)
        if cells.grid.holds(values).all():
            yield from _rounded_again(samples, cells.grid)
    # A season brings new values too, but only beyond the old ones.
    inner = values[(values >= cells.known[0]) & (values <= cells.known[-1])]
    is_strange = len(values) >= 3 and np.count_nonzero(cells.knows(inner)) <= 0.6 * len(inner)
    if cells.novelty < 0.3 and not cells.is_calendar and is_strange:
        yield from (line for line in _value_lines(samples) if not line.is_slight)


def _grid_lines(samples: Samples, usual: Grid, grid: Grid) -> Iterator[Line]:
    values, precision = samples.values, samples.cells.column.precision
    ratio, noise = grid.step / usual.step, 4 * (grid.noise / np.ptp(values) + usual.noise / np.ptp(samples.cells.known))
    is_off = usual.holds(values[values != 0]).mean() < 0.7
    if abs(ratio - 1) > 1e-3:
        # A few values may all fall on every second or third point of their grid.
        factors = [
            sign * shortest(ratio / k, noise * ratio / k)
            for k in (1, 2, 3, 5)[: 1 + 3 * (len(values) < 12)]
            for sign in (1, -1)
        ]
        lines = [Line(factor, witness="grid") for factor in factors]
        lines += [Line(u.factor, u.offset, witness="grid") for u in _TEMPERATURES if abs(ratio / u.factor - 1) < 1e-3]
        # Coarser values that are still on the grid could be luck, or rounding, which leaves them where they were.
        own = None if is_off else find_grid(distinct(samples.before), precision)
        is_coarser = own is not None and (len(values) - 1) * np.log(grid.step / own.step) > _BEYOND_CHANCE / 3
        for line in lines if is_off or is_coarser else ():
            if not samples.fits(line, values, line).all():
                continue
            left, is_near = samples.left(line), 1 / 4 < samples.rough_factor / abs(line.factor) < 4 or line.offset
            if (
                (is_off and len(values) >= 6 and is_near and left < max(_FAR, samples.apart))
                or left < 0.5 * samples.apart
                or (is_near and abs(line.factor) >= 10 and left < min(_FAR, samples.apart))
            ):
                yield line
    elif is_off and not samples.cells.is_calendar:
        # The grid fixes the offset only up to whole steps.
        rest = grid.origin - usual.origin
        offset = rest + usual.step * np.round((samples.rough_offset - rest) / usual.step)
        lines = [Line(1.0, shortest(offset, grid.noise + usual.noise), witness="grid")]
        lines += [
            Line(1.0, u.offset, witness="grid") for u in UNITS if u.factor == 1 and abs(offset / u.offset - 1) < 0.05
        ]
        best = next((line for line in lines[::-1] if samples.fits(line, values, line).all()), None)
        if best and samples.left(best) < 0.6 * samples.apart and samples.apart > samples.chance:
            yield best if best.offset != lines[0].offset else replace(best, doubt=0.0)


def _rounded_again(samples: Samples, usual: Grid) -> Iterator[Line]:
    """A factor above 1 leaves points of the grid unused, even if its products are rounded back onto the grid."""
    if not samples.rough_factor > 1.2:
        return
    near = np.abs(np.log(np.abs(_UNIT_FACTORS) / samples.rough_factor)) < 0.5
    written = {shortest(f, f * doubt) for f in _UNIT_FACTORS[near & (_UNIT_FACTORS > 1)] for doubt in (0, 4e-4, 6e-3)}
    for factor in sorted(written):
        line = Line(factor, witness="grid", slack=usual.step / factor / 2)
        is_rare = len(samples.values) * np.log(factor) > _BEYOND_CHANCE
        if is_rare and samples.fits(line, samples.values, line).all() and samples.left(line) < _FAR:
            yield line


def _value_lines(samples: Samples) -> Iterator[Line]:
    """Pair one common current value with each reference value that it could have been, and try the rest."""
    cells, values = samples.cells, samples.values
    tried = values[:: 1 + len(values) // 48]
    anchor = quantiles(samples.now)[30 if samples.now[-1] > -samples.now[0] else 8]
    sources = distinct(quantiles(samples.before, np.linspace(0, 1, 160)))
    is_rounded = cells.grid is not None and cells.grid.holds(values).all()
    factors = anchor / sources[sources != 0] if anchor else np.ones(0)
    for slopes, offsets in ((factors, 0 * factors), (np.ones(len(sources)), anchor - sources)):
        if not len(slopes):
            continue
        # The anchor was rounded too, so its error adds to that of each value.
        slack = samples.step / np.abs(slopes) * (is_rounded and not offsets.any())
        undone = (tried - offsets[:, None]) / slopes[:, None]
        gaps = _gaps_to(cells.known, undone) - 1e-9 * np.abs(undone)
        matches = (gaps <= slack[:, None]).mean(axis=1)
        scores = matches - _luck(cells, undone, slack)
        if scores[k := int(scores.argmax())] < 0.3:
            continue
        # Among evenly spaced values, many lines match. The best of the others shows what luck can do.
        rival = matches[np.abs(undone[:, -1] - undone[k, -1]) > 4 * slack[k]].max(initial=0)
        line = Line(float(slopes[k]), float(offsets[k]), witness="values", slack=float(slack[k]))
        line = _sharpened(samples, line)
        undone, hits = line.undo(values), samples.fits(line, values, line).mean()
        luck = max(rival, float(_luck(cells, undone[None], np.array([line.slack]))[0]))
        is_rare = hits > 0.75 and len(values) * (hits * np.log(hits / luck) - 2 * (1 - hits)) > _BEYOND_CHANCE
        if is_rare and samples.left(line) < 0.6 * samples.apart:
            yield line


def _gaps_to(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.abs(_nearest(known, values) - values)


def _nearest(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    return known[np.searchsorted((known[1:] + known[:-1]) / 2, values)]


def _luck(cells: Cells, undone: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """For each row of values, the share that would be near a known value if they were placed at random."""
    above = np.clip(np.searchsorted(cells.known, undone), 1, len(cells.known) - 1)
    width = np.maximum(2 * slack[:, None], cells.grid.step if cells.grid else 0)
    return np.maximum(np.minimum(width / np.diff(cells.known)[above - 1], 1).mean(axis=1), 0.01)


def _sharpened(samples: Samples, line: Line) -> Line:
    """With the fewest digits that fit as well. Rounded values give the factor only together."""
    values = samples.values[samples.fits(line, samples.values, line)]
    if not (line.slack and values.any()):
        factor, offset = (shortest(value, 1e-11 * abs(value)) for value in (line.factor, line.offset))
        return replace(line, factor=factor, offset=offset)
    sources = _nearest(samples.cells.known, line.undo(values))
    factor = float(values @ sources / (sources @ sources)) if sources.any() else line.factor
    doubt = samples.step / 2 / np.abs(values).max()
    return replace(line, factor=shortest(factor, doubt * abs(factor) / 2), doubt=float(doubt), slack=0.75 * line.slack)


def fitted_lines(samples: Samples, pairs: tuple[np.ndarray, np.ndarray] | None) -> Iterator[Line]:
    """Lines from the two distributions, and from ``pairs`` of what other columns predict and what is there."""
    before, now = quantiles(samples.before), quantiles(samples.now)
    error = 2.5 * (1 / len(samples.before) + 1 / len(samples.now)) ** 0.5  # In standard deviations.
    lines = [Line(unit.factor, unit.offset) for unit in _TEMPERATURES]
    if not np.isnan(size := samples.rough_factor):
        spread = float(np.abs(before).std() / (np.abs(before).mean() or 1))
        lines += [
            Line(size, doubt=error * spread),
            Line(-1.0 if 0.5 < size < 2 else -size, doubt=error * spread * (not 0.5 < size < 2)),
        ]
    if offset := samples.rough_offset:
        lines.append(Line(1.0, offset, doubt=error * float(before.std()) / abs(offset)))
    if pairs is not None:
        expected, actual = (part[~np.isnan(pairs[0] + pairs[1])] for part in pairs)
        large = np.abs(expected) >= max(middle(np.abs(expected)), 1e-300)
        for estimates, is_factor in ((actual[large] / expected[large], True), (actual - expected, False)):
            if len(estimates) and (value := middle(estimates)):
                doubt = 0.005 + 5 * middle(np.abs(estimates / value - 1)) / len(estimates) ** 0.5
                if not is_factor and samples.step and (grid := samples.cells.grid) and grid.holds(now).all():
                    value = samples.step * round(value / samples.step)
                lines.append(Line(value, doubt=doubt) if is_factor else Line(1.0, value, doubt=doubt))
    # A factor of 2 or more leaves no two values on neighbouring points of the grid.
    is_dense = samples.step > 0 and (np.diff(samples.values) < 1.5 * samples.step).mean() > 0.2
    for line in lines:
        if not (line.is_slight or (is_dense and abs(line.factor) > 2.2)):
            yield line
