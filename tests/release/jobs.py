"""The stories of the stored jobs. Their rows are made afresh; their files and states are as a release left them."""

import sqlite3
from contextlib import closing
from typing import NamedTuple

from mlw_plugins import Job
from tests.release import samples
from tests.release.answers import result_answers


class Story(NamedTuple):
    n_days: int  # When the state was stored.
    faults: dict[int, str]
    tables: str
    accepted: int | None = None
    fails_from: int = 99  # The day from which the webhook refuses alerts, so that they wait.
    source: str = 'path = "rows"'


_PLAIN = '[options]\nexclude = ["score", "churned"]\n'
STORIES = {
    "plain": Story(
        7,
        {3: "cents", 5: "harm"},
        '[reference]\nwindows = 2\n[model]\nprediction = "score"\ntarget = "churned"',
        source='url = "sqlite:///rows.db"\nquery = "select * from orders"',
    ),
    "rolling": Story(8, {4: "none", 6: "slow"}, f"[reference]\nwindows = 3\nrolling = true\n{_PLAIN}"),
    "usual": Story(
        24,
        {19: "cents"} | dict.fromkeys(range(21, 30), "slow"),
        f"[reference]\nwindows = 19\n{_PLAIN}usual_variation = true",
        accepted=21,
    ),
    # A drift, a lost column and a short load are all still open.
    "open": Story(7, {4: "cents", 5: "lost", 6: "few"}, f"[reference]\nwindows = 3\n{_PLAIN}", fails_from=5),
    # Its last run failed, on a database error that quoted a cell.
    "private": Story(
        6,
        {4: "stranger", 5: "cents"},
        f"[reference]\nwindows = 3\n{_PLAIN}include_values = false",
        fails_from=5,
        source='url = "sqlite:///rows.db"\nquery = "select * from orders"',
    ),
}


def write_rows(folder, story, n_days):
    if "sqlite" in story.source:
        with closing(sqlite3.connect(folder / "rows.db")) as database:
            samples.days(n_days, story.faults).to_sql("orders", database, index=False, if_exists="replace")
        return
    (folder / "rows").mkdir(exist_ok=True)
    for at in range(n_days):
        rows, path = samples.orders(at, fault=story.faults.get(at)), folder / "rows" / f"{samples.day(at)}.parquet"
        if len(rows) and not path.exists():
            rows.to_parquet(path)


def run(folder, story, n_days, with_results=True):
    """Return what the job answers once its source has this many days."""
    write_rows(folder, story, n_days)
    with Job(folder / "job.toml") as job:
        timeline = job.run(samples.day(n_days))
        rows = samples.faulty_orders()
        windows = [
            {
                "label": window.label,
                "n_rows": window.n_rows,
                "status": window.status,
                "is_alarm": window.is_alarm,
                "outages": [[outage.kind, outage.column] for outage in window.outages],
                "result": window.result and with_results and result_answers(window.result, rows),
            }
            for window in timeline.windows
        ]
        regions = [{"found_in": region.found_in, "began": region.began} for region in timeline.regions]
        return {"windows": windows, "regions": regions, "renewed": [window.label for window in job.renewed]}
