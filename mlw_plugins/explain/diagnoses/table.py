"""The rows that are diagnosed, column by column."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mlw_plugins.encoding.schema import ArraySchema
from mlw_plugins.explain.diagnoses.cells import Cells
from mlw_plugins.explain.diagnoses.measures import divergence
from mlw_plugins.scans.pool import Pool

MOST_ROWS = 10_000  # Of each sample.
_MOST_COLUMNS = 32  # Suspects, and as many others. Every pair of the two is counted.
_WIDE = 200  # Beyond this many, columns are pixels or an embedding, unless only a few of them drifted.
_GLANCED_ROWS = 256
_LARGEST = 1e100  # Squares must stay finite.


@dataclass(eq=False)
class Table:
    """``given`` never changes. In ``cells``, each break that has been found is taken out, so that others show."""

    given: dict[int, Cells]
    cells: dict[int, Cells]
    suspects: list[int]
    n_reference: int
    n_current: int
    spoilt: set[int] = field(default_factory=set)  # Columns whose values no longer select the rows they used to.

    @cached_property
    def is_current(self) -> np.ndarray:
        return np.arange(self.n_reference + self.n_current) >= self.n_reference

    @cached_property
    def everyone(self) -> np.ndarray:
        return np.ones(len(self.is_current), dtype=bool)

    def sizes(self, rows: np.ndarray) -> tuple[int, int]:
        return np.count_nonzero(rows[: self.n_reference]), np.count_nonzero(rows[self.n_reference :])

    def others(self, *columns: int) -> dict[int, Cells]:
        """The columns that may serve as a condition, or as a witness, for a break in these."""
        names = {self.given[at].column.name for at in columns}
        return {at: c for at, c in self.given.items() if c.column.name not in names and at not in self.spoilt}

    def movements(self, at: int, rows: np.ndarray | None) -> np.ndarray:
        """The divergence among these rows of each other column that is not a calendar's."""
        others = (self.cells[k] for k, cells in self.given.items() if k != at and not cells.is_calendar)
        return np.array([cells.movement if rows is None else divergence(*cells.bin_counts(rows)) for cells in others])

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


def read_table(pool: Pool, names: Collection[str] | None) -> Table | None:
    """None if there is nothing to diagnose."""
    schema, n_reference = pool.source.encoder.schema, pool.source.n_reference
    if isinstance(schema, ArraySchema) and len(schema.shape) > 1:
        return None
    if len(pool.source.encoder.centres) - len(pool.source.encoder.embedding) > _WIDE and (
        names is None or len(names) > _MOST_COLUMNS
    ):
        return None
    columns, used = pool.source.encoder.columns, pool.source.encoder.used.tolist()
    # A column of numbers and text has a twin for its forms, which would repeat what is said of its gaps.
    used = [at for at in used if not (at and columns[at - 1].is_mixed and columns[at].rest == "form")]
    used = [at for at in used if columns[at].content != "image"]
    suspects = [at for at in used if names is None or columns[at].name in names]
    if not suspects:
        return None

    used += pool.source.encoder.contexts.tolist()  # A fault may lie within one context.
    rng, matched = pool.rng("diagnoses"), np.sort(pool.ids[pool.is_matched])
    sides = np.split(matched, [np.searchsorted(matched, n_reference)])
    ids = [side if len(side) <= MOST_ROWS else np.sort(rng.choice(side, MOST_ROWS, replace=False)) for side in sides]
    readings, n = pool.rows(np.concatenate(ids)).readings, len(ids[0])
    if len(used) > _MOST_COLUMNS:
        moved, variety = _glance(readings[:n], readings[n:])
        suspects = sorted(sorted(suspects, key=lambda at: -moved[at])[:_MOST_COLUMNS])
        rest = sorted(set(used) - set(suspects), key=lambda at: (variety[at], at))
        used = sorted(suspects + rest[: max(_MOST_COLUMNS // 4, _MOST_COLUMNS - len(suspects))])
    by_column = np.ascontiguousarray(readings[:, used].T)
    by_column[np.isinf(by_column)] = np.nan
    given = {
        at: Cells(columns[at], own + 0.0, n)  # Adding zero makes -0 into 0.
        for at, own in zip(used, by_column, strict=True)
        if not (np.abs(own) > _LARGEST).any()
    }
    return Table(given, dict(given), [at for at in suspects if at in given], n, len(ids[1]))


def _glance(reference: np.ndarray, current: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From a few rows, how far each column moved (Kuiper's distance), and how many distinct values it has."""
    before, now = (side[:: 1 + len(side) // _GLANCED_ROWS] for side in (reference, current))
    pooled = np.nan_to_num(np.concatenate([before, now]), nan=np.inf)
    order = np.argsort(pooled, axis=0)
    ascending = np.take_along_axis(pooled, order, axis=0)
    is_last = ascending[1:] > ascending[:-1]
    walk = np.cumsum(np.where(order < len(before), 1 / len(before), -1 / len(now)), axis=0)[:-1] * is_last
    return walk.max(axis=0, initial=0) - walk.min(axis=0, initial=0), is_last.sum(axis=0)
