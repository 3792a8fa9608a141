"""Rows kept between calls, in the container that the user's ``preprocess_fn`` expects."""

import math
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mlw_plugins import InputError

Rows = Any  # An array, a CSR matrix, a DataFrame, a Series or a list.


def as_rows(data: Any, name: str) -> Rows:
    if hasattr(data, "to_pandas"):
        data = data.to_pandas()
    elif hasattr(data, "detach"):
        data = data.detach().cpu().numpy()
    elif sparse.issparse(data):
        data = sparse.csr_matrix(data)
    elif isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(np.float64), np.nan)
    elif not isinstance(data, pd.DataFrame | pd.Series | list):
        data = list(data) if isinstance(data, tuple) else np.asarray(data)
    if getattr(data, "ndim", 1) == 0:
        raise InputError(f"{name} is a single value. Pass an array, a table or a list, with a row per instance.")
    if not count(data):
        raise InputError(f"{name} is empty. Pass at least one instance, and preferably dozens.")
    return data


def own_rows(data: Any, name: str) -> Rows:
    """Like `as_rows`, but safe from later changes to ``data``."""
    rows = as_rows(data, name)
    return rows.copy() if sparse.issparse(rows) else copy(rows)


def count(rows: Rows) -> int:
    return len(rows) if isinstance(rows, list) else rows.shape[0]


def take(rows: Rows, positions: np.ndarray) -> Rows:
    if isinstance(rows, list):
        return [rows[position] for position in positions]
    return rows.iloc[positions] if isinstance(rows, pd.DataFrame | pd.Series) else rows[positions]


def join(old: Rows, new: Rows) -> Rows:
    """``old`` and then ``new``, in the container of ``old``."""
    if isinstance(old, pd.DataFrame):
        return _join_tables(old, new)
    if sparse.issparse(old):
        return sparse.vstack([old, sparse.csr_matrix(new)], format="csr", dtype=_common_type(old, dense(new[:1])))
    if isinstance(old, pd.Series):
        return pd.concat([old, pd.Series(new, name=old.name)])
    if isinstance(old, np.ndarray):
        added = dense(new)
        if math.prod(added.shape[1:]) == math.prod(old.shape[1:]):
            return np.concatenate([old, added.reshape(-1, *old.shape[1:])], dtype=_common_type(old, added))
    # Instances of several shapes, such as images that preprocess_fn resizes, fit only in a list.
    if isinstance(new, pd.DataFrame):
        return [*old, *new.to_dict("records")]
    return [*old, *map(copy, new.toarray() if sparse.issparse(new) else new)]


def dense(rows: Rows) -> np.ndarray:
    return rows.toarray() if sparse.issparse(rows) else np.asarray(rows)


def _common_type(old: Any, new: np.ndarray) -> np.dtype:
    """Of two floats the narrower, or a float32 0.1 once widened would drift from every later 0.1."""
    if old.dtype.kind == new.dtype.kind == "f":
        return min(old.dtype, new.dtype, key=lambda dtype: dtype.itemsize)
    return np.promote_types(old.dtype, new.dtype)


def _join_tables(old: pd.DataFrame, new: Rows) -> pd.DataFrame:
    if isinstance(new, pd.Series) or (isinstance(new, list) and isinstance(new[0], dict)):
        new = pd.DataFrame(new)
    if not isinstance(new, pd.DataFrame) or isinstance(new.columns, pd.RangeIndex):
        new = pd.DataFrame(dense(new).reshape(count(new), -1), columns=old.columns).infer_objects()
    spelling = {str(name).strip().casefold(): name for name in old.columns}
    new = new.rename(columns=lambda name: name if name in old else spelling.get(str(name).strip().casefold(), name))
    floats = [
        name for name in old.columns.intersection(new.columns) if old[name].dtype.kind == new[name].dtype.kind == "f"
    ]
    narrowest = {name: min(old[name].dtype, new[name].dtype, key=lambda dtype: dtype.itemsize) for name in floats}
    return pd.concat([old, new]).astype(narrowest)
