"""A small source that grows by the day, a job's file for it, and a webhook that listens."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd

from mlw_plugins import Job

FIRST = pd.Timestamp("2024-01-01")


def label(number):
    return f"{FIRST + pd.Timedelta(days=number):%Y-%m-%d}"


def day(number, n=80, moved=0.0):
    """``moved`` is the share of its rows that lie far from all others."""
    rng = np.random.default_rng(number)
    rows = pd.DataFrame(
        {
            "seen": FIRST + pd.Timedelta(days=number) + pd.to_timedelta(np.sort(rng.integers(86_400, size=n)), "s"),
            "amount": rng.normal(50, 10, n).round(2),
            "plan": rng.choice(["basic", "plus"], n).astype(object),
        }
    )
    rows.loc[rng.uniform(size=n) < moved, "amount"] += 90
    return rows


def write_job(folder, source='path = "rows"', windows="", reference="windows = 2", rest=""):
    """At a level of 0.005, so that the tests' quiet days are quiet."""
    text = f"""
[source]
{source}
[windows]
time = "seen"
window = "day"
horizon = {1 if "usual_variation" in rest else 10}
{windows}
[reference]
{reference}
{rest}
"""
    (folder / "job.toml").write_text(text, encoding="utf-8")
    return folder / "job.toml"


class Site:
    """A folder with a Parquet file for each day."""

    def __init__(self, folder, n_days=3, **settings):
        self.folder, self.path = folder, write_job(folder, **settings)
        (folder / "rows").mkdir()
        self.n_days = 0
        self.add(*map(day, range(n_days)))

    def add(self, *tables):
        """None stands for a day without a file."""
        for table in tables:
            self.n_days += 1
            self.put(self.n_days - 1, table)

    def put(self, number, table):
        path = self.folder / "rows" / f"{label(number)}.parquet"
        path.unlink(missing_ok=True)
        if table is not None:
            table.to_parquet(path)

    def run(self, read=None):
        """The timeline, or what ``read`` makes of it while its results can be read."""
        with Job(self.path) as job:
            result = job.run(label(self.n_days))
            self.renewed, self.view = [window.number for window in job.renewed], job.view(result)
            self.page = result.to_html()
            return read(result) if read else result

    def accept(self, number, **keywords):
        with Job(self.path) as job:
            job.accept(label(number), **keywords)


def statuses(result):
    return [window.status for window in result.windows]


@contextmanager
def webhook():
    """Yield a server whose ``answers`` are given in turn, and then 200. It keeps what it ``heard`` and ``took``."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.heard.append((time.monotonic(), dict(self.headers), body))
            answer = server.answers.pop(0) if server.answers else 200
            if answer == "silence":
                server.closing.wait(30)
                return
            if answer == 200:
                server.took.append(body)
            self.send_response(answer)
            self.send_header("Retry-After", "1" if answer == 429 else "0")
            self.send_header("Location", "/elsewhere")
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.answers, server.heard, server.took, server.closing = [], [], [], threading.Event()
    server.url = f"http://127.0.0.1:{server.server_port}/hooks/T0P-SECRET"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.closing.set()
        server.shutdown()
        server.server_close()
