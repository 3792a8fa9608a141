"""init, run and accept; and databases as samples."""

import json
import runpy
import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from mlw_cli import drafting
from mlw_cli.inputs import Inputs
from tests.jobs.helpers import day, label

EXAMPLE = Path(__file__).parents[3] / "examples" / "orders.py"


def days(*sizes):
    return pd.concat([day(number, size) for number, size in enumerate(sizes)], ignore_index=True)


@pytest.mark.slow
def test_the_readmes_job(run):
    runpy.run_path(str(EXAMPLE))
    assert run("init", "orders.csv", "--time", "day", "--window", "day").status == 0
    assert "\nusual_variation = true" in Path("job.toml").read_text()
    ran = run("run", "job.toml")
    assert (ran.status, "An outage in 1 window" in ran.out) == (1, True)
    assert "amount is 100 times its usual value where channel is app" in ran.out
    assert "<title>Drift in orders</title>" in Path("job.html").read_text()


def test_a_day_of_three_rows_exits_with_1_until_it_is_accepted(run):
    days(80, 80, 80, 3).to_csv("rows.csv", index=False, sep=";", decimal=",")
    Path("jobs").mkdir()
    assert (
        run("init", "rows.csv", "--time", "seen", "--window", "day", "--decimal", ",", "--output", "jobs/a.toml").status
        == 0
    )
    ran = run("run", "jobs/a.toml", "--now", label(4))
    assert (ran.status, ran.out.splitlines()[0]) == (1, "Alarm in 2024-01-04: an outage.")
    assert "only 3 rows, where about 80 are usual" in ran.out
    assert run("run", "jobs/a.toml", "--now", label(3)).status == 0
    Path("jobs/a.state").unlink()  # To start afresh, with the old page still there.
    assert run("run", "jobs/a.toml", "--now", label(4)).status == 1
    assert run("accept", "jobs/a.toml", label(3)).status == 0
    assert run("run", "jobs/a.toml", "--now", label(4)).status == 0


def test_init_leaves_out_columns_that_spell_the_time_and_overwrites_nothing(run):
    rows = days(*[30] * 70)
    local = rows["seen"] - pd.Timedelta(hours=5)
    rows.assign(month=local.dt.month, day=local.dt.day, hour=rows["seen"].dt.hour).to_csv("rows.csv", index=False)
    arguments = "init", "rows.csv", "--time", "seen", "--window", "week"
    run(*arguments)
    assert 'exclude = ["month", "day"]' in (text := Path("job.toml").read_text())
    assert ("job.toml exists" in run(*arguments).err, Path("job.toml").read_text()) == (True, text)


@pytest.mark.parametrize(("lag", "delay"), [(0, []), (1, ['delay = "1d"']), (3, ['delay = "3d"']), (400, [])])
def test_init_waits_for_data_that_lags_and_turns_no_check_off(run, lag, delay):
    rows, today = days(*[80] * 9), pd.Timestamp.now("UTC").tz_localize(None).normalize()
    rows["seen"] += today - pd.Timedelta(days=lag) - pd.Timestamp(label(9))
    rows.to_csv("rows.csv", index=False)
    run("init", "rows.csv", "--time", "seen", "--window", "day")
    lines = [line.split("  #")[0] for line in Path("job.toml").read_text().splitlines()]
    assert [line for line in lines if line.startswith(("delay", "stale"))] == delay
    ran = [run("run", "job.toml", "--now", str(today + pd.Timedelta(hours=hours))) for hours in (12, 36)]
    assert [(each.status, "stale" in each.out) for each in ran] == [(lag == 400, lag == 400), (1, True)]


def test_every_commented_line_of_the_draft_is_a_valid_key(run, monkeypatch):
    pytest.importorskip("requests")
    monkeypatch.setenv("WEBHOOK_URL", "http://127.0.0.1:1/")
    days(80, 80, 80).to_csv("rows.csv", index=False)
    run("init", "rows.csv", "--time", "seen", "--window", "day")
    lines = Path("job.toml").read_text().splitlines()
    opened = [line[2:] if line[:2] == "# " and (line[2] == "[" or line.split()[2] == "=") else line for line in lines]
    Path("job.toml").write_text("\n".join(opened))
    from mlw_plugins import Job

    assert (sum(map(str.__ne__, lines, opened)) > 10, len(Job("job.toml").outputs)) == (True, 3)


