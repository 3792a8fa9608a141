"""What a job's feeds make of dates, and of files behind a URL."""

import os
import sqlite3
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import Job
from mlw_plugins.jobs.feeds import files
from mlw_plugins.jobs.feeds.sampling import chosen
from tests.jobs.helpers import day, label, write_job

SIZES = [60, 61, 62, 63, 64]
WEST = 'timezone = "America/New_York"'


def run(folder, source, now, windows=WEST):
    with Job(write_job(folder, source, windows)) as job:
        return job.run(now)


def store(kind, rows, folder):
    """Return the lines of ``[source]``."""
    if kind in ("csv", "parquet"):
        getattr(rows, f"to_{kind}")(folder / f"rows.{kind}", index=False)
        return f'path = "rows.{kind}"'
    pytest.importorskip("sqlalchemy")
    module = sqlite3 if kind == "sqlite" else pytest.importorskip("duckdb")
    with closing(module.connect(folder / "rows.db")) as connection:
        if kind == "sqlite":
            rows.to_sql("rows", connection, index=False)
        else:
            connection.from_df(rows).create("rows")
    return f'url = "{kind}:///rows.db"\nquery = "select * from rows"'


@pytest.mark.parametrize("kind", ["csv", "parquet", "sqlite", "duckdb"])
@pytest.mark.parametrize("spell", [lambda at: at.dt.date, lambda at: at.dt.normalize()], ids=["date", "midnight"])
def test_plain_dates_keep_their_day_west_of_utc(tmp_path, kind, spell):
    rows = pd.concat([day(number, n, moved=0.5 * (number == 4)) for number, n in enumerate(SIZES)])
    source = store(kind, rows.assign(seen=spell(rows["seen"])), tmp_path)
    for _ in range(2):
        result = run(tmp_path, source, f"{label(5)} 00:30", f"{WEST}\nrecheck = 2")
        assert [(window.label, window.n_rows) for window in result.windows] == [(label(at), 60 + at) for at in range(5)]
        assert ([window.label for window in result.alarms], result.stale) == ([label(4)], None)


@pytest.mark.parametrize("kind", ["parquet", "sqlite", "duckdb"])
def test_times_just_after_midnight_are_no_dates(tmp_path, kind):
    rows = pd.concat([day(number + 1, n) for number, n in enumerate(SIZES)])
    source = store(kind, rows.assign(seen=rows["seen"].dt.normalize() + pd.Timedelta(minutes=5)), tmp_path)
    assert [window.label for window in run(tmp_path, source, label(5)).windows] == [*map(label, range(5))]


def test_a_part_that_holds_only_midnights_is_not_taken_for_dates(tmp_path):
    (tmp_path / "rows").mkdir()
    for number in range(4):
        for hour in (12, 24):
            at = pd.Timestamp(label(number)) + pd.Timedelta(hours=hour)
            day(number + 10 * hour, 30).assign(seen=at).to_parquet(tmp_path / "rows" / f"{number}-{hour}.parquet")
    assert [window.n_rows for window in run(tmp_path, 'path = "rows"', label(4)).windows] == [60] * 4


@pytest.mark.parametrize("has_time", [True, False])
def test_a_file_over_http_is_read_again_when_it_changes_and_keeps_its_size(tmp_path, has_time):
    pytest.importorskip("aiohttp")

    class Handler(SimpleHTTPRequestHandler):
        def send_header(self, name, value):
            if has_time or name != "Last-Modified":
                super().send_header(name, value)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        source, rows = f'path = "http://127.0.0.1:{server.server_port}/rows.csv"', pd.concat(map(day, range(4)))
        try:
            for n_days in (3, 4):
                rows.assign(seen=rows["seen"].clip(upper=pd.Timestamp(f"{label(n_days - 1)} 23:59:59"))).to_csv(
                    tmp_path / "rows.csv", index=False
                )
                os.utime(tmp_path / "rows.csv", (1e9 + n_days,) * 2)
                result = run(tmp_path, source, label(n_days), "")
        finally:
            server.shutdown()
    assert ([window.n_rows for window in result.windows], result.stale) == ([80] * 4, None)


def test_a_large_file_is_read_in_blocks_and_its_windows_are_sampled(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK_ROWS", 700)
    rows = pd.concat([day(number, 1500, moved=0.3 * (number == 2)) for number in range(3)])
    source = store("parquet", pd.concat([rows, rows[3000:]]).sample(frac=1, random_state=0), tmp_path)
    with Job(write_job(tmp_path, f"{source}\nsample_rows = 500")) as job:
        timeline = job.run(label(3))
        tested = timeline.windows[2].result
    assert [window.n_rows for window in timeline.windows] == [1500, 1500, 3000]
    assert (tested.is_drift, tested.n_current % 2, 400 < tested.n_current <= 500) == (True, 0, True)
    assert [outage.kind for outage in timeline.windows[2].outages] == ["large"]


def test_a_common_row_is_sampled_copy_by_copy():
    hashes = np.concatenate([np.arange(1, 7001), np.arange(1, 1001), np.zeros(2000)]).astype(np.uint64)
    own = hashes[chosen(hashes, 1000, 0)]
    assert (len(own) > 900, 0.15 < np.mean(own == 0) < 0.25) == (True, True)
    assert {*np.unique(own[(own > 0) & (own <= 1000)], return_counts=True)[1]} == {2}
