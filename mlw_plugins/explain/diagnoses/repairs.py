"""Finding a fault's rows among the user's own, and undoing it in a copy of them."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.encoding.columns import Column, factorize, holds_numbers
from mlw_plugins.encoding.schema import Schema, TableSchema
from mlw_plugins.explain.diagnoses.faults import Fault, are_among
from mlw_plugins.explain.diagnoses.kinds import kind_of
from mlw_plugins.explain.diagnoses.kinds.duplicated import surplus
from mlw_plugins.explain.regions import Rule
from mlw_plugins.sources.base import as_raw
from mlw_plugins.sources.names import find_columns
from mlw_plugins.sources.spelling import cell_text, is_gap_word, parse_numbers


@dataclass(frozen=True, eq=False)
class Damage:
    """A fault, its condition, and the schema in whose readings both are stated."""

    fault: Fault
    rule: Rule | None
    schema: Schema

    def meets(self, table: pd.DataFrame) -> np.ndarray:
        """Whether each row meets the condition."""
        parts = self.rule.parts if self.rule else []
        held = [part.holds(self.read(table, part.columns[0])) for part in parts]
        return np.logical_and.reduce([np.ones(len(table), dtype=bool), *held])

    def broken(self, table: pd.DataFrame) -> np.ndarray:
        """Whether each row shows the fault. Of rows that vanished, only the reference has any."""
        fault, meets = self.fault, self.meets(table)
        if kind_of(fault).is_of_rows:
            return meets & surplus(fault, table) if fault.kind == "duplicated" else meets
        shows = fault.touched({at: self.read(table, at) for at in fault.at})
        return meets & (shows | pd.notna(self._unspelt(table)) if fault.unspelling else shows)

    def read(self, table: pd.DataFrame, at: int) -> np.ndarray:
        return self.schema.columns[at].read(table[self._label(table, at)])

    def _label(self, table: pd.DataFrame, at: int) -> Hashable:
        return find_columns(table, [self.schema.columns[at].name], "the rows")[0]

    def frame(self, rows: Any) -> pd.DataFrame:
        return _as_frame(as_raw(rows, "the rows"), self.schema)

    def repaired(self, rows: Any) -> Any:
        """Rows of the type that came in. Columns that the fault did not touch keep their cells and their types."""
        library = type(rows).__module__.partition(".")[0]
        is_foreign = library in ("polars", "pyarrow") and hasattr(rows, "schema") and hasattr(rows, "to_pandas")
        if not (is_foreign or isinstance(rows, pd.DataFrame | pd.Series | np.ndarray)):
            raise InputError(
                f"repair takes a pandas, Polars or Arrow table or a NumPy array, not a {type(rows).__name__}. "
                "Load the rows into one first; for a Dask table, use rows.map_partitions(diagnosis.repair)."
            )
        broken = self.broken(table := self.frame(rows))
        if not self.fault.at:
            return rows.filter(~broken) if is_foreign else rows[~broken].copy()
        mended = self._mended_columns(table, broken)
        if is_foreign:
            return _with_columns(rows, mended, library)
        if isinstance(rows, pd.Series):
            return next(iter(mended.values())).rename(rows.name)
        copy = (rows if isinstance(rows, pd.DataFrame) else table).copy()
        for label, cells in mended.items():
            copy.isetitem(list(copy.columns).index(label), cells)
        if isinstance(rows, pd.DataFrame):
            return copy
        if rows.dtype.names:
            return copy.to_records(index=False).view(np.ndarray)
        return copy.to_numpy().reshape(rows.shape)

    def _mended_columns(self, table: pd.DataFrame, broken: np.ndarray) -> dict[Hashable, pd.Series]:
        fault, labels = self.fault, [self._label(table, at) for at in self.fault.at]
        cells, column, undo = table[labels[0]], self.schema.columns[fault.at[0]], kind_of(fault).undo
        if undo is None:
            return {a: _put(table[a], broken, table[b].to_numpy(object)[broken]) for a, b in (labels, labels[::-1])}
        readings = column.read(cells)
        if not (fault.old or fault.spelling):
            return {labels[0]: _put(cells, broken, undo(fault, readings[broken]))}
        values = self._unspelt(table) if fault.unspelling else np.full(len(table), None)
        is_paired = broken & are_among(readings, fault.new[: len(fault.old)])
        broken = is_paired | (broken & pd.notna(values))
        olds, which = np.unique(undo(fault, readings[is_paired]), return_inverse=True)
        values[is_paired] = np.array([_cell(column, old, cells) for old in olds], dtype=object)[which]
        return {labels[0]: _put(cells, broken, values[broken])}

    def _unspelt(self, table: pd.DataFrame) -> np.ndarray:
        """For each cell that bears the spelling, its text without it; otherwise None."""
        spelling, back = self.fault.spelling, self.fault.unspelling
        assert spelling
        assert back
        codes, texts = factorize(table[self._label(table, self.fault.at[0])])
        olds = [
            old if (old := back.apply(text)) != text and spelling.is_shown_by(text) and not is_gap_word(text) else None
            for text in texts.tolist()
        ]
        return np.array([*olds, None], dtype=object)[codes]


def _as_frame(raw: Any, schema: Schema) -> pd.DataFrame:
    """With the reference's names for columns that come without any."""
    table = pd.DataFrame(raw.reshape(len(raw), np.prod(raw.shape[1:], dtype=int)) if raw.ndim > 2 else raw)
    if not isinstance(table.columns, pd.RangeIndex) and isinstance(schema, TableSchema):
        return table
    names = (
        schema.layout if isinstance(schema, TableSchema) else [str(k) for k in range(np.prod(schema.shape, dtype=int))]
    )
    if len(names) != table.shape[1]:
        raise InputError(
            f"The rows have {table.shape[1]} columns and the reference {len(names)}. Pass rows like the reference's."
        )
    return table.set_axis(list(names), axis=1)