def test_every_output_is_written_even_if_one_fails(run):
    days(80, 80, 80, 3).to_csv("rows.csv", index=False)
    run("init", "rows.csv", "--time", "seen", "--window", "day")
    text = Path("job.toml").read_text()
    outputs = 'json = "a.json"\ntable = "a.tsv"\nplot = "a.png"\nprometheus_file = "a.prom"'
    Path("job.toml").write_text(text.replace('html = "job.html"', f'html = "/dev/full"\n{outputs}'))
    ran = run("run", "job.toml", "--now", label(4))
    assert (ran.status, "outputs.html /dev/full was not written" in ran.err) == (2, True)
    assert json.loads(Path("a.json").read_text())["windows"][-1]["status"] == "outage"
    assert pd.read_csv("a.tsv")["outages"].iloc[-1].startswith("The window has only 3 rows")
    assert Path("a.png").stat().st_size
    assert 'mlw_drift_outages{monitor="rows"} 1.0' in Path("a.prom").read_text()
    Path("job.toml").write_text(text.replace('"job.html"', '"job.state"'))
    assert "would write over" in run("run", "job.toml").err


def test_a_database_in_every_subcommand(run):
    pytest.importorskip("sqlalchemy")
    with closing(sqlite3.connect("rows.db")) as connection:
        pd.concat([days(80, 80), day(2, moved=0.4)]).to_sql("orders", connection, index=False)
    url, query = "sqlite:///rows.db", "select * from orders"
    halves = [f"--query=select amount, plan from orders where seen {side} '{label(2)}'" for side in ("<", ">")]
    assert "amount is above" in run("compare", url, url, *halves).out
    assert "Give one for each" in run("compare", url, url, halves[0]).err
    windows = "--query", query, "--time", "seen", "--window", "day"
    assert run("monitor", url, *windows, "--html", "a.html").status == 1
    assert f"Alarm in {label(2)}: drift." in Path("a.html").read_text()
    assert [run("init", url, *windows).status, run("run", "job.toml").status] == [0, 1]


@pytest.mark.slow
def test_mlflow_gets_one_run_that_goes_on(run):
    mlflow = pytest.importorskip("mlflow")
    days(80, 80, 80, 80).to_csv("rows.csv", index=False)
    run("init", "rows.csv", "--time", "seen", "--window", "day")
    uri = f"sqlite:///{Path.cwd()}/mlflow.db"
    Path("job.toml").write_text(Path("job.toml").read_text().replace('html = "job.html"', f'mlflow = "{uri}"'))
    assert [run("run", "job.toml", "--now", label(n_days)).status for n_days in (3, 4, 4)] == [0, 0, 0]
    client = mlflow.MlflowClient(uri)
    (logged,) = client.search_runs([client.get_experiment_by_name("mlw-drift").experiment_id])
    assert sorted(point.step for point in client.get_metric_history(logged.info.run_id, "drift/p_value")) == [1, 2, 3]


@pytest.mark.parametrize("password", ["plain", "a:b", "a/b"])
@pytest.mark.parametrize("url", ["postgresql://me:{}@db:5432/shop", "postgresql://me@db:5432/shop?password={}&a=b"])
def test_a_draft_holds_no_part_of_a_password(url, password):
    inputs = Inputs([url.format(password)], defaultdict(tuple, query=["select 1"]))
    assert drafting._source(inputs, Path())["url"] == url.format("${PASSWORD}")


@pytest.mark.slow
def test_the_readmes_warehouse(run):
    pytest.importorskip("duckdb_engine")
    runpy.run_path(str(Path(__file__).parents[3] / "examples" / "warehouse.py"), run_name="__main__")
    assert "with 4 of 5 tables" in run("init", "duckdb:///warehouse.duckdb", "--output", "warehouse.toml").out
    done = run("run", "warehouse.toml")
    assert (done.status, "amount is 100 times its usual value where channel is app" in done.out) == (1, True)
    assert 'href="./payments.html"' in Path("site/index.html").read_text()
