"""Single rows, in whatever form they arrive, read exactly as the reference was."""

import math
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.encoding.columns import Column, rounded
from mlw_plugins.encoding.schema import ArraySchema, Schema
from mlw_plugins.sources.base import Raw, as_raw, label_and_values
from mlw_plugins.sources.samples import open_sample
from mlw_plugins.sources.spelling import cell_text

Preprocess = Callable[[Any], Any] | None

_SEVERAL = "Pass one row, or use update_many for several."


class Arrival(NamedTuple):
    """A row's readings, as a matrix of one row, with its index label, if it has one, and a copy of its values."""

    readings: np.ndarray
    label: Any
    values: Any


def form_of(raw: Raw) -> tuple[str, tuple[int, ...]]:
    """The kind of container that holds these rows, and the shape of one row if that is an array."""
    if isinstance(raw, pd.DataFrame | pd.Series | list):
        return "table" if isinstance(raw, pd.DataFrame) else "series" if isinstance(raw, pd.Series) else "list", ()
    return "array", tuple(raw.shape[1:])


@dataclass(frozen=True, eq=False)
class RowReader:
    """``container`` and ``shape`` are the reference's, so that ``preprocess`` always gets the same kind of batch."""

    schema: Schema
    container: str
    shape: tuple[int, ...]

    def one(self, row: Any, preprocess: Preprocess) -> Arrival:
        if row is None:
            raise InputError("The row is None. Pass a row like the reference's.")
        if isinstance(row, pd.Series) and (self.container == "table" or not isinstance(self.schema, ArraySchema)):
            named = row.to_list() if isinstance(row.index, pd.RangeIndex) else row.to_dict()
            return self.one(named, preprocess)._replace(label=row.name)
        if preprocess is None and (readings := self._read_plain(row)) is not None:
            return Arrival(readings, None, copy(row))
        arrivals = self._read_batch(self._as_batch(row, preprocess), preprocess)
        if len(arrivals) != 1:
            raise InputError(f"update was given {len(arrivals)} rows. {_SEVERAL}")
        has_label = isinstance(row, pd.DataFrame)
        return arrivals[0] if has_label else arrivals[0]._replace(label=None)

    def many(self, rows: Any, preprocess: Preprocess) -> list[Arrival]:
        if preprocess is None and isinstance(rows, list) and all(isinstance(row, Mapping) for row in rows):
            return [self.one(row, None) for row in rows]  # In a table, a key that one row lacks would pass as a gap.
        return self._read_batch(rows, preprocess)

    def _read_batch(self, rows: Any, preprocess: Preprocess) -> list[Arrival]:
        sample = open_sample(rows, "the rows", preprocess, allow_empty=True)
        if not sample.n_rows:
            return []
        everything = np.arange(sample.n_rows)
        given, readings = sample.given.take(everything), self.schema.read(sample.features.take(everything))
        has_labels = isinstance(given, pd.DataFrame | pd.Series)
        pairs = (label_and_values(given, at, at) for at in range(sample.n_rows))
        return [
            Arrival(readings[at : at + 1], label if has_labels else None, copy(values))
            for at, (label, values) in enumerate(pairs)
        ]

    def _as_batch(self, row: Any, preprocess: Preprocess) -> Raw:
        if isinstance(row, pd.DataFrame) or hasattr(row, "to_pandas") or hasattr(row, "toarray"):
            return row
        if isinstance(row, Mapping):
            return [dict(row)] if self.container == "list" else pd.DataFrame([dict(row)])
        if self.container == "series":
            name = self.schema.columns[0].name if preprocess is None else None
            return pd.Series([row], name=name)
        if self.container == "list" and preprocess is not None:
            return [row]
        values = as_raw(row, "The row") if hasattr(row, "detach") or np.ma.isMaskedArray(row) else row
        batch = values[None] if isinstance(values, np.ndarray) else _stacked(values)
        if self.container != "array":
            return batch
        sizes, expected = ([size for size in shape if size != 1] for shape in (batch.shape, self.shape))
        if batch.size != np.prod(self.shape) or (sizes != expected and min(len(sizes), len(expected)) > 1):
            raise InputError(f"The row has shape {batch.shape[1:]}, and the reference's have {self.shape}. {_SEVERAL}")
        return batch.reshape(1, *self.shape)

    def _read_plain(self, row: Any) -> np.ndarray | None:
        """The readings of an ordinary row without the cost of pandas; None leaves the row to the general reader."""
        if isinstance(self.schema, ArraySchema):
            is_plain = type(row) is np.ndarray and row.shape == self.schema.shape and row.dtype.kind in "biuf"
            return self.schema.read(row[None]) if is_plain else None
        if not isinstance(row, dict) or not all(
            column.name in row for column in self.schema.columns if column.usual is None
        ):
            return None
        return np.array([[_read_cell(column, row) for column in self.schema.columns]], dtype=np.float64)


def _read_cell(column: Column, row: dict[str, Any]) -> float:
    if column.usual is not None and column.name not in row:
        return column.usual
    cell = row[column.name]
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return math.nan
    if isinstance(cell, str) and cell in column.places:
        return column.places[cell]
    if column.form in ("number", "boolean") and isinstance(cell, int | float) and abs(cell) < 2**63:
        return cell if column.precision == "float64" else rounded(np.array([cell]), column.precision)[0]
    if column.form == "category" and isinstance(cell, str | int | float | date) and cell is not pd.NaT:
        return column.read_texts(np.array([cell_text(cell)], dtype=object))[0]
    return column.read(pd.Series([cell], name=column.name, dtype=object if isinstance(cell, int) else None))[0]


def _stacked(row: Any) -> np.ndarray:
    """A batch of one row, in which numbers beside text stay numbers."""
    try:
        batch = np.asarray([row])
    except ValueError as error:
        raise InputError("The parts of the row differ in length. Pass a row like the reference's.") from error
    return np.asarray([row], dtype=object) if batch.dtype.kind in "US" else batch
