"""Single rows, in whatever form they arrive, read exactly as the reference was."""

import math
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.encoding.columns import Column, rounded
from mlw_plugins.encoding.encoder import _standardise
from mlw_plugins.encoding.rows import Reader, Rows, encode_rows
from mlw_plugins.encoding.schema import ArraySchema, Schema
from mlw_plugins.runtime.jit import compiled
from mlw_plugins.sources.base import Raw, as_raw, label_and_values, stack_rows
from mlw_plugins.sources.images import plain_cell
from mlw_plugins.sources.samples import open_sample
from mlw_plugins.sources.spelling import cell_text

_SEVERAL = "Pass one row, or use update_many for several."
_UNEVEN = "The parts of the row differ in length. Pass a row like the reference's."
_FIRST = np.arange(1)
_NUMBER = int, float


Original = tuple[Any, Any]  # A row's index label, if it has one, and a copy of its values.


class StreamRows(NamedTuple):
    encoded: Rows
    given: list[Original]

    def labelled(self, label: Any) -> "StreamRows":
        """For a single row."""
        return StreamRows(self.encoded, [(label, self.given[0][1])])


def form_of(raw: Raw) -> dict[str, Any]:
    """The kind of container that holds these rows, and the shape of one row if that is an array."""
    kinds = {pd.DataFrame: "table", pd.Series: "series", list: "list"}
    container = next((name for kind, name in kinds.items() if isinstance(raw, kind)), "array")
    return {"container": container, "shape": tuple(raw.shape[1:]) if container == "array" else ()}


def labels_and_values(raw: Raw, unlabelled: Sequence[Any]) -> list[Original]:
    """Each row's index label, or in an array its item of ``unlabelled``, and a copy of its values."""
    if isinstance(raw, pd.DataFrame):
        names, columns = list(raw.columns), [_plain_cells(cells) for _, cells in raw.items()]
        values = (dict(zip(names, cells, strict=True)) for cells in zip(*columns, strict=True))
        return list(zip(raw.index.tolist(), values, strict=True))
    if isinstance(raw, np.ndarray) and raw.ndim > 1:
        return list(zip(unlabelled, map(np.array, raw), strict=True))
    pairs = (label_and_values(raw, at, label) for at, label in enumerate(unlabelled))
    return [(label, copy(values)) for label, values in pairs]


def _plain_cells(cells: pd.Series) -> list[Any]:
    """As `label_and_values` gives them, which is slow for many rows."""
    listed = cells.tolist()
    if set(map(type, listed)) <= {str, float, int, bool, type(None)}:
        return listed
    return list(map(plain_cell, cells.astype(object).reset_index(drop=True).to_dict().values()))


