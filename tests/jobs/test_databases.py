"""A job on SQLite, DuckDB and PostgreSQL."""

import sqlite3
from contextlib import closing
from datetime import datetime

import pandas as pd
import pytest
import sqlglot

from mlw_plugins import InputError, Job
from mlw_plugins.jobs.feeds.statements import HASHES, TESTED, Statements, column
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


def test_a_large_window_is_counted_whole_and_sampled_by_the_engine(database, monkeypatch):
    rows = pd.concat([day(number, 1500, moved=0.3 * (number == 2)) for number in range(3)])
    database.load(rows)
    fetched, source = watch_fetches(monkeypatch), f"url = '{database.url}'\nquery = 'select * from orders'"
    found = []
    for _ in range(2):
        with Job(write_job(database.folder, f"{source}\nsample_rows = 500")) as job:
            timeline = job.run(label(3))
            tested = timeline.windows[2].result
            found.append((tested.n_current, tested.effect_size, tested.findings[0].row))
        (database.folder / "job.state").unlink()
    assert [window.n_rows for window in timeline.windows] == [1500] * 3
    assert (max(fetched) <= 500, found[0] == found[1], 430 < tested.n_current <= 500) == (True, True, True)
    assert 0.22 < tested.effect_size < 0.38
    assert any(f"A sample of {tested.n_current} of the 1,500 rows" in text for text in timeline.warnings)


def sampled(database, rows, size):
    from mlw_plugins.jobs.feeds.base import Period
    from mlw_plugins.jobs.feeds.database import DatabaseFeed
    from mlw_plugins.sources.databases.connections import Connections
    from mlw_plugins.sources.windows.clock import Clock
    from mlw_plugins.sources.windows.cutting import read_length

    database.load(rows)
    with Connections() as connections, connections.open(database.url, database.folder) as own:
        feed = DatabaseFeed(own, "select * from orders", Clock(read_length("day"), "seen", None, "UTC", 10, True))
        return feed.sample(Period(0, 2**31, len(rows)), size, 0)


def test_copies_of_a_row_stay_together(database):
    rows = day(0, 2000).assign(order=range(2000))
    sample = sampled(database, pd.concat([rows] * 3), 1000)
    assert ({*sample["order"].value_counts()}, 850 < len(sample) <= 1000) == ({3}, True)


@pytest.mark.parametrize("share", [0.25, 1])
def test_a_common_row_keeps_its_share(database, share):
    rows = day(0, 8000)
    rows.loc[: 8000 * share, "amount"] = 0.0
    sample = sampled(database, rows, 1000)
    assert len(sample) > 900
    assert ((sample["amount"] == 0) & (sample["plan"] == "plus")).mean() == pytest.approx(share / 2, abs=0.06)


def test_a_large_table_is_rechecked_in_part_and_then_whole_if_an_old_window_has_changed(database, monkeypatch):
    from mlw_plugins.jobs import recheck
    from mlw_plugins.jobs.feeds.database import DatabaseFeed

    database.load(pd.concat(map(day, range(12))))
    database.run(12)
    counted, survey = [], DatabaseFeed.survey
    monkeypatch.setattr(recheck, "_FEW_ROWS", 100)
    monkeypatch.setattr(DatabaseFeed, "survey", lambda *given: counted.append(own := survey(*given)) or own)
    assert [window.n_rows for window in database.run(12).windows] == [80] * 12
    assert len(counted) == 1
    assert counted[0].counts.sum() < 80 * (12 if database.kind == "sqlite" else 5)  # Text is chosen with some slack.
    database.execute(f"UPDATE orders SET amount = NULL WHERE seen < '{label(10)}'")
    assert {outage.kind for window in database.run(12).windows[:10] for outage in window.outages} == {"rewritten"}
    assert counted[-1].counts.sum() == 80 * 12


@pytest.mark.parametrize("dialect", [name for name in HASHES if name not in TESTED])
def test_the_sql_for_other_engines_parses(dialect):
    sql = Statements(dialect, "SELECT * FROM orders", {"seen": "", "an amount": ""})
    time, slices = datetime(2024, 1, 1), sql.floor(sql.seconds("seen", datetime(2024, 1, 1)), 900)
    recent = column("seen") >= sql.literal(time)
    texts = [sql.nothing(), sql.example("seen"), sql.survey(slices, recent, True), sql.rows(recent)]
    for text in (*texts, *(sql.sample(recent, "seen", 0, 99, 9, is_lumpy) for is_lumpy in (False, True))):
        assert [table.name for table in sqlglot.parse_one(text, dialect=dialect).find_all(sqlglot.exp.Table)] == [
            "orders"
        ]


def test_sqlite_times_with_an_offset_that_has_no_colon(tmp_path):
    rows, database = days(3), Database("sqlite", tmp_path, None)
    database.load(rows.assign(seen=(rows["seen"] + pd.Timedelta(hours=2)).dt.strftime("%Y-%m-%d %H:%M:%S+0200")))
    assert [window.n_rows for window in database.run(3).windows] == [80] * 3


@pytest.mark.slow
def test_the_databases_zone_is_left_alone_and_no_transaction_is_held(server, tmp_path, monkeypatch):
    database, rows, states = Database("postgresql", tmp_path, server), days(4), set()
    database.url += "?options=-ctimezone%3DAsia/Tokyo"
    database.load(rows.assign(seen=rows["seen"].dt.tz_localize("UTC")))
    others = "SELECT state FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
    with Job(
        write_job(tmp_path, f"url = '{database.url}'\nquery = 'select seen::date, amount from orders; -- all'")
    ) as job:
        timeline = job.run(label(4), lambda *_: states.update(server.execute(others).fetchall()))
    sizes = (rows["seen"] + pd.Timedelta(hours=9)).dt.date.value_counts().sort_index().tolist()
    assert ([window.n_rows for window in timeline.windows], states) == (sizes[:4], {("idle",)})
