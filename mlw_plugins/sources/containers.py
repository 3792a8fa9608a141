"""For adapters: rows in any container that `detect` takes, read, cut and joined as the core would."""

import math
import os
from collections.abc import Hashable, Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mlw_plugins.common.errors import InputError
from mlw_plugins.sources.base import Raw, Source, as_features, as_raw, concatenate, count_rows, dense, select
from mlw_plugins.sources.files import open_file
from mlw_plugins.sources.names import align_columns, match_names
from mlw_plugins.sources.readers.lakes import is_lake
from mlw_plugins.sources.spark import from_spark

__all__ = ["align_columns", "as_rows", "as_table", "count_rows", "dense", "join", "match_names", "open_rows", "take"]


def as_rows(data: Any, name: str, *, copied: bool = False) -> Raw:
    """Return an array, a CSR matrix, a DataFrame, a Series or a list, of at least one row. Errors say ``name``."""
    opened = from_spark(data, name)
    rows = as_raw(data if opened is data else opened.take(np.arange(opened.n_rows)), name)
    if not count_rows(rows):
        raise InputError(f"{name} is empty. Pass at least one row, and preferably dozens.")
    return rows if not copied else rows.copy() if sparse.issparse(rows) else copy(rows)


def open_rows(data: Any, name: str) -> Raw | Source:
    """Return any sample, or a path's file, as an array, a CSR matrix, a DataFrame or a source, for `take`."""
    data = open_file(data) if isinstance(data, str | os.PathLike) or is_lake(data) else from_spark(data, name)
    return data if isinstance(data, Source) else _array_or_table(as_rows(data, name), name)


def _array_or_table(rows: Raw, name: str) -> Raw:
    """An array of any type stays as it is, since it may be what preprocessing takes."""
    return rows if isinstance(rows, np.ndarray) and not rows.dtype.names else as_features(rows, name)


def take(rows: Raw | Source, positions: Sequence[int] | np.ndarray) -> Raw:
    """Return the rows at these positions, which may repeat and be in any order."""
    at = np.asarray(positions, dtype=np.intp)
    if isinstance(rows, Source):  # A file is read in order.
        ascending, at = np.unique(at, return_inverse=True)
        rows = rows.take(ascending)
    return select(rows, at)


def as_table(rows: Raw, columns: Sequence[Hashable] | None = None) -> pd.DataFrame:
    """Return a DataFrame. Columns without names get ``columns`` or, as in a result, an array's index such as "3,0"."""
    rows = _array_or_table(rows, "the rows")
    if not isinstance(rows, pd.DataFrame):
        names = [",".join(map(str, index)) for index in np.ndindex(rows.shape[1:] or (1,))]
        rows = pd.DataFrame(dense(rows).reshape(rows.shape[0], len(names)), columns=names if columns is None else None)
    is_unnamed = columns is not None and isinstance(rows.columns, pd.RangeIndex)
    return rows.set_axis(columns, axis=1).infer_objects() if is_unnamed else rows


def join(parts: Sequence[Raw]) -> Raw:
    """Return all the rows in order, in the container of the first part. Tables are matched by column name."""
    first, *later = parts
    if isinstance(first, pd.DataFrame):
        tables = [first, *(align_columns(as_table(part, first.columns), first.columns) for part in later)]
        whole = concatenate(*tables)
        return whole.astype({name: _dtype(whole[name], [t[name] for t in tables if name in t]) for name in whole})
    if sparse.issparse(first):
        alike = [sparse.csr_matrix(part) for part in parts]
    elif isinstance(first, pd.Series):
        alike = [pd.Series(part, name=first.name) for part in parts]
    elif isinstance(first, np.ndarray) and len({math.prod(dense(part).shape[1:]) for part in parts}) == 1:
        alike = [dense(part).reshape(-1, *first.shape[1:]) for part in parts]
    else:  # Rows of several shapes, such as images that preprocessing resizes, fit only in a list.
        return [*first, *(copy(row) for part in later for row in _listed(part))]
    whole = concatenate(*alike)
    return whole.astype(_dtype(whole, alike))


def _dtype(whole: Any, parts: Sequence[Any]) -> Any:
    """Of several floats the narrowest, or a float32 0.1 once widened would drift from every other 0.1."""
    floats = [part.dtype for part in parts if part.dtype.kind == whole.dtype.kind == "f"]
    return min(floats, key=lambda dtype: dtype.itemsize, default=whole.dtype)


def _listed(rows: Raw) -> Any:
    return rows.to_dict("records") if isinstance(rows, pd.DataFrame) else dense(rows) if sparse.issparse(rows) else rows
