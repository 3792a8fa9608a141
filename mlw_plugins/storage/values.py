"""How each type of plain data comes apart into simpler values, and goes together again."""

import datetime as dt
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from scipy import sparse

from mlw_plugins.common.notes import Note, join_note, split_note
from mlw_plugins.storage.archive import plain_dtype


class Form(NamedTuple):
    """``join(*split(value))`` equals the value. The tag and the order of the parts are in users' files."""

    tag: str
    types: Any
    split: Callable[[Any], list[Any]]
    join: Callable[..., Any]


def _text(value: object) -> list[str]:
    return [str(value)]


def _iso(value: dt.date | dt.time) -> list[str]:
    return [value.isoformat()]


def _zone_parts(zone: dt.tzinfo | None) -> str | float | None:
    """A zone's name or, if it has none, its offset in seconds."""
    if zone is None:
        return None
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return name or (zone.utcoffset(None) or dt.timedelta()).total_seconds()


def _in_zone(utc: Any, zone: str | float | None) -> Any:
    if zone is None:
        return utc
    if isinstance(zone, str) and zone.startswith("dateutil/"):  # pandas would open the rest as a path.
        raise ValueError(f"it has the time zone {zone!r}")
    return utc.tz_localize("UTC").tz_convert(zone if isinstance(zone, str) else dt.timezone(dt.timedelta(seconds=zone)))


def _datetime(text: str, zone: str | float | None) -> dt.datetime:
    moment = dt.datetime.fromisoformat(text)
    return moment.astimezone(ZoneInfo(zone)) if isinstance(zone, str) else moment


def _scalar(dtype: str, content: bytes) -> Any:
    # Without bytes, NumPy would give whatever memory it allocated.
    return np.ndarray((), plain_dtype(dtype), memoryview(content))[()]


def _generator(state: Any) -> np.random.Generator:
    kinds = np.random.PCG64, np.random.PCG64DXSM, np.random.MT19937, np.random.Philox, np.random.SFC64
    bits = {kind.__name__: kind for kind in kinds}[state["bit_generator"]]()
    if not (0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4):
        raise ValueError("its generator points outside its own state")
    bits.state = state
    return np.random.Generator(bits)


def _objects(shape: list[int], cells: list[Any]) -> np.ndarray:
    return np.fromiter(cells, dtype=object, count=len(cells)).reshape(shape)


def _sparse_parts(matrix: Any) -> list[Any]:
    rows = sparse.csr_matrix(matrix)
    return [rows.data, rows.indices, rows.indptr, rows.shape]


def _sparse(data: np.ndarray, indices: np.ndarray, starts: np.ndarray, shape: tuple[int, int]) -> Any:
    """SciPy's own full check passes any ``starts`` that end in 0."""
    is_typed = (
        data.dtype.isnative
        and data.dtype.char in "?bBhHiIlLqQfdgFDG"
        and indices.dtype.kind == starts.dtype.kind == "i"
    )
    if not is_typed or (starts[1:] < starts[:-1]).any() or ((indices < 0) | (indices >= shape[1])).any():
        raise ValueError("its sparse matrix has an index out of range, or a wrong type")
    return sparse.csr_matrix((data, indices, starts), shape=shape)


