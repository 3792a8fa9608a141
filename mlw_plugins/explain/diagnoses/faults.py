"""A fault in the units of readings: which cells it touched, and what it did to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mlw_plugins.encoding.columns import Column
from mlw_plugins.explain.diagnoses.where import Where
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

KINDS = ("rescaled", "shifted", "filled", "emptied", "renamed", "swapped", "clipped", "rounded", "stuck")

Readings = Mapping[int, np.ndarray] | np.ndarray  # Indexed by column.


@stored("fault")
@dataclass(frozen=True, eq=False)
class Fault:
    """Each kind uses a few of the fields. In ``old`` and ``new``, NaN is a gap."""

    kind: str
    at: tuple[int, ...]
    factor: float = 1.0
    offset: float = 0.0
    decimals: int | None = None  # To which undone numbers are rounded.
    old: tuple[float, ...] = ()  # What each of ``new`` stands for, if it stands for one value.
    new: tuple[float, ...] = ()  # The values that the fault wrote; for a clip, its limits.
    low: float | None = None
    high: float | None = None
    step: float | None = None
    is_reversible: bool = False

    def touched(self, readings: Readings) -> np.ndarray:
        """Among rows that meet the fault's condition, those that show it."""
        own = readings[self.at[0]]
        if self.kind == "swapped":
            return np.ones(len(own), dtype=bool)
        if not self.new:
            return np.isfinite(own)
        return np.logical_or.reduce([is_value(own, value) for value in self.new])

    def undone(self, own: np.ndarray) -> np.ndarray:
        """One column's readings as they were before a reversible fault other than a swap."""
        if self.old:
            return replaced(own, self.new, self.old)
        numbers = (own - self.offset) / self.factor
        return (numbers if self.decimals is None else np.round(numbers, self.decimals)) + 0.0

    def done(self, own: np.ndarray) -> np.ndarray:
        """One column's readings after a fault that is not reversible."""
        if self.old:
            return replaced(own, self.old, self.new)
        if self.step is not None:
            decimals = 3 - int(np.floor(np.log10(self.step)))  # Three times 0.1 must equal the column's 0.3.
            return np.round(np.round(own / self.step) * self.step, decimals)
        if self.kind == "clipped":
            return np.clip(own, self.low, self.high)
        return np.where(np.isnan(own), np.nan, self.new[0])

    def _facts(self) -> checks.Facts:
        yield "kind", self.kind in KINDS
        yield "at", len(self.at) == 1 + (self.kind == "swapped") and min(self.at) >= 0
        yield "factor", self.factor != 0 and np.isfinite([self.factor, self.offset]).all()
        yield "decimals", self.decimals is None or abs(self.decimals) < 300
        yield "old", len(self.old) in (0, len(self.new))


class Found(NamedTuple):
    fault: Fault
    where: Where
    unit: str | None = None
    is_estimate: bool = False  # Whether a factor or an offset was fitted, with no grid to confirm it.


def is_value(readings: np.ndarray, value: float) -> np.ndarray:
    return ~np.isfinite(readings) if np.isnan(value) else readings == value


def replaced(readings: np.ndarray, sources: Sequence[float], targets: Sequence[float]) -> np.ndarray:
    return np.select([is_value(readings, source) for source in sources], targets, readings)


def translated(readings: np.ndarray, source: Column, target: Column) -> np.ndarray:
    """Readings of one column, as the other would read the same cells. Levels that it lacks read as one."""
    if source.form != "category":
        return readings
    beyond = len(target.levels)
    places = np.array([*(target.places.get(level, beyond) for level in source.levels), beyond, np.nan])
    return places[np.where(np.isnan(readings), -1, np.minimum(readings, len(source.levels))).astype(np.int64)]
