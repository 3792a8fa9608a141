"""Rows that were kept one by one, in whatever form each came, as one sample or as a compact part of a file."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mlw_plugins.encoding.schema import ArraySchema
from mlw_plugins.encoding.single_rows import Original, RowReader
from mlw_plugins.sources.base import Raw, as_features
from mlw_plugins.sources.names import match_names


def as_samples(reader: RowReader, reference: Raw, values: Sequence[Any]) -> tuple[Raw, Raw]:
    """The reference and these rows in containers of one kind. Tables keep the columns that every row has."""
    schema = reader.encoder.schema
    if reader.preprocess is None:
        reference = as_features(reference, "the reference")
        reference = reference if isinstance(schema, ArraySchema) else replace(schema, spreads=()).as_table(reference)
    if isinstance(reference, pd.DataFrame):
        table = _table(values, list(reference.columns))
        return reference[table.columns], table
    if isinstance(reference, pd.Series | list):
        return reference, pd.Series(values) if isinstance(reference, pd.Series) else list(values)
    stacked = np.array([np.reshape(_cells(row), reference.shape[1:]) for row in values])
    return reference, sparse.csr_matrix(stacked) if sparse.issparse(reference) else stacked


def _cells(row: Any) -> Any:
    return list(row.values()) if isinstance(row, Mapping) else row


def _table(values: Sequence[Any], names: list[Hashable]) -> pd.DataFrame:
    @cache
    def labels(keys: tuple[Hashable, ...]) -> dict[Hashable, Hashable]:
        return match_names(names, keys) or (dict(zip(names, keys, strict=True)) if len(keys) == len(names) else {})

    def record(row: Any) -> dict[Hashable, Any]:
        if isinstance(row, Mapping):
            return {name: row[label] for name, label in labels(tuple(row)).items()}
        return dict(zip(names, np.array(row, dtype=object).ravel().tolist(), strict=False))

    records = list(map(record, values))
    shared = [name for name in names if all(name in each for each in records)]
    return pd.DataFrame(records, columns=shared)


def packed(rows: Sequence[Original]) -> dict[str, Any]:
    """Rows of one form become columns or one array, since a file is slow to take many small parts."""
    labels, values = [label for label, _ in rows], [row for _, row in rows]
    kinds = set(map(type, values))
    if kinds == {np.ndarray} and len({(row.shape, row.dtype) for row in values}) == 1 and values[0].ndim:
        return {"labels": _column(labels), "array": np.stack(values)}
    if kinds == {dict} and len({tuple(row) for row in values}) == 1 and values[0]:
        return {"labels": _column(labels), "columns": {key: _column([row[key] for row in values]) for key in values[0]}}
    return {"labels": _column(labels), "values": values}


def _column(cells: list[Any]) -> list[Any] | np.ndarray:
    kinds = {type(cell) for cell in cells}
    is_numeric = kinds == {float} or (kinds == {int} and -(2**63) < min(cells) <= max(cells) < 2**63)
    return np.array(cells) if is_numeric else cells


def unpacked(state: Mapping[str, Any]) -> list[Original]:
    """The inverse of `packed`."""

    def listed(cells: Any) -> list[Any]:
        return cells.tolist() if isinstance(cells, np.ndarray) else cells

    values: list[Any]
    if "columns" in state:
        columns = state["columns"]
        values = [dict(zip(columns, row, strict=True)) for row in zip(*map(listed, columns.values()), strict=True)]
    else:
        values = [np.array(row) for row in state["array"]] if "array" in state else state["values"]
    return list(zip(listed(state["labels"]), values, strict=True))
