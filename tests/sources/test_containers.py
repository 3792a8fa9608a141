"""The container functions that adapters share."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mlw_plugins import InputError, containers, detect

VALUES = np.arange(12.0).reshape(6, 2)
TABLE = pd.DataFrame(VALUES, columns=["unit price", "b"])


def test_rows_come_in_the_order_asked_from_memory_or_a_file(tmp_path):
    TABLE.to_parquet(tmp_path / "rows.parquet")
    for data in (
        VALUES,
        VALUES.tolist(),
        sparse.coo_matrix(VALUES),
        TABLE.to_dict("records"),
        tmp_path / "rows.parquet",
    ):
        rows = containers.open_rows(data, "x")
        assert containers.count_rows(rows) == 6
        assert np.array_equal(containers.as_table(containers.take(rows, [4, 1, 4])), VALUES[[4, 1, 4]])


def test_columns_are_named_as_in_a_result():
    reference, current = np.random.default_rng(0).normal(size=(2, 60, 2, 3))
    current[:, 1, 2] += 5
    assert next(iter(detect(reference, current).features)) == containers.as_table(current).columns[5] == "1,2"
    assert containers.as_table(VALUES.astype(complex)).shape == (6, 2)


def test_long_polars_integers_stay_exact():
    polars = pytest.importorskip("polars")
    table = polars.DataFrame({"id": polars.Series([2**70 + 1, 1], dtype=polars.Int128), "n": [2**60 + 1, None]})
    assert list(map(int, containers.as_rows(table, "x").astype(object).iloc[0])) == [2**70 + 1, 2**60 + 1]


def test_no_rows_are_refused_by_name():
    with pytest.raises(InputError, match="x_ref is empty"):
        containers.as_rows([], "x_ref")


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, pd.DataFrame, lambda rows: pd.Series(rows[:, 0])])
def test_a_join_keeps_the_first_container_and_the_narrowest_float(container):
    rows = VALUES[:, :1] / 10
    joined = containers.join([container(rows), container(rows.astype(np.float32)), container(rows)])
    assert type(joined) is type(container(rows))
    assert np.array_equal(containers.dense(joined).ravel(), np.tile(rows.ravel(), 3).astype(np.float32))


def test_tables_are_joined_by_name_or_else_by_position():
    respelt = TABLE.set_axis([" Unit  Price", "B"], axis=1).iloc[:, ::-1]
    joined = containers.join([TABLE, respelt, VALUES, TABLE.to_dict("records")])
    pd.testing.assert_frame_equal(joined, pd.concat([TABLE] * 4))


def test_rows_of_several_shapes_become_a_list():
    assert [row.shape for row in containers.join([np.ones((1, 2, 2)), np.ones((2, 3))])] == [(2, 2), (3,), (3,)]
