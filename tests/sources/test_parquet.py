import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

from mlw_plugins import InputError, detect, open_file
from mlw_plugins.sources.readers import parquet
from tests.encoding.cases import drifted_tables, table

INDEXES = {
    "default": pd.RangeIndex(3000),
    "stepped": pd.RangeIndex(10, 6010, 2, name="step"),
    "labels": pd.Index([f"k{at % 70}" for at in range(3000)], name="key"),
    "two levels": pd.MultiIndex.from_product([range(30), range(100)]),
}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(parquet, "_BATCH_CELLS", 1)


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("row_group_size", [700, 3000])
def test_any_rows_equal_what_pandas_reads(tmp_path, index, row_group_size):
    rows = table(3000).set_axis(INDEXES[index])
    rows.to_parquet(tmp_path / "rows.parquet", row_group_size=row_group_size)
    source, rng = open_file(tmp_path / "rows.parquet"), np.random.default_rng(0)
    assert source.n_rows == 3000
    for start, stop in [(0, 1), (1, 700), (700, 701), (650, 3000), *np.sort(rng.choice(3000, (8, 2), replace=False))]:
        for load in (source.piece(start, stop), pickle.loads(pickle.dumps(source.piece(start, stop)))):
            assert_frame_equal(load(), rows.iloc[start:stop])
    for count in (1, 40, 3000):
        positions = np.sort(rng.choice(3000, count, replace=False))
        assert_frame_equal(source.take(positions), rows.iloc[positions])
    assert list(source.take(np.arange(0))) == list(rows)
    assert_frame_equal(source.columns(["city", "age"]), rows[["city", "age"]])


def test_consecutive_pieces_decode_a_row_group_once(tmp_path, monkeypatch):
    table(3000).to_parquet(tmp_path / "rows.parquet")
    source, opened, batches = open_file(tmp_path / "rows.parquet"), [], parquet._File.batches
    monkeypatch.setattr(parquet._File, "batches", lambda *given: opened.append(1) or batches(*given))
    for start in range(0, 3000, 300):
        source.piece(start, start + 300)()
    assert len(opened) == 1


def test_pieces_load_from_several_threads(tmp_path):
    table(3000).to_parquet(tmp_path / "rows.parquet")
    source = open_file(tmp_path / "rows.parquet")
    with ThreadPoolExecutor(4) as threads:
        parts = threads.map(lambda start: source.piece(start, start + 100)(), range(0, 3000, 100))
    assert_frame_equal(pd.concat(parts), table(3000))


def test_a_huge_row_group_is_not_held(tmp_path):
    values = np.random.default_rng(0).normal(size=(4, 1_000_000))
    pq.write_table(pa.table(dict(zip("abcd", values, strict=True))), tmp_path / "big.parquet", row_group_size=10**6)
    source, before = open_file(tmp_path / "big.parquet"), pa.total_allocated_bytes()
    assert source.piece(20_000, 20_100)()["d"].tolist() == values[3, 20_000:20_100].tolist()
    assert pa.total_allocated_bytes() - before < values.nbytes / 2  # The paused reader is still open.


def test_a_partitioned_folder(tmp_path):
    table(900).to_parquet(tmp_path / "rows", partition_cols=["city"], index=False)
    (tmp_path / "rows" / "_SUCCESS").touch()
    source, rows = open_file(tmp_path / "rows"), pd.read_parquet(tmp_path / "rows")
    assert_frame_equal(source.piece(0, 900)(), rows)
    assert source.columns(["city"])["city"].tolist() == rows["city"].tolist()
    assert source.take(np.array([0, 899]))["city"].tolist() == ["Lima", "Pune"]


def test_files_of_a_folder_may_differ_in_type_but_not_in_columns(tmp_path):
    pd.DataFrame({"a": [1, 2], "b": [None, None]}).to_parquet(tmp_path / "0.parquet")
    pd.DataFrame({"a": [1], "b": ["x"]}).iloc[:0].to_parquet(tmp_path / "1.parquet")
    pd.DataFrame({"b": ["x"], "a": [0.5]}).to_parquet(tmp_path / "2.parquet")
    assert open_file(tmp_path).piece(1, 3)()["a"].tolist() == [2, 0.5]
    pd.DataFrame({"a": [1], "b": ["x"], "c": [1]}).to_parquet(tmp_path / "3.parquet")
    with pytest.raises(InputError, match="has the column 'c'"):
        open_file(tmp_path)


@pytest.mark.parametrize("approximate", [False, True])
def test_same_answer_as_in_memory(tmp_path, approximate):
    tables = [rows.set_axis(INDEXES["labels"][:800]) for rows in drifted_tables(800)]
    for rows, name in zip(tables, "ab", strict=True):
        rows["visits"] = pd.array([None if at == 700 else at % 9 for at in range(800)], dtype="Int64")
        rows.to_parquet(tmp_path / f"{name}.parquet", row_group_size=300)
    options = {"approximate": approximate, "describe": ["score"], "method": "mlw"}
    read = detect(tmp_path / "a.parquet", tmp_path / "b.parquet", **options)
    assert read.is_drift
    assert read.to_dict(row_scores=True) == detect(*tables, **options).to_dict(row_scores=True)


def test_broken_changed_and_absent_files_are_named(tmp_path):
    with pytest.raises(InputError, match="holds no Parquet file"):
        open_file(tmp_path)
    path = tmp_path / "rows.parquet"
    table().to_parquet(path)
    source = open_file(path)
    table(5).to_parquet(path)
    with pytest.raises(InputError, match="has changed"):
        source.take(np.arange(2))
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"rows\.parquet cannot be read as Parquet"):
        open_file(path)
