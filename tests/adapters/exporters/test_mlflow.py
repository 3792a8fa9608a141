"""What is logged comes back from a real store, and a server that is down costs only an error."""

import json
import os
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from mlw_exporters import ExportError, MlflowExporter
from mlw_plugins import InputError, MissingExtraError, detect, monitor
from tests.adapters.exporters.servers import eventually, fetch, free_port, running
from tests.helpers import shops

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # It is read on import.
mlflow = pytest.importorskip("mlflow")
_use_tracking_uri = mlflow.tracking._tracking_service.utils._use_tracking_uri


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("mlflow"))
        yield folder


@pytest.fixture
def store(folder):
    return f"sqlite:///{folder}/store.db"


def history(uri, run_id, name):
    return [(m.step, m.value) for m in mlflow.MlflowClient(uri).get_metric_history(run_id, f"drift/{name}")]


def artifacts(uri, run_id, destination):
    folder = mlflow.MlflowClient(uri).download_artifacts(run_id, "drift", str(destination))
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def table_rows(files, name="landmarks"):
    table = json.loads(files[f"{name}.json"])
    return [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]


@pytest.mark.slow
def test_a_timeline_comes_back_by_step(store, timeline, drifted, tmp_path):
    run_id = MlflowExporter(store, experiment="shop", run_name="march").export(timeline)
    client = mlflow.MlflowClient(store)
    run = client.get_run(run_id).info
    assert (run.run_name, run.status, client.get_experiment(run.experiment_id).name) == ("march", "FINISHED", "shop")
    assert history(store, run_id, "p_value") == [(w.number, w.result.p_value) for w in timeline.tested]
    assert history(store, run_id, "region_1_share") == [(1, 0), (3, 0.4)]
    times = [metric.timestamp / 1000 for metric in client.get_metric_history(run_id, "drift/alarm")]
    assert times == [window.start.timestamp() for window in timeline.tested]

    files = artifacts(store, run_id, tmp_path)
    assert json.loads(files["timeline.json"]) == timeline.to_dict()
    assert files["timeline.png"].startswith(b"\x89PNG")
    findings = [(row["step"], row["row_id"]) for row in table_rows(files) if row["is_finding"]]
    assert findings == [(3, drifted.findings[0].row_id)]
    assert mlflow.active_run() is None
    assert mlflow.get_tracking_uri() != store


@pytest.mark.slow
def test_an_online_alarm_is_logged_at_its_time_with_its_explanation(store, stream, tmp_path):
    exporter = MlflowExporter(store)
    run_id = exporter.export(stream[4])
    exporter.export(stream[-1])
    assert history(store, run_id, "e_value") == [(5, stream[4].e_value), (130, stream[-1].e_value)]
    assert (history(store, run_id, "rows_since_onset"), history(store, run_id, "p_value")) == ([(5, 0), (130, 120)], [])
    files = artifacts(store, run_id, tmp_path)
    assert json.loads(files["step-130.json"]) == stream[-1].to_dict()
    assert files["step-130.png"].startswith(b"\x89PNG")
    assert [(row["step"], row["kind"]) for row in table_rows(files, "diagnoses")] == [(130, "rescaled")]


@pytest.mark.slow
def test_steps_go_on_in_someone_elses_run_which_stays_open(store, quiet, drifted, tmp_path):
    client = mlflow.MlflowClient(store)
    run_id = client.create_run("0").info.run_id
    MlflowExporter(store, run_id=run_id).export(quiet, step=7)
    MlflowExporter(store, run_id=run_id).export(drifted)
    assert history(store, run_id, "alarm") == [(7, 0), (8, 1)]
    files = artifacts(store, run_id, tmp_path)
    assert json.loads(files["step-8.json"]) == drifted.to_dict()
    assert files["step-8.png"].startswith(b"\x89PNG")
    assert {row["step"] for row in table_rows(files)} == {7, 8}
    assert client.get_run(run_id).info.status == "RUNNING"


@pytest.mark.slow
def test_a_step_exported_again_is_replaced(store, quiet, drifted):
    exporter = MlflowExporter(store)
    for result, step in (drifted, 0), (drifted, 1), (drifted, 1), (quiet, 0):
        run_id = exporter.export(result, step)
    assert sorted(history(store, run_id, "alarm")) == [(0, 0), (0, 1), (1, 1)]
    assert history(store, run_id, "current_rows") == [(0, 100), (1, 100)]
    client = mlflow.MlflowClient(store)
    with _use_tracking_uri(store):
        rows = client.load_table(client.get_run(run_id).info.experiment_id, "drift/landmarks.json", [run_id])
    assert rows.step.tolist() == [0] * len(quiet.to_frame()) + [1] * len(drifted.to_frame())
    assert rows.row_id.tolist() == [*quiet.to_frame().row_id, *drifted.to_frame().row_id]


