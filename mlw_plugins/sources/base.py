"""Where rows come from: anything that can hand over a stretch of rows, or a few chosen ones."""

import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from scipy import sparse

from mlw_plugins.common.errors import InputError
from mlw_plugins.runtime.runners import MappedPiece, Piece
from mlw_plugins.sources.arrow import from_arrow, without_views
from mlw_plugins.sources.images import plain_cell
from mlw_plugins.sources.spelling import UNTYPED

Raw = Any  # An array, a CSR matrix or a DataFrame; a list too, if it goes to ``preprocess``.


@runtime_checkable
class Source(Protocol):
    """Rows that need not fit in memory."""

    @property
    def n_rows(self) -> int: ...

    def piece(self, start: int, stop: int) -> Piece:
        """A function that loads these rows. It can be sent to another process."""

    def take(self, positions: np.ndarray) -> Raw:
        """The rows at these ascending positions."""

    def columns(self, names: Sequence[Hashable]) -> pd.DataFrame:
        """A few whole columns of a table."""


def count_rows(raw: Raw | Source) -> int:
    """Return the number of rows."""
    return raw.shape[0] if hasattr(raw, "shape") else raw.n_rows if isinstance(raw, Source) else len(raw)


def dense(raw: Raw) -> np.ndarray:
    """Return the rows as an array."""
    return raw.toarray() if sparse.issparse(raw) else np.asarray(raw)


def select(raw: Raw, rows: np.ndarray | slice) -> Raw:
    if isinstance(raw, pd.DataFrame | pd.Series):
        return raw.iloc[rows]
    if isinstance(raw, list) and not isinstance(rows, slice):
        return [raw[position] for position in rows]
    return raw[rows]


def concatenate(*parts: Raw) -> Raw:
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], pd.DataFrame | pd.Series):
        return pd.concat(parts)
    if isinstance(parts[0], list):
        return [row for part in parts for row in part]
    return sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.concatenate(parts)


def label_and_values(raw: Raw, at: int, position: int) -> tuple[Any, Any]:
    """A row's index label, which for an array is its ``position`` in the sample, and a copy of its values."""
    if isinstance(raw, pd.DataFrame):
        cells = raw.iloc[at : at + 1].astype(object).iloc[0].to_dict()
        return raw.index[at : at + 1].tolist()[0], {name: plain_cell(cell) for name, cell in cells.items()}
    if isinstance(raw, pd.Series):
        return raw.index[at : at + 1].tolist()[0], plain_cell(raw.iloc[at])
    if sparse.issparse(raw):
        return position, raw[at].toarray()[0]
    return position, np.array(raw[at]) if isinstance(raw[at], np.ndarray) else plain_cell(raw[at])


def with_plain_cells(raw: Raw) -> Raw:
    """The rows with every `plain_cell`."""
    if isinstance(raw, pd.DataFrame):
        is_odd = [cells.dtype == object and any(plain_cell(c) is not c for c in cells) for _, cells in raw.items()]
        raw = raw.copy(deep=False)
        for at in np.flatnonzero(is_odd):
            raw.isetitem(at, with_plain_cells(raw.iloc[:, at]))
    elif isinstance(raw, pd.Series) and raw.dtype == object:
        return pd.Series(np.fromiter(map(plain_cell, raw), dtype=object, count=len(raw)), raw.index, object, raw.name)
    return list(map(plain_cell, raw)) if isinstance(raw, list) else raw


def rows_state(raw: Raw, key: str = "rows") -> dict[str, Any]:
    """Rows as they are stored."""
    rows = with_plain_cells(raw)
    return {key: rows} | ({"is_untyped": True} if getattr(rows, "attrs", {}).get(UNTYPED) else {})


def rows_from_state(state: dict[str, Any], key: str = "rows") -> Raw:
    rows = state[key]
    if not (isinstance(rows, np.ndarray | pd.DataFrame | pd.Series | list) or sparse.issparse(rows)):
        raise ValueError("it lacks rows")  # Text would be opened as a path.
    hash(tuple(getattr(rows, "columns", ())))  # pandas takes any names, and fails only when they are used.
    if state.get("is_untyped") and isinstance(rows, pd.DataFrame):
        rows.attrs[UNTYPED] = True
    return rows


def own_copy(data: Any) -> Any:
    """Rows in memory that later changes to ``data`` do not reach. Files, queries and mapped arrays stay as they are."""
    if type(data) in (list, tuple):
        return type(data)(map(own_copy, data))
    if isinstance(data, dict):
        return {name: own_copy(cells) for name, cells in data.items()}
    if isinstance(data, np.memmap):
        return data
    if isinstance(data, np.ndarray | pd.DataFrame | pd.Series) or sparse.issparse(data):
        return data.copy()
    return data.clone() if hasattr(data, "clone") else data  # PyTorch and Polars.


