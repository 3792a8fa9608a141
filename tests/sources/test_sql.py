"""`open_sql` on SQLite, DuckDB and PostgreSQL."""

import gc
import socket
import sqlite3
import tempfile
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import InputError, detect, open_sql
from mlw_plugins.sources.databases import cells
from tests import postgresql
from tests.encoding.cases import drifted_tables

pytest.importorskip("sqlalchemy")
duckdb = pytest.importorskip("duckdb")
REFERENCE, CURRENT = drifted_tables()
ROWS = CURRENT.assign(at=range(len(CURRENT)))


@pytest.fixture(scope="module", params=["sqlite", "duckdb", pytest.param("postgresql", marks=pytest.mark.slow)])
def url(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("a b") / "rows#1.db"
    if request.param == "postgresql":
        with postgresql.server() as connection:
            postgresql.load(connection, "orders", ROWS)
            yield f"postgres://tests@127.0.0.1:{connection.info.port}/postgres"
        return
    with closing((sqlite3 if request.param == "sqlite" else duckdb).connect(path)) as connection:
        if request.param == "sqlite":
            ROWS.to_sql("orders", connection, index=False)
        else:
            connection.from_df(ROWS).create("orders")
    yield f"{request.param}:///{path}"


def whole(source):
    return source.take(np.arange(source.n_rows))


@pytest.mark.parametrize("batch", [20_000, 70])
def test_the_answer_is_the_tables(url, batch, monkeypatch):
    monkeypatch.setattr(cells, "_FIRST_ROWS", batch)
    result = detect(REFERENCE, open_sql(url, 'select * from orders order by "at"'), exclude=["at"])
    assert result.summary() == detect(REFERENCE, CURRENT).summary()


def test_values_are_bound(url):
    rows = whole(
        open_sql(url, 'select "at", :word as word from orders where "at" < :n', parameters={"n": 2, "word": "'; --"})
    )
    assert rows.to_dict("list") == {"at": [0, 1], "word": ["'; --"] * 2}


def test_nothing_is_written(url):
    with pytest.raises(InputError, match="cannot be queried"):
        open_sql(url, 'delete from orders returning "at"')
    assert open_sql(url, "select * from orders").n_rows == len(ROWS)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("select * from nowhere", "cannot be queried: .*nowhere"),
        ("select 1 as a, 2 as a", "More than one column is named 'a' in the query. Rename them with AS"),
        ("orders", "Give a statement such as"),
        ("select * from orders where 1 = 0", "is empty"),
    ],
)
def test_a_bad_query(url, query, message):
    with pytest.raises(InputError, match=message):
        detect(REFERENCE, open_sql(url, query))


def test_types_may_change_from_batch_to_batch_and_the_files_are_removed(tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection, connection:
        connection.execute("create table t (late, wider, mixed, bytes)")
        connection.executemany(
            "insert into t values (?, ?, ?, ?)", [(None, 1, 1, b"\xff"), (2, 1.5, "a", "b"), (3, 2, 2, b"\0")]
        )
    monkeypatch.setattr(cells, "_FIRST_ROWS", 1)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    source = open_sql(f"sqlite:///{tmp_path}/a.db", "select * from t")
    assert whole(source).fillna(0).to_numpy().tolist() == [[0, 1, "1", "ff"], [2, 1.5, "a", "b"], [3, 2, "2", "00"]]
    assert len(list(tmp_path.iterdir())) == 2
    del source
    gc.collect()
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("url", ["duckdb", pytest.param("postgresql", marks=pytest.mark.slow)], indirect=True)
def test_a_databases_own_types(url):
    query = """select 1.25::numeric(5, 2) as price, 12345678901234567891::numeric(20, 0) as code,
        interval '90 seconds' as took, '00000000-0000-0000-0000-000000000001'::uuid as id,
        array[1, 2] as items, time '09:30' as clock, timestamptz '2024-01-01 09:00+09' as seen"""
    row = whole(open_sql(url, query)).iloc[0].tolist()
    uuid, seen = "00000000-0000-0000-0000-000000000001", pd.Timestamp("2024-01-01", tz="UTC")
    assert row == [1.25, "12345678901234567891", 90, uuid, "[1, 2]", "09:30:00", seen]


def test_a_bad_address_shows_no_password_and_creates_no_file(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{closed.getsockname()[1]}"
        for address, message in {
            f"postgresql://me:hunter2@{host}/a": "cannot be reached",
            f"postgresql://me@{host}/a?password=hunter2": "cannot be reached",
            f"postgresql://me:a@hunter2@{host}/a": "more than one @",
            f"postgresql://me:a@{host}/hunter2@{host}/a": "more than one @",
            f"nosuch://me:hunter2@{host}/a": "No driver",
            "hunter2": "cannot be read",
            f"sqlite:///{tmp_path}/none.db": "There is no database",
        }.items():
            with pytest.raises(InputError, match=message) as caught:
                open_sql(address, "select 1")
            assert "hunter2" not in str(caught.value)
    assert not list(tmp_path.iterdir())
