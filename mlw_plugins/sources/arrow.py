"""Arrow and Polars data as pandas can hold it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.privacy import private


@contextmanager
def reading(what: object, action: str, cure: str = "Check that it was written whole.") -> Iterator[None]:
    """Around a library's reader, which may raise anything on a damaged file."""
    try:
        yield
    except (InputError, ImportError, MemoryError):
        raise
    except Exception as error:
        cure = "Save it with commoner types or settings." if isinstance(error, NotImplementedError) else cure
        raise InputError(f"{what} cannot be {action} ({private(error).strip()[:200]}). {cure}") from error


def plain_type(kind: Any) -> Any:
    """An Arrow type without views, from which neither Arrow nor pandas can take rows."""
    import pyarrow as pa

    if pa.types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), plain_type(kind.value_type), kind.ordered)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.large_list(plain_type(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(plain_type(field.type)) for field in kind])
    return {"string_view": pa.large_string(), "binary_view": pa.large_binary()}.get(str(kind), kind)


def from_arrow(table: Any, name: object) -> Any:
    """An Arrow or Polars table or column in pandas, which would round long whole numbers beside a gap."""
    if is_polars := type(table).__module__.startswith("polars"):
        if not hasattr(table, "columns"):
            return from_arrow(table.to_frame(), name).iloc[:, 0]
        table = table.with_columns([_narrowed(cells) for cells in table if str(cells.dtype).endswith("Int128")])
    with reading(name, "turned into a DataFrame", "Convert or drop that column."):
        frame = table.to_pandas(use_threads=False) if hasattr(table, "column_names") else table.to_pandas()
    names = table.columns if is_polars else getattr(table, "column_names", [])
    for label in names if len(set(names)) == len(names) else ():
        cells = table[label]
        is_whole = "int" in str(cells.dtype if is_polars else cells.type).lower()
        if is_whole and label in frame and frame[label].dtype == float and frame[label].abs().max() >= 2**53:
            frame[label] = (cells.to_arrow() if is_polars else cells).to_pandas(types_mapper=_nullable).array
    return without_views(frame)


def _nullable(kind: Any) -> Any:
    return pd.UInt64Dtype() if str(kind) == "uint64" else pd.Int64Dtype()


def _narrowed(cells: Any) -> Any:
    """Arrow has no 128-bit integers. Text holds the long ones exactly."""
    narrow = cells.cast(int, strict=False)
    return narrow if narrow.null_count() == cells.null_count() else cells.cast(str)


def without_views(data: pd.DataFrame | pd.Series) -> pd.DataFrame | pd.Series:
    def plain(dtype: Any) -> Any:
        return pd.ArrowDtype(plain_type(dtype.pyarrow_dtype)) if isinstance(dtype, pd.ArrowDtype) else dtype

    if isinstance(data, pd.Series):
        return without_views(data.to_frame()).iloc[:, 0].rename(data.name) if plain(data.dtype) != data.dtype else data
    for at, dtype in enumerate(data.dtypes):
        if (wanted := plain(dtype)) != dtype:
            data = data.copy(deep=False)
            data.isetitem(at, wanted.__from_arrow__(data.iloc[:, at].array.__arrow_array__()))
    return data


def gathered(tables: Iterable[Any], empty: Any, least_bytes: int = 2**24) -> Iterator[Any]:
    """Arrow tables, which may be of a few rows each, as fewer ones. If there is none, ``empty``."""
    import pyarrow as pa

    held: list[Any] = []
    size, is_empty = 0, True
    for table in tables:
        held.append(table)
        size, is_empty = size + table.nbytes, False
        if size >= least_bytes:
            yield pa.concat_tables(held, promote_options="permissive")
            held, size = [], 0
    if held or is_empty:
        yield pa.concat_tables(held, promote_options="permissive") if held else empty