def _itself(raw: Raw) -> Raw:
    return raw


@dataclass(frozen=True)
class InMemory:
    """Rows that can be indexed directly, memory-mapped arrays among them."""

    raw: Raw

    @property
    def n_rows(self) -> int:
        return count_rows(self.raw)

    def piece(self, start: int, stop: int) -> Piece:
        return partial(_itself, select(self.raw, slice(start, stop)))

    def take(self, positions: np.ndarray) -> Raw:
        return self.raw if len(positions) == self.n_rows else select(self.raw, positions)

    def columns(self, names: Sequence[Hashable]) -> pd.DataFrame:
        return self.raw[list(names)]


@dataclass(frozen=True)
class Mapped:
    """Another source's rows, passed through a function whenever they are read."""

    inner: Source
    function: Callable[[Raw], Raw]

    @property
    def n_rows(self) -> int:
        return self.inner.n_rows

    def piece(self, start: int, stop: int) -> Piece:
        return MappedPiece(self.inner.piece(start, stop), self.function)

    def take(self, positions: np.ndarray) -> Raw:
        return self.function(self.inner.take(positions))

    def columns(self, names: Sequence[Hashable]) -> pd.DataFrame:
        return self.inner.columns(names)


def _table(data: Any) -> pd.DataFrame:
    try:
        return pd.DataFrame(data)
    except OverflowError:  # A whole number beyond any float.
        return pd.DataFrame(data, dtype=object)


def as_raw(data: Any, name: str) -> Raw:
    """Reduce the many types that hold rows to an array, a CSR matrix, a DataFrame or a list."""
    if isinstance(data, pd.DataFrame | pd.Series):
        return without_views(data)
    if isinstance(data, list):
        return data
    if sparse.issparse(data):
        return sparse.csr_matrix(data)
    if isinstance(data, Mapping):
        try:
            return _table(dict(data))
        except ValueError as error:
            raise InputError(
                f"The columns of {name} do not form a table ({error}). Pass lists of one length."
            ) from error
    if hasattr(data, "to_pandas"):
        return from_arrow(data, name) if type(data).__module__.startswith(("polars", "pyarrow")) else data.to_pandas()
    if hasattr(data, "detach"):  # PyTorch.
        return data.detach().cpu().numpy()
    if isinstance(data, np.ma.MaskedArray):
        return np.ma.filled(data if data.dtype == object else data.astype(np.float64), np.nan)
    if isinstance(data, tuple | range):
        return list(data)
    array = data if isinstance(data, np.memmap) else np.asarray(data)
    if array.ndim == 0:
        raise InputError(f"{name} is of type {type(data).__name__}. Pass an array or a table, with a row per record.")
    return array


def stack_rows(rows: list[Any], if_uneven: str) -> np.ndarray:
    """An array in which numbers beside text stay numbers. ``if_uneven`` is the error for rows of several lengths."""
    try:
        array = np.asarray(rows)
    except ValueError as error:
        raise InputError(if_uneven) from error
    return np.asarray(rows, dtype=object) if array.dtype.kind in "US" else array


def as_features(raw: Raw, name: str) -> Raw:
    """A numeric array or matrix where the rows are all numbers, and otherwise a DataFrame."""
    if isinstance(raw, pd.Series):
        return raw.to_frame()
    if isinstance(raw, pd.DataFrame):
        return raw
    if isinstance(raw, list):
        if raw and isinstance(raw[0], dict):
            return _table(raw)
        raw = stack_rows(raw, f"The rows of {name} differ in length. Give every row the same shape.")
    if raw.dtype.kind == "c":
        raise InputError(f"{name} holds complex numbers. Pass their real and imaginary parts as separate columns.")
    if raw.dtype.kind in "biuf":
        return raw
    if raw.dtype.names:
        return pd.DataFrame(raw)
    if raw.dtype.kind == "O" and pd.api.types.infer_dtype(raw.ravel()) in _NUMBERS:
        numbers = np.where(pd.isna(raw), np.nan, raw)
        with np.errstate(invalid="ignore"):
            return np.where(abs(numbers) > sys.float_info.max, np.inf, numbers).astype(np.float64)
    return _table(raw.reshape(len(raw), -1))


_NUMBERS = ("integer", "floating", "mixed-integer-float", "integer-na", "decimal", "boolean")