@pytest.mark.slow
def test_a_skipped_newest_window_shows_until_it_is_tested(store, table, timeline, tmp_path):
    exporter, client = MlflowExporter(store), mlflow.MlflowClient(store)
    run_id = exporter.export(monitor(table[:203], time="day", window="day"))
    assert history(store, run_id, "skipped") == [(1, 0), (2, 1), (3, 1)]
    assert client.get_run(run_id).data.metrics["drift/skipped"] == 1
    for _ in range(2):
        exporter.export(timeline)
    assert client.get_run(run_id).data.metrics["drift/skipped"] == 0
    assert history(store, run_id, "alarm") == [(1, 0), (3, 1)]
    assert len(table_rows(artifacts(store, run_id, tmp_path))) == sum(len(w.result.to_frame()) for w in timeline.tested)


@pytest.mark.slow
def test_the_users_active_model_gets_no_metrics(store, drifted):
    client = mlflow.MlflowClient(store)
    model_id = client.create_logged_model("0", name="churn").model_id
    with _use_tracking_uri(store), mlflow.set_active_model(model_id=model_id):
        run_id = MlflowExporter(store).export(drifted)
        assert mlflow.get_active_model_id() == model_id
    assert not client.get_logged_model(model_id).metrics
    assert history(store, run_id, "alarm") == [(0, 1)]


@pytest.mark.slow
def test_withheld_values_are_not_logged(store, table, tmp_path):
    result, exporter = monitor(table, time="day", window="day", include_values=False), MlflowExporter(store)
    for window in result.windows[2:]:
        run_id = exporter.export(window)
    assert history(store, run_id, "alarm") == [(3, 1)]
    files = artifacts(store, exporter.export(result), tmp_path)
    assert {"timeline.json", "landmarks.json", "columns.json"} <= set(files)
    assert not any(b"secret" in content for content in files.values())


@pytest.mark.slow
def test_column_tests_and_diagnoses_come_back_as_tables(store, table, tmp_path):
    result = detect(table[:100], table[:100].assign(amount=table.amount[:100] * 1000))
    run_id = MlflowExporter(store).export(result)
    files = artifacts(store, run_id, tmp_path)
    columns = {row["column"]: row["p_value"] for row in table_rows(files, "columns")}
    assert columns == {name: test.p_value for name, test in result.column_tests.items()}
    assert [row["summary"] for row in table_rows(files, "diagnoses")] == [result.diagnoses[0].summary()]
    assert history(store, run_id, "drifted_columns") == [(0, 1)]


@pytest.mark.slow
def test_an_unknown_run_is_named(store, drifted):
    with pytest.raises(ExportError, match="abc123"):
        MlflowExporter(store, run_id="abc123").export(drifted)


@pytest.mark.slow
def test_a_result_is_exported_once_its_server_is_back(store, folder, timeline, tmp_path):
    pytest.importorskip("flask")
    port = free_port()
    uri = f"http://127.0.0.1:{port}"
    exporter = MlflowExporter(uri)
    with pytest.raises(ExportError, match="server is up"):
        exporter.export(timeline)
    # This is the application that `mlflow server` runs, in one process that the test can end.
    command = [sys.executable, "-m", "uvicorn", "--host=127.0.0.1", f"--port={port}", "mlflow.server.fastapi_app:app"]
    settings = {"_MLFLOW_SERVER_FILE_STORE": store, "_MLFLOW_SERVER_ARTIFACT_ROOT": str(folder / "served")}
    with running(command, env=os.environ | settings):
        eventually(lambda: fetch(port, "/health"))
        exporter.export(timeline)
        run_id = exporter.export(timeline)
        assert history(uri, run_id, "alarm") == [(1, 0), (3, 1)]
    assert "timeline.png" in artifacts(store, run_id, tmp_path)


def test_a_closed_port_is_named_without_the_password(drifted):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # Held but not listening, so that nothing else can answer.
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(ExportError, match=f"MLflow at http://{address}: the connection failed.*again") as error:
            MlflowExporter(f"http://me:hunter2@{address}").export(drifted)
    assert "hunter2" not in str(error.value)


def test_a_silent_server_is_given_up_on(drifted):
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(ExportError, match=r"no answer came in 0\.1"):
        MlflowExporter(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.1).export(drifted)


def test_a_proxy_without_its_server_is_asked_once(drifted):
    asked = []

    class Unavailable(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(503)

    with HTTPServer(("127.0.0.1", 0), Unavailable) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        with pytest.raises(ExportError, match="HTTP 503"):
            MlflowExporter(f"http://127.0.0.1:{proxy.server_port}").export(drifted)
    assert asked == ["/health"]


def test_a_timeline_has_its_own_steps(store, timeline):
    with pytest.raises(InputError, match="Leave step out"):
        MlflowExporter(store).export(timeline, step=1)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "mlflow", None)
    with pytest.raises(MissingExtraError, match="'mlflow' extra"):
        MlflowExporter()


@pytest.mark.slow
def test_drifted_segments_are_a_table(store, tmp_path):
    run_id = MlflowExporter(store).export(detect(*shops(), given="shop"))
    assert [row["name"] for row in table_rows(artifacts(store, run_id, tmp_path), "segments")] == ["shop is south"]
    assert history(store, run_id, "drifted_segments") == [(0, 1)]
