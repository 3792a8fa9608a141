"""Undoing a fault in a copy of the user's own rows."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.encoding.columns import Column, holds_numbers
from mlw_plugins.encoding.schema import Schema, TableSchema
from mlw_plugins.explain.diagnoses.faults import Fault, is_value
from mlw_plugins.explain.regions import Rule
from mlw_plugins.sources.base import as_raw
from mlw_plugins.sources.names import find_columns
from mlw_plugins.sources.spelling import parse_numbers


def touched_rows(fault: Fault, rule: Rule | None, readings: np.ndarray) -> np.ndarray:
    return fault.touched(readings.T) & (rule.conditions.met_by(readings) if rule else True)


def repaired(rows: Any, fault: Fault, rule: Rule | None, schema: Schema) -> Any:
    """Rows of the type that came in. Columns that the fault did not touch keep their cells and their types."""
    library = type(rows).__module__.partition(".")[0]
    is_foreign = library in ("polars", "pyarrow") and hasattr(rows, "schema") and hasattr(rows, "to_pandas")
    if not (is_foreign or isinstance(rows, pd.DataFrame | pd.Series | np.ndarray)):
        raise InputError(
            f"repair takes a pandas, Polars or Arrow table or a NumPy array, not a {type(rows).__name__}. "
            "Load the rows into one first; for a Dask table, use rows.map_partitions(diagnosis.repair)."
        )
    table = _as_frame(as_raw(rows, "the rows"), schema)
    mended = _mended_columns(table, fault, rule, schema.columns)
    if is_foreign:
        return _with_columns(rows, mended, library)
    if isinstance(rows, pd.Series):
        return next(iter(mended.values())).rename(rows.name)
    copy = (rows if isinstance(rows, pd.DataFrame) else table).copy()
    for label, cells in mended.items():
        copy.isetitem(list(table.columns).index(label), cells)
    if isinstance(rows, pd.DataFrame):
        return copy
    return copy.to_records(index=False).view(np.ndarray) if rows.dtype.names else copy.to_numpy().reshape(rows.shape)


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


def _mended_columns(
    table: pd.DataFrame, fault: Fault, rule: Rule | None, columns: tuple[Column, ...]
) -> dict[Hashable, pd.Series]:
    needed = [*fault.at, *(rule.columns if rule else ())]
    labels = dict(zip(needed, find_columns(table, [columns[at].name for at in needed], "the rows"), strict=True))
    readings = np.zeros((len(table), max(needed) + 1))
    for at, label in labels.items():
        readings[:, at] = columns[at].read(table[label])
    touched, at = touched_rows(fault, rule, readings), fault.at[0]
    cells = table[labels[at]]
    if fault.kind == "swapped":
        other = table[labels[fault.at[1]]]
        return {
            labels[k]: _put(a, touched, b.to_numpy(object)[touched])
            for k, a, b in zip(fault.at, (cells, other), (other, cells), strict=True)
        }
    if not fault.old:
        return {labels[at]: _put(cells, touched, fault.undone(readings[touched, at]))}
    olds = np.array([_cell(columns[at], old, cells) for old in fault.old], dtype=object)
    which = np.argmax([is_value(readings[touched, at], new) for new in fault.new], axis=0)
    return {labels[at]: _put(cells, touched, olds[which])}


def _cell(column: Column, reading: float, cells: pd.Series) -> Any:
    """A reading as a cell among these. A level of a column of numbers is a number."""
    if np.isnan(reading):
        return np.nan
    value = column.show(reading)
    kinds = pd.Series(cells.cat.categories) if isinstance(cells.dtype, pd.CategoricalDtype) else cells
    if isinstance(value, str) and holds_numbers(kinds) and not np.isnan(parse_numbers(np.array([value]))[0]):
        return int(value) if value.lstrip("-").isdigit() else float(value)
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