def _column_parts(column: pd.Series | pd.Index) -> list[Any]:
    """Arrow types become their pandas equivalents, so that the file opens without pyarrow."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return ["numpy", column.to_numpy()]
    if isinstance(dtype, pd.CategoricalDtype):
        return ["category", column.array.codes, dtype.categories, bool(dtype.ordered)]
    if isinstance(dtype, pd.DatetimeTZDtype):
        return ["zoned", column.array.tz_convert(None).to_numpy(), _zone_parts(dtype.tz)]
    if isinstance(dtype, pd.SparseDtype):
        return ["sparse", column.array.to_dense(), dtype.fill_value]
    if dtype.kind in "biuf":
        filled = column.to_numpy(dtype=dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return ["nullable", filled, np.asarray(column.isna())]
    cells = [None if missing else cell for cell, missing in zip(column.tolist(), column.isna(), strict=True)]
    return ["string" if dtype.kind in "OU" and dtype.type is str and dtype.na_value is pd.NA else "inferred", cells]


def _nullable(values: np.ndarray, missing: np.ndarray) -> Any:
    if values.dtype == np.float16:  # pandas has no nullable type for these.
        return np.where(missing, np.float16("nan"), values)
    kinds = {"b": pd.arrays.BooleanArray, "f": pd.arrays.FloatingArray}
    return kinds.get(values.dtype.kind, pd.arrays.IntegerArray)(values, missing)


_COLUMNS: dict[str, Callable[..., Any]] = {
    "numpy": lambda values: values,
    "category": lambda codes, levels, ordered: pd.Categorical.from_codes(codes, levels, ordered),
    "zoned": lambda utc, zone: _in_zone(pd.DatetimeIndex(utc), zone).array,
    "sparse": lambda values, fill: pd.arrays.SparseArray(values, fill_value=fill),
    "nullable": _nullable,
    "string": lambda cells: pd.array(cells, dtype="string"),
    "inferred": lambda cells: pd.Series(cells),
}


def _column(parts: list[Any]) -> pd.Series:
    # pandas computes only in this machine's byte order.
    native = [p.astype(p.dtype.newbyteorder("="), copy=False) if isinstance(p, np.ndarray) else p for p in parts]
    values = _COLUMNS[parts[0]](*native[1:])
    return pd.Series(values, dtype=values.dtype)  # Stated, or pandas would infer a type for objects.


def _index(parts: list[Any], name: Any) -> pd.Index:
    values = _column(parts)
    return pd.Index(values, dtype=values.dtype, tupleize_cols=False).rename(name)


def _table_parts(table: pd.DataFrame) -> list[Any]:
    return [table.columns, table.index, [_column_parts(column) for _, column in table.items()]]


def _table(names: pd.Index, index: pd.Index, columns: list[list[Any]]) -> pd.DataFrame:
    cells = dict(enumerate(map(_column, columns)))
    if any(len(column) != len(index) for column in cells.values()):  # pandas would cut or pad them.
        raise ValueError("its table has columns of several lengths")
    table = pd.DataFrame(cells, index=pd.RangeIndex(len(index)))
    return table.set_axis(names, axis=1).set_axis(index, axis=0)


# The first form that fits is used, so a subclass comes before its base.
FORMS = (
    Form("numpy-scalar", np.generic, lambda v: [v.dtype.str, v.tobytes()], _scalar),
    Form("note", Note, split_note, join_note),
    Form("float", float, _text, float),
    Form("tuple", tuple, list, lambda *items: items),
    Form("dict", dict, lambda v: [list(v), list(v.values())], lambda k, v: dict(zip(k, v, strict=True))),
    Form("set", set, list, lambda *items: set(items)),
    Form("range", range, lambda v: [v.start, v.stop, v.step], range),
    Form("bytes", bytes, lambda v: [v.hex()], bytes.fromhex),
    Form("decimal", Decimal, _text, Decimal),
    Form("uuid", UUID, _text, UUID),
    Form("na", type(pd.NA), lambda _: [], lambda: pd.NA),
    Form("nat", type(pd.NaT), lambda _: [], lambda: pd.NaT),
    Form("timestamp", pd.Timestamp, lambda v: [v.asm8, _zone_parts(v.tz)], lambda v, z: _in_zone(pd.Timestamp(v), z)),
    Form("pandas-timedelta", pd.Timedelta, lambda v: [v.asm8], pd.Timedelta),
    Form("period", pd.Period, lambda v: [v.ordinal, v.freqstr], lambda n, freq: pd.Period(ordinal=n, freq=freq)),
    Form("interval", pd.Interval, lambda v: [v.left, v.right, v.closed], pd.Interval),
    Form("datetime", dt.datetime, lambda v: [v.isoformat(), _zone_parts(v.tzinfo)], _datetime),
    Form("date", dt.date, _iso, dt.date.fromisoformat),
    Form("time", dt.time, _iso, dt.time.fromisoformat),
    Form("timedelta", dt.timedelta, lambda v: [v.days, v.seconds, v.microseconds], dt.timedelta),
    Form("generator", np.random.Generator, lambda v: [v.bit_generator.state], _generator),
    Form("masked-array", np.ma.MaskedArray, lambda v: [v.data, np.ma.getmaskarray(v)], np.ma.MaskedArray),
    Form("object-array", np.ndarray, lambda v: [list(v.shape), v.ravel().tolist()], _objects),
    Form("sparse", (sparse.spmatrix, sparse.sparray), _sparse_parts, _sparse),
    Form(
        "range-index",
        pd.RangeIndex,
        lambda v: [v.start, v.stop, v.step, v.name],
        lambda *p: pd.RangeIndex(*p[:3], name=p[3]),
    ),
    Form(
        "multi-index",
        pd.MultiIndex,
        lambda v: [list(v.levels), list(v.codes), list(v.names)],
        lambda levels, codes, names: pd.MultiIndex(levels, codes, names=names),
    ),
    Form("index", pd.Index, lambda v: [_column_parts(v), v.name], _index),
    Form(
        "series",
        pd.Series,
        lambda v: [_column_parts(v), v.index, v.name],
        lambda parts, index, name: _column(parts).set_axis(index).rename(name),
    ),
    Form("table", pd.DataFrame, _table_parts, _table),
)
