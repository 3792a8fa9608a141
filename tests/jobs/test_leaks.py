"""A marker in every cell and in each secret, sought in all that a run writes, prints, logs and sends."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pandas as pd
import pytest

from mlw_plugins import Detector, save
from tests import markers
from tests.jobs.helpers import label

SECRET = "zqsecret"
JOB = """
[source]
{source}
[windows]
time = "day"
window = "day"
[options]
include_values = {shown}
{options}
[outputs]
html = "{folder}/page.html"
json = "{folder}/timeline.json"
table = "{folder}/timeline.csv"
prometheus_file = "{folder}/drift.prom"
[[alerts]]
url = "${{HOOK}}"
headers = {{ Authorization = "Bearer ${{TOKEN}}" }}
[[alerts]]
url = "${{HOOK}}"
format = "slack"
"""


def run(tmp_path, hook, n_days, source='path = "../rows.parquet"', options="", shown="false", folder="."):
    """The exit status, and all that came out."""
    pytest.importorskip("prometheus_client")
    (own := tmp_path / "job").mkdir(exist_ok=True)
    (own / "job.toml").write_text(JOB.format(source=source, options=options, shown=shown, folder=folder))
    program = "import logging; logging.basicConfig(level=10); logging.getLogger('numba').setLevel(30)"
    command = [sys.executable, "-c", f"{program}; from mlw_cli import main; main()", "run", own / "job.toml"]
    variables = os.environ | {"HOOK": f"{hook.url}/{SECRET}", "TOKEN": SECRET}
    done = subprocess.run([*command, "--now", label(n_days)], capture_output=True, env=variables)
    files = [part for path in own.rglob("*") if path.is_file() for part in markers.contents(path)]
    return done.returncode, [done.stdout, done.stderr, json.dumps([body for *_, body in hook.heard]), *files]


def marked_days(n_days):
    return pd.concat([markers.marked(number, 200, number == n_days - 1) for number in range(n_days)])


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        "",
        "usual_variation = true",
        'usual_variation = true\ngiven = "shop"\n[model]\nprediction = "score"\ntarget = "churned"',
    ],
    ids=["rows", "counts", "contexts and a model"],
)
def test_no_cell_and_no_secret_gets_out(options, hook, tmp_path):
    marked_days(9).to_parquet(tmp_path / "rows.parquet")
    hook.answers += [500]
    status, written = run(tmp_path, hook, 9, options=options)
    assert (status, len(hook.took) >= 2) == (1, True), written[1]
    assert markers.found(written) + markers.found(written, SECRET, None) == []


@pytest.mark.slow
def test_the_search_finds_cells_that_are_not_withheld(hook, tmp_path):
    marked_days(9).to_parquet(tmp_path / "rows.parquet")
    run(tmp_path, hook, 9, options="usual_variation = true", shown="true")
    assert markers.found(markers.contents(tmp_path / "job/job.state"))


@pytest.mark.slow
def test_a_databases_error_quotes_no_cell(hook, tmp_path):
    pytest.importorskip("sqlalchemy")
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        marked_days(3).to_sql("orders", database, index=False)
    query = "select day, json_extract('{}', email) as broken from orders"
    status, written = run(tmp_path, hook, 3, f'url = "sqlite:///{tmp_path}/shop.db"\nquery = "{query}"')
    assert (status, hook.took[0]["kind"]) == (2, "failure")
    assert markers.found(written) == []


@pytest.mark.slow
def test_a_variable_in_an_output_is_not_printed(hook, tmp_path):
    marked_days(3).to_parquet(tmp_path / "rows.parquet")
    status, written = run(tmp_path, hook, 3, folder="job.toml/${TOKEN}")
    assert status == 2
    assert markers.found(written, SECRET, None) == []


def test_a_saved_history_holds_no_cell(tmp_path):
    rows = marked_days(9).assign(note=lambda own: f"Please call {markers.WORD} about order " + own["order"])
    detector = Detector(rows[:1400], usual_variation="day", given="shop", include_values=False)
    detector.add_window(rows[1400:1600])
    save(detector, tmp_path / "detector.mlw")
    assert markers.found(markers.contents(tmp_path / "detector.mlw")) == []
    assert markers.found([json.dumps((result := detector.detect(rows[1600:])).to_dict())]) == []
    assert result.is_drift