@dataclass(frozen=True, eq=False, kw_only=True)
class RowReader(Reader):
    """``container`` and ``shape`` are the reference's, so that ``preprocess`` always gets the same kind of batch."""

    container: str
    shape: tuple[int, ...]

    def one(self, row: Any) -> StreamRows:
        if row is None:
            raise InputError("The row is None. Pass a row like the reference's.")
        schema = self.encoder.schema
        if isinstance(row, pd.Series) and (self.container == "table" or not isinstance(schema, ArraySchema)):
            named = row.to_list() if isinstance(row.index, pd.RangeIndex) else row.to_dict()
            return self.one(named).labelled(row.name)
        if self.preprocess is None and (readings := _read_plain(schema, row)) is not None:
            return StreamRows(Rows(_FIRST, readings, self._encoded(readings)), [(None, row.copy())])
        rows = self._read_batch(self._as_batch(row))
        if len(rows.given) != 1:
            raise InputError(f"update was given {len(rows.given)} rows. {_SEVERAL}")
        return rows if isinstance(row, pd.DataFrame) else rows.labelled(None)

    def many(self, rows: Any) -> StreamRows:
        are_records = isinstance(rows, list) and rows and all(isinstance(row, Mapping) for row in rows)
        if self.preprocess is not None or not are_records:
            return self._read_batch(rows)
        read = [self.one(row) for row in rows]  # In a table, a key that one row lacks would pass as a gap.
        readings, matrix = map(
            np.concatenate, zip(*((r.encoded.readings, r.encoded.matrix) for r in read), strict=True)
        )
        return StreamRows(Rows(np.arange(len(read)), readings, matrix), [row.given[0] for row in read])

    def _encoded(self, readings: np.ndarray) -> np.ndarray:
        """What ``encoder.encode`` gives, whose fixed costs would be most of a single row's."""
        (width, centres, scales, sizes), encoder = self._layout, self.encoder
        matrix = np.zeros((1, width), np.float32)
        _standardise(readings, encoder.numbers, centres, scales, encoder.scaled, matrix)
        if len(centres) < width:
            _flag(readings[0], len(centres), encoder.gappy, encoder.categories, sizes, matrix[0])
        return matrix

    @cached_property
    def _layout(self) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
        encoder, at = self.encoder, self.encoder.numbers
        sizes = np.array([encoder.n_levels(column) for column in encoder.categories], dtype=np.int64)
        return encoder.width, encoder.centres[at], 1 / encoder.spreads[at], sizes

    def _read_batch(self, rows: Any) -> StreamRows:
        sample = open_sample(rows, "the rows", self.preprocess, allow_empty=True)
        ids = np.arange(sample.n_rows)
        if not len(ids):
            return StreamRows(Rows(ids, ids, ids), [])
        encoded = encode_rows(self.encoder, sample.features.take(ids), ids)
        return StreamRows(encoded, labels_and_values(sample.given.take(ids), [None] * len(ids)))

    def _as_batch(self, row: Any) -> Raw:
        if isinstance(row, pd.DataFrame) or hasattr(row, "to_pandas") or hasattr(row, "toarray"):
            return row
        if isinstance(row, Mapping):
            return [dict(row)] if self.container == "list" else pd.DataFrame([dict(row)])
        if self.container == "series":
            name = self.encoder.columns[0].name if self.preprocess is None else None
            return pd.Series([row], name=name)
        if self.container == "list" and self.preprocess is not None:
            return [row]
        values = as_raw(row, "The row") if hasattr(row, "detach") or np.ma.isMaskedArray(row) else row
        batch = values[None] if isinstance(values, np.ndarray) else stack_rows([values], _UNEVEN)
        if self.container != "array":
            return batch
        sizes, expected = ([size for size in shape if size != 1] for shape in (batch.shape, self.shape))
        if batch.size != np.prod(self.shape) or (sizes != expected and min(len(sizes), len(expected)) > 1):
            raise InputError(f"The row has shape {batch.shape[1:]}, and the reference's have {self.shape}. {_SEVERAL}")
        return batch.reshape(1, *self.shape)


@compiled
def _flag(
    readings: np.ndarray, start: int, gappy: np.ndarray, categories: np.ndarray, sizes: np.ndarray, row: np.ndarray
) -> None:
    for k in range(len(gappy)):
        row[start + k] = 0.0 if np.isfinite(readings[gappy[k]]) else math.sqrt(2)
    start += len(gappy)
    for k in range(len(categories)):
        if 0 <= readings[categories[k]] < np.inf:
            row[start + int(min(readings[categories[k]], sizes[k] - 1))] = 1
        start += sizes[k]


def _read_plain(schema: Schema, row: Any) -> np.ndarray | None:
    """The readings of an ordinary row without the cost of pandas; None leaves the row to the general reader."""
    if isinstance(schema, ArraySchema):
        is_plain = type(row) is np.ndarray and row.shape == schema.shape and row.dtype.kind in "biuf"
        return schema.read(row[None]) if is_plain else None
    if not isinstance(row, dict) or not all(column.name in row for column in schema.columns if column.usual is None):
        return None
    return np.array([[_read_cell(column, row) for column in schema.columns]], dtype=np.float64)


def _read_cell(column: Column, row: dict[str, Any]) -> float:
    if column.usual is not None and column.name not in row:
        return column.usual
    cell = row[column.name]
    if isinstance(cell, str) and cell in column.places:
        return column.places[cell]
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return math.nan
    if column.form in ("number", "boolean") and isinstance(cell, _NUMBER) and abs(cell) < 2**63:
        return cell if column.precision == "float64" else rounded(np.array([cell]), column.precision)[0]
    if column.form == "category" and isinstance(cell, str | int | float | date) and cell is not pd.NaT:
        return column.read_texts(np.array([cell_text(cell)], dtype=object))[0]
    return column.read(pd.Series([cell], name=column.name, dtype=object if isinstance(cell, int) else None))[0]
