"""A fault in the units of readings, and what each kind of fault must provide."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from mlw_plugins.common.words import abridged, exact_text, level_text
from mlw_plugins.encoding.columns import Column
from mlw_plugins.explain.diagnoses.leads import Leads
from mlw_plugins.explain.diagnoses.scope import Scope, sure_values
from mlw_plugins.explain.diagnoses.spellings import Spelling
from mlw_plugins.explain.diagnoses.table import Table, Where
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

Readings = Mapping[int, np.ndarray] | np.ndarray  # Indexed by column.


@stored("fault")
@dataclass(frozen=True, eq=False)
class Fault:
    """Each kind uses a few of the fields. In ``old`` and ``new``, NaN is a gap."""

    kind: str
    at: tuple[int, ...]
    factor: float = 1.0  # For copies, their number.
    offset: float = 0.0
    decimals: int | None = None  # To which undone numbers are rounded.
    old: tuple[float, ...] = ()  # What the first of ``new`` stand for, if each stands for one value.
    new: tuple[float, ...] = ()  # The values that the fault wrote, if they mark its rows; for a clip, its limits.
    low: float | None = None
    high: float | None = None
    step: float | None = None
    is_reversible: bool = False
    span: tuple[float, float] | None = None  # A range of values that marks its rows.
    is_partial: bool = False  # Whether it covers only some of the rows that meet its condition.
    is_doubtful: bool = False  # Whether ``old`` may be in another order.
    spelling: Spelling | None = None
    unspelling: Spelling | None = None  # Undoes the spelling of any level, seen or not.

    def touched(self, readings: Readings) -> np.ndarray:
        """Among rows that meet the fault's condition, those that show it."""
        own = readings[self.at[0]]
        if self.span:
            return (own >= self.span[0]) & (own <= self.span[1])
        if self.new:
            return are_among(own, self.new)
        return np.isfinite(own) | (len(self.at) > 1)

    def _facts(self) -> checks.Facts:
        yield (
            "at",
            len(self.at) == {"swapped": 2, "duplicated": 0, "vanished": 0}.get(self.kind, 1)
            and min(self.at, default=0) >= 0,
        )
        yield "factor", self.factor != 0 and np.isfinite([self.factor, self.offset]).all()
        yield "decimals", self.decimals is None or abs(self.decimals) < 300
        yield "old", len(self.old) <= len(self.new)
        yield "span", self.span is None or len(self.span) == 2
        yield "spelling", (self.spelling is not None) == (self.kind == "respelt")


class Found(NamedTuple):
    fault: Fault
    where: Where
    evidence: float  # A log likelihood ratio against the column's usual values, by which rival faults are ranked.
    unit: str | None = None
    is_estimate: bool = False  # Whether a factor or an offset was fitted, with nothing to confirm it.
    share: float | None = None  # Of the current rows, if the fault's marks do not give it.
    explained: float | None = None  # For a fault of whole rows.


class Words(NamedTuple):
    """What a sentence may say of a fault. Unless values are ``shown``, it names none."""

    fault: Fault
    columns: tuple[Column, ...]
    shown: bool

    @property
    def column(self) -> Column:
        return self.columns[self.fault.at[0]]

    @property
    def name(self) -> str:
        return abridged(self.column.label)

    def value(self, reading: float) -> str:
        if not self.shown:
            return "one value"
        value = self.column.show(reading)
        return exact_text(value, self.column.precision) if isinstance(value, float) else level_text(str(value))

    def plain(self, readings: tuple[float, ...]) -> list[Any]:
        return [None if np.isnan(reading) else self.column.show(reading) for reading in readings]


@dataclass(frozen=True, kw_only=True)
class Kind:
    """One way in which a pipeline breaks, which may go by several ``names``.

    ``propose`` gives the faults that one column shows; for a fault of whole rows, the column is None. ``undo`` gives
    one column's readings as they were, and ``do`` as the fault leaves them. ``lost`` says why it cannot be undone.
    """

    names: tuple[str, ...]
    hints: tuple[str, ...]
    propose: Callable[[Table, Any, Leads], Iterator[Found]]
    claim: Callable[[Words], str]
    parameters: Callable[[Words], dict[str, Any]]
    lost: Callable[[Fault], str]
    undo: Callable[[Fault, np.ndarray], np.ndarray] | None = None
    do: Callable[[Fault, np.ndarray], np.ndarray] | None = None
    is_of_rows: bool = False


def marked(found: Found, scope: Scope, table: Table) -> Found:
    """A fault that moves values, with the values that mark its rows if some rows of its condition are right.

    It can be undone if most of its rows are beyond doubt. If not, the marks are only the likeliest.
    """
    cells, rows = table.cells[found.fault.at[0]], scope.where.rows & table.is_current
    if scope.is_whole and scope.chances[rows].min() > 0.9:
        return found
    now, broken = cells.counts(scope.where.rows)[1], float(scope.chances.sum())
    codes = sure_values(cells, scope, table)
    if not (is_sure := now[codes].sum() >= broken / 2):
        chances = np.bincount(cells.codes, scope.chances, len(now)) / np.maximum(now, 1)
        codes = np.flatnonzero(chances >= min(0.5, chances.max()))
    is_span = (
        codes[-1] < cells.gap
        and np.add(*cells.counts(rows | ~table.is_current * is_sure))[codes[0] : codes[-1] + 1].sum()
        == now[codes].sum()
    )
    values = cells.values[codes].tolist()
    marks: dict[str, Any] = {"span": (values[0], values[-1])} if is_span and cells.is_number else {"new": tuple(values)}
    fault = replace(found.fault, is_reversible=bool(is_sure), is_partial=True, **marks)
    return found._replace(fault=fault, share=broken / table.n_current)


def are_among(readings: np.ndarray, values: tuple[float, ...]) -> np.ndarray:
    return np.isin(readings, values) | (~np.isfinite(readings) & np.isnan(values).any())


def replaced(readings: np.ndarray, sources: tuple[float, ...], targets: tuple[float, ...]) -> np.ndarray:
    """The readings, with each source that has a target turned into it."""
    count = min(len(sources), len(targets))
    keys, own = (np.nan_to_num(np.array(part, dtype=np.float64), nan=np.inf) for part in (sources[:count], readings))
    if not count:
        return readings
    order = np.argsort(keys)
    at = order[np.minimum(np.searchsorted(keys[order], own), count - 1)]
    return np.where(keys[at] == own, np.array(targets)[at], readings)


def translated(readings: np.ndarray, source: Column, target: Column) -> np.ndarray:
    """Readings of one column, as the other would read the same cells. Levels that it lacks read as one."""
    if source.form != "category":
        return readings
    beyond = len(target.levels)
    places = np.array([*(target.places.get(level, beyond) for level in source.levels), beyond, np.nan])
    return places[np.where(np.isnan(readings), -1, np.minimum(readings, len(source.levels))).astype(np.int64)]
