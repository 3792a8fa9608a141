import json
import socket
from pathlib import Path

import pandas as pd
import pytest

from mlw_plugins import monitor
from tests.encoding.cases import drifted_tables, same_tables

MONITOR = "monitor", "days.csv", "--window", "day", "--time", "day"


@pytest.fixture
def days(run):
    """Three days, of which the second has drifted."""
    parts = [same_tables()[0], drifted_tables()[1], same_tables()[1]]
    rows = pd.concat([part.assign(day=f"2024-03-0{at + 1}") for at, part in enumerate(parts)], ignore_index=True)
    rows.to_csv("days.csv", index=False)
    return rows


def test_the_timeline_is_the_librarys(run, days):
    done = run(*MONITOR, "--json", "-", "--table", "t.csv")
    assert done.status == 1
    assert json.loads(done.out) == monitor(days, window="day", time="day").to_dict()
    assert pd.read_csv("t.csv").status.tolist() == ["reference", "drift", "no drift"]
    assert any("2024-03-02" in line and line.endswith("income") for line in done.err.splitlines())
    assert run(*MONITOR, "--latest").status == 0


@pytest.mark.parametrize(
    ("flags", "statuses"),
    [("--reference a.csv", ["no drift", "drift", "no drift"]), ("--rolling", ["reference", "drift", "drift"])],
)
def test_other_references(run, days, flags, statuses):
    done = run("monitor", "days.csv", "--window", 200, "--exclude", "day", "--json", "-", *flags.split())
    assert [window["status"] for window in json.loads(done.out)["windows"]] == statuses


def test_day_first_times_name_their_option(run, days):
    days.assign(day=pd.to_datetime(days.day).dt.strftime("%d/%m/%Y")).to_csv("days.csv", index=False)
    assert "--time-format" in run(*MONITOR).err
    assert run(*MONITOR, "--time-format", "%d/%m/%Y").status == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "--window"),
        ("--window fortnightly", "fortnightly"),
        ("--window 9 --reference a.csv --rolling", "not apply"),
    ],
)
def test_mistakes(run, flags, message):
    done = run("monitor", "a.csv", *flags.split())
    assert (done.status, message in done.err, "Traceback" in done.err) == (2, True, False)


@pytest.mark.parametrize("arguments", [MONITOR, ("compare", "a.csv", "drifted.csv")])
def test_prometheus_file(run, days, arguments):
    parser = pytest.importorskip("prometheus_client.parser")
    assert run(*arguments, "--prometheus-file", "drift.prom", "--name", "loans", "--json", "r.json").status == 1
    result = json.loads(Path("r.json").read_text())
    families = parser.text_string_to_metric_families(Path("drift.prom").read_text())
    (sample,) = next(family for family in families if family.name.endswith("_p_value")).samples
    assert (sample.labels, sample.value) == ({"monitor": "loans"}, result.get("windows", [result])[-1]["p_value"])


def test_a_busy_port_is_named_before_the_work(run):
    pytest.importorskip("prometheus_client")
    with socket.create_server(("127.0.0.1", 0)) as busy:
        done = run("compare", "a.csv", "same.csv", "--serve", busy.getsockname()[1])
    assert (done.status, done.out, "Choose another port" in done.err) == (2, "", True)


@pytest.mark.slow
def test_mlflow_gets_the_timeline(run, days, tmp_path):
    mlflow = pytest.importorskip("mlflow")
    uri = f"sqlite:///{tmp_path}/mlflow.db"
    done = run(*MONITOR, "--mlflow", uri, "--experiment", "loans", "--json", "-")
    assert done.status == 1
    client = mlflow.MlflowClient(uri)
    (logged,) = client.search_runs([client.get_experiment_by_name("loans").experiment_id])
    history = client.get_metric_history(logged.info.run_id, "drift/p_value")
    assert {m.step: m.value for m in history} == {
        w["number"]: w["p_value"] for w in json.loads(done.out)["windows"][1:]
    }


@pytest.mark.slow
def test_the_result_outlives_an_exporter_that_is_down(run):
    pytest.importorskip("mlflow")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        uri = f"http://127.0.0.1:{closed.getsockname()[1]}"
        done = run("compare", "a.csv", "drifted.csv", "--mlflow", uri, "--json", "r.json")
    assert (done.status, "Drift detected" in done.out) == (2, True)
    assert f"Error: Cannot log to MLflow at {uri}" in done.err
    assert json.loads(Path("r.json").read_text())["is_drift"]