def _cell(column: Column, reading: float, cells: pd.Series) -> Any:
    """A reading as a cell among these. A level of a column of numbers is a number."""
    if np.isnan(reading):
        return np.nan
    value = column.show(reading)
    kinds = pd.Series(cells.cat.categories) if isinstance(cells.dtype, pd.CategoricalDtype) else cells
    if isinstance(value, str) and holds_numbers(kinds) and np.isfinite(parse_numbers(np.array([value]))[0]):
        number = int(value) if value.lstrip("-").isdigit() else parse_numbers(np.array([value]))[0]
        return number if cell_text(number) == value else value  # A number would lose its zeros again.
    return value


def _put(cells: pd.Series, where: np.ndarray, values: np.ndarray) -> pd.Series:
    """The cells with these values in place, in the same type if that holds them, or else in a wider one."""
    if not where.any():
        return cells.copy()
    if cells.dtype.kind == "m" and values.dtype.kind == "f":  # Durations are read as seconds.
        values = pd.to_timedelta(values, unit="s").to_numpy(object)
    objects = cells.to_numpy(object, copy=True)
    objects[where] = values
    mended = pd.Series(objects, cells.index, object, cells.name)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        added = pd.Index(mended[where].dropna().unique().tolist()).difference(cells.cat.categories, sort=False)
        return mended.astype(cells.cat.add_categories(added).dtype)
    if holds_numbers(cells) and any(isinstance(value, str) for value in values):
        return mended.map(cell_text, na_action="ignore")
    if cells.dtype.kind not in "biu":
        return mended.astype(cells.dtype)
    is_numpy = isinstance(cells.dtype, np.dtype)
    try:
        if (same := mended.astype(cells.dtype)).astype(object).dropna().equals(mended.dropna()):
            return same
    except (TypeError, ValueError, OverflowError):
        pass  # Fractions, gaps or text, which whole numbers cannot hold.
    return mended.infer_objects() if is_numpy else mended.convert_dtypes()


def _with_columns(rows: Any, mended: dict[Hashable, pd.Series], library: str) -> Any:
    if library == "polars":
        import polars as pl

        return rows.with_columns(**{str(label): pl.from_pandas(cells) for label, cells in mended.items()})
    import pyarrow as pa

    for label, cells in mended.items():
        rows = rows.set_column(rows.schema.get_field_index(label), str(label), pa.Array.from_pandas(cells))
    return rows.replace_schema_metadata()  # Pandas' notes there give the old types.
