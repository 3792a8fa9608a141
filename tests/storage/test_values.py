"""Whatever a reference can hold comes back as it was."""

import datetime as dt
import io
import uuid
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mlw_plugins import StorageError, load, save

DAYS = pd.DatetimeIndex(["2024-03-30 12:00", None, "2024-04-01 12:00"])


def round_trip(value):
    file = io.BytesIO()
    save(value, file)
    return load(file)


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 10**30, 0.1, float("nan"), float("-inf"), "é\ud800\0</script>", b"\0\xff", "", {1, 2}],
        {(1, "a"): range(1, 9, 2), 3: (), "function": {"array": 0}},
        [np.float32(0.1), np.float64(2), np.uint8(255), np.bool_(True), np.str_("a"), np.str_("")],
        [np.datetime64("2024-01-01"), np.timedelta64(3, "h"), pd.NA, pd.NaT, Decimal("1.10"), uuid.UUID(int=7)],
        [dt.date(2024, 2, 29), dt.time(1, 2, 3, 4), dt.timedelta(-1, 2, 3), dt.datetime(1, 1, 1)],
        [dt.datetime(2024, 7, 1, tzinfo=zone) for zone in (ZoneInfo("Europe/Oslo"), dt.timezone.utc)],
        [pd.Timestamp("2024-07-01 00:00:00.000000001", tz=zone) for zone in (None, "UTC", "Asia/Tokyo", "+02:30")],
        [pd.Timedelta(1), pd.Period("2024-02", "M"), pd.Interval(0, 1.5, "left")],
    ],
    ids=["json", "containers", "numpy", "cells", "times", "zones", "timestamps", "pandas"],
)
def test_scalars_keep_their_value_and_type(value):
    assert repr(round_trip(value)) == repr(value)


@pytest.mark.parametrize(
    "array",
    [
        np.arange(24, dtype=np.uint8).reshape(2, 3, 4),
        np.asfortranarray(np.eye(3, dtype=np.float16))[::2],
        np.arange(3, dtype=">i4"),
        np.zeros((0, 4)),
        np.array(["a", "longer"]),
        np.array([["a", 1], [None, 2.5]], dtype=object),
        np.array([[1], [2, 3]], dtype=object),
        np.array([(1, "a")], dtype=[("n", "i4"), ("s", "U2")]),
        np.ma.masked_equal([1, 2, 3], 2),
    ],
)
def test_arrays(array):
    loaded = round_trip(array)
    assert (type(loaded), loaded.dtype, loaded.shape) == (type(array), array.dtype, array.shape)
    assert loaded.tolist() == array.tolist()
    assert loaded.flags.writeable


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_matrix, sparse.csc_array])
def test_sparse_stays_sparse(form):
    loaded = round_trip(form(np.eye(3, 5, dtype=np.float32)))
    assert (loaded.nnz, loaded.dtype) == (3, np.float32)
    assert (loaded.toarray() == np.eye(3, 5)).all()


COLUMNS = {
    "float32": np.float32([0.1, np.nan, np.inf]),
    "mixed": pd.Series(["a", 1, None], dtype=object),
    "object text": pd.Series(["a", "b", np.nan], dtype=object),
    "object times": pd.Series([dt.datetime(2024, 1, 1)] * 3, dtype=object),
    "default text": pd.Series(["a", "nan", None]),
    "string": pd.array(["a", None, ""], dtype="string"),
    "Int64": pd.array([2**62 + 1, None, -1], dtype="Int64"),
    "UInt8": pd.array([255, None, 0], dtype="UInt8"),
    "Float32": pd.array([0.1, None, 0], dtype="Float32"),
    "boolean": pd.array([True, None, False], dtype="boolean"),
    "category": pd.Categorical(["b", None, "a"], categories=["b", "unused", "a"], ordered=True),
    "bins": pd.cut([1, 5, 9], 2),
    "naive": DAYS,
    "zoned": DAYS.tz_localize("Europe/Oslo"),
    "offset": DAYS.tz_localize(dt.timezone(dt.timedelta(hours=-3))),
    "duration": DAYS - DAYS[0],
    "period": DAYS.to_period("D"),
    "sparse": pd.arrays.SparseArray([0, 0, 3], fill_value=0),
    "lists": pd.Series([[1], [], [2, 3]]),
}


def test_table_columns():
    table = pd.DataFrame(COLUMNS)
    pd.testing.assert_frame_equal(round_trip(table), table, check_exact=True)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(9, 0, -3, name="n"),
        pd.Index(["a", "a", 3], name=("x", 1)),
        pd.Index([(1, 2), (3, 4), (5, 6)], tupleize_cols=False),
        pd.MultiIndex.from_arrays([["a", None, "b"], DAYS], names=["user", None]),
        *(pd.Index(COLUMNS[name]) for name in ("Int64", "category", "zoned", "period", "default text")),
        pd.interval_range(0, 3),
    ],
)
def test_labels_of_rows_and_columns(index):
    table = pd.DataFrame(np.eye(3), index=index, columns=index)
    pd.testing.assert_frame_equal(round_trip(table), table, check_index_type=True, check_column_type=True)
    series = pd.Series(["a", "b", "c"], index=index, name=("a", 1))
    pd.testing.assert_series_equal(round_trip(series), series)


def test_arrow_columns_come_back_as_pandas_types():
    pa = pytest.importorskip("pyarrow")
    cells = {
        "int": pa.array([1, None], pa.int32()),
        "float": pa.array([0.5, None], pa.float32()),
        "bool": pa.array([True, None]),
        "text": pa.array(["a", None]),
        "dictionary": pa.array(["a", None]).dictionary_encode(),
        "time": pa.array([dt.datetime(2024, 1, 1), None], pa.timestamp("us", "UTC")),
        "date": pa.array([dt.date(2024, 1, 1), None]),
        "decimal": pa.array([Decimal("1.5"), None]),
    }
    table = pa.table(cells).to_pandas(types_mapper=pd.ArrowDtype)
    loaded = round_trip(table)
    assert not any(isinstance(dtype, pd.ArrowDtype) for dtype in loaded.dtypes)
    assert [str(dtype) for dtype in loaded.dtypes[:3]] == ["Int32", "Float32", "boolean"]
    assert loaded.iloc[0].tolist() == table.iloc[0].tolist()
    assert loaded.iloc[1].isna().all()


def test_a_generator_carries_on_where_it_was():
    rng = np.random.default_rng(3)
    rng.integers(10, size=5, dtype=np.uint32)
    assert round_trip(rng).integers(10**9, size=4).tolist() == rng.integers(10**9, size=4).tolist()


def test_an_unknown_type_is_refused_by_name():
    class Photo:
        pass

    with pytest.raises(StorageError, match="holds a Photo, which cannot be saved without pickle"):
        round_trip(pd.DataFrame({"image": [Photo()]}))
