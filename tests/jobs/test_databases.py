"""A job on SQLite, DuckDB and PostgreSQL."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from mlw_plugins import InputError, Job
from tests import postgresql
from tests.jobs.helpers import day, label, statuses, write_job

sqlalchemy = pytest.importorskip("sqlalchemy")
duckdb = pytest.importorskip("duckdb")


@pytest.fixture(scope="module")
def server():
    with postgresql.server() as connection:
        yield connection


class Database:
    def __init__(self, kind, folder, server):
        self.kind, self.folder, self.server = kind, folder, server
        self.url = f"postgresql://tests@127.0.0.1:{server.info.port}/postgres" if server else f"{kind}:///rows.db"

    def load(self, table):
        if self.server:
            postgresql.load(self.server, "orders", table)
        elif self.kind == "sqlite":
            with closing(sqlite3.connect(self.folder / "rows.db")) as connection:
                table.to_sql("orders", connection, index=False, if_exists="replace")
        else:
            with duckdb.connect(self.folder / "rows.db") as connection:
                connection.register("given", table)
                connection.execute("CREATE OR REPLACE TABLE orders AS SELECT * FROM given")

    def execute(self, command):
        if self.server:
            self.server.execute(command)
            return
        with closing((sqlite3 if self.kind == "sqlite" else duckdb).connect(self.folder / "rows.db")) as connection:
            connection.execute(command)
            connection.commit()

    def run(self, n_days, query="select * from orders; ", **settings):
        with Job(write_job(self.folder, f"url = '{self.url}'\nquery = \"{query}\"", **settings)) as job:
            result = job.run(label(n_days))
        self.renewed = [window.number for window in job.renewed]
        return result


@pytest.fixture(params=["sqlite", "duckdb", pytest.param("postgresql", marks=pytest.mark.slow)])
def database(request, tmp_path):
    return Database(
        request.param, tmp_path, request.getfixturevalue("server") if request.param == "postgresql" else None
    )


def days(n_days):
    return pd.concat([day(number, moved=0.4 * (number == 3)) for number in range(n_days)], ignore_index=True)


def watch_fetches(monkeypatch):
    """The number of rows that each statement sends."""
    from mlw_plugins.jobs.feeds.database import DatabaseFeed

    fetched, send = [], DatabaseFeed._rows
    monkeypatch.setattr(DatabaseFeed, "_rows", lambda *given: fetched.append(len(rows := send(*given))) or rows)
    return fetched


def test_a_run_fetches_only_what_it_needs(database, monkeypatch):
    database.load(days(7))
    assert statuses(database.run(6))[2:] == ["no drift", "drift", "no drift", "no drift"]
    fetched = watch_fetches(monkeypatch)
    database.run(7)
    assert (database.renewed, fetched) == ([6], [80, 160])
    database.execute(f"UPDATE orders SET amount = amount + 0.01 WHERE seen = '{day(4)['seen'][0]}'")
    database.run(7, windows="recheck = 4")
    assert database.renewed == [4]


def test_columns_that_the_table_gains_and_loses_alarm_in_new_windows_only(database):
    database.load(days(5).assign(channel="web"))
    database.run(4)
    database.execute("ALTER TABLE orders DROP COLUMN plan")
    database.execute("ALTER TABLE orders ADD COLUMN coupon INTEGER DEFAULT 1")
    result = database.run(5)
    assert (database.renewed, statuses(result)[2:]) == ([4], ["no drift", "drift", "outage"])
    assert [(outage.kind, outage.column) for outage in result.windows[4].outages] == [
        ("lost", "plan"),
        ("new", "coupon"),
    ]


SPELLINGS = {
    "timestamp": (lambda times: times, None),
    "zoned": (lambda times: times.dt.tz_localize("UTC").dt.tz_convert("America/New_York"), None),
    "text": (lambda times: times.dt.strftime("%Y-%m-%dT%H:%M:%SZ").astype(object), None),
    "offset": (
        lambda times: (times + pd.Timedelta(hours=9)).dt.strftime("%Y-%m-%d %H:%M:%S+09:00").astype(object),
        None,
    ),
    "milliseconds": (lambda times: (times - pd.Timestamp(0)) // pd.Timedelta(milliseconds=1), "ms"),
    "digits": (lambda times: times.dt.strftime("%Y%m%d%H%M%S").astype("int64"), "%Y%m%d%H%M%S"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_times_however_they_are_stored(database, spelling):
    rows, (spell, form) = days(4), SPELLINGS[spelling]
    database.load(rows.assign(seen=spell(rows["seen"])))
    windows = 'timezone = "Asia/Kolkata"' + f'\ntime_format = "{form}"' * bool(form)
    with Job(write_job(database.folder, f"url = '{database.url}'\nquery = 'select * from orders'", windows)) as job:
        result = job.run(label(3))
        tested = result.windows[2].result
    sizes = (rows["seen"] + pd.Timedelta(hours=5.5)).dt.date.value_counts().sort_index().tolist()[:3]
    assert [window.n_rows for window in result.windows] == sizes
    assert (tested.n_reference, tested.n_current) == (sum(sizes[:2]), sizes[2])


def test_dates_and_a_query_of_any_shape(database):
    database.load(days(3))
    date = "date(seen)" if database.kind == "sqlite" else "seen::date"
    query = f"with o as (select * from orders) select {date} as seen, amount from o where plan not like '%x :y' -- all"
    assert [window.n_rows for window in database.run(3, query).windows] == [80] * 3


def test_times_that_do_not_sort_are_refused(database):
    rows = days(3)
    database.load(rows.assign(seen=rows["seen"].dt.strftime("%d/%m/%Y").astype(object)))
    with pytest.raises(InputError, match="do not sort in order"):
        database.run(3, windows='time_format = "%d/%m/%Y"')


@pytest.mark.slow
def test_a_password_is_escaped_and_never_shown_or_stored(server, tmp_path, monkeypatch, hook):
    monkeypatch.setenv("PASSWORD", password := "p@ss/w0rd:#")
    database = Database("postgresql", tmp_path, server)
    database.url = database.url.replace("tests@", "tests:${PASSWORD}@")
    database.load(days(3))
    assert len(database.run(3).tested) == 1
    with pytest.raises(InputError, match='"nowhere" does not exist') as caught:
        database.run(3, "select * from nowhere", rest='[[alerts]]\nurl = "${HOOK}"')
    assert hook.took[0]["kind"] == "failure"
    for text in (str(caught.value), str(hook.took), (tmp_path / "job.state").read_bytes().decode("latin-1")):
        assert password not in text
        assert "w0rd" not in text
