"""The real MLServer, started by its own command."""

import json
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from mlw_exporters import alert_rules, grafana_dashboard
from mlw_plugins import Detector, Model, OnlineDetector, save
from tests.adapters.mlserver.helpers import body, model_settings, outputs_of, serving, tensor
from tests.encoding.cases import table
from tests.helpers import loans

pytestmark = pytest.mark.slow


def add_model(repository, name, detector, **extra):
    save(detector, repository / name / "detector.mlw")
    (repository / name / "model-settings.json").write_text(json.dumps(model_settings(name, **extra)))


def normal(seed, n_rows):
    return np.random.default_rng(seed).normal(size=(n_rows, 3))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    add_model(folder, "table", Detector(table(400)), batch_size=200)
    add_model(folder, "array", Detector(normal(0, 100), method="mlw"))
    add_model(folder, "shown", Detector(table(400), alpha=0.02))
    add_model(folder, "assessed", Detector(loans(0, 300), model=Model("score", "repaid")))
    add_model(folder, "anytime", OnlineDetector(normal(0, 200), alpha=0.01))
    (folder / "settings.json").write_text('{"cache_enabled": true}')
    with serving(folder, ["table", "array", "shown", "assessed", "anytime"], folder) as server:
        yield server


def test_concurrent_good_and_bad_requests(server):
    good = {f"good-{at}": table(10, seed=100 + at) for at in range(43)}
    for rows in good.values():
        rows.loc[:2, "income"] += 100
    some = table(10)
    causes = {
        "lacks 'score'": some.drop(columns="score"),
        "no column 'extra'": some.assign(extra=1),
        "'income' holds numbers": some.assign(income="plenty"),
        "2 columns": np.ones((10, 2)),
        "3 values and shape [10, 4]": {"inputs": [tensor([1, 2, 3], [10, 4])]},
    }
    calls = [*good.items(), *list(causes.items()) * 4]
    calls = [calls[at] for at in np.random.default_rng(0).permutation(len(calls))]
    with ThreadPoolExecutor(12) as threads:
        responses = list(threads.map(lambda call: server.post("table", call[1], call[0]), calls))

    answers = []
    for (name, _), response in zip(calls, responses, strict=True):
        assert response.status_code == (200 if name in good else 400), response.text
        if name in good:
            answers.append(outputs_of(response.json()))
        else:
            assert name in response.json()["error"]
    # Every request saw a count of its own, so none was lost or added twice.
    assert sorted(answer["n_pending"][0] for answer in answers) == sorted([*range(0, 200, 10)] * 2 + [10, 20, 30])
    verdicts = [answer for answer in answers if answer["n_tested"] != [0]]
    assert [(verdict["n_tested"], verdict["is_drift"]) for verdict in verdicts] == [([200], [True])] * 2
    for verdict in verdicts:
        finding = verdict["findings"][0]
        assert finding["row"] == good[finding["request_id"]].iloc[finding["request_row"]].to_dict()
        assert (finding["request_row"] <= 2, finding["features"][0]["name"]) == (True, "income")
        assert finding["current_share"] == pytest.approx(0.3, abs=0.03)

    metrics = server.metrics("table")
    expected = {"rows_total": 430, "pending_rows": 30, "tests_total": 2, "alarms_total": 2, "alarm": 1}
    assert {name: metrics[f"mlw_drift_{name}"] for name in expected} == expected
    assert metrics["mlw_drift_p_value"] in [verdict["p_value"][0] for verdict in verdicts]


def test_every_metric_of_the_dashboard_and_the_rules_is_served(server):
    rows = table(100, seed=5)
    rows.loc[:29, "income"] += 100
    answer = outputs_of(server.post("shown", rows).json())
    metrics = server.metrics("shown")
    assert server.post("assessed", loans(1, 300)).status_code == 200
    assert server.post("anytime", normal(1, 5)).status_code == 200
    served = {key.split()[0] for key in (*metrics, *server.metrics("assessed"), *server.metrics("anytime"))}
    wanted = set(re.findall(r"mlw_drift_\w+", grafana_dashboard() + alert_rules()))
    assert wanted - served == {"mlw_drift_outages"}  # Only a job has those.
    expected = {
        "level": 0.02,
        "current_rows": 100,
        "column_score income": json.loads(answer["features"][0])["income"],
        "region_share 1 current": answer["findings"][0]["current_share"],
    }
    assert {name: metrics[f"mlw_drift_{name}"] for name in expected} == expected
    assert all(expected.values())


def test_a_broken_column_is_named_in_the_answer_and_the_metrics(server):
    rows = table(400)
    answer = outputs_of(server.post("shown", rows.assign(income=rows.income * 1000)).json())
    tests, (diagnosis,) = json.loads(answer["column_tests"][0]), map(json.loads, answer["diagnoses"])
    assert (answer["drifted_columns"], diagnosis["kind"], diagnosis["columns"]) == (["income"], "rescaled", ["income"])
    assert answer["effect_interval"][0] <= answer["effect_size"][0] <= answer["effect_interval"][1]
    metrics = server.metrics("shown")
    assert [metrics[f"mlw_drift_column_alarm {name}"] for name in ("income", "score")] == [1, 0]
    assert metrics["mlw_drift_column_p_value income"] == tests["income"]["p_value"]
    assert metrics["mlw_drift_diagnosis_share income"] == diagnosis["share"]


def test_a_request_gets_the_outputs_that_it_names(server):
    def ask(*names):
        return server.post("shown", body(table(400)) | {"outputs": [{"name": name} for name in names]})

    assert [output["name"] for output in ask("p_value", "is_drift").json()["outputs"]] == ["p_value", "is_drift"]
    n_rows, refused = server.metrics("shown")["mlw_drift_rows_total"], ask("is_drift", "pvalue")
    assert (refused.status_code, "no output 'pvalue'. Choose among" in refused.text) == (400, True)
    assert server.metrics("shown")["mlw_drift_rows_total"] == n_rows


def test_rest_and_grpc_give_the_cores_answer_and_none_is_cached(server):
    import grpc
    from mlserver.grpc import converters, dataplane_pb2_grpc
    from mlserver.types import InferenceRequest

    rows = normal(1, 50) + 2
    result = Detector(normal(0, 100), method="mlw").detect(rows)
    over_rest = [outputs_of(server.post("array", rows).json()) for _ in range(2)]
    request = converters.ModelInferRequestConverter.from_types(InferenceRequest(**body(rows)), "array")
    with grpc.insecure_channel(f"127.0.0.1:{server.ports['GRPC']}", [("grpc.enable_http_proxy", 0)]) as channel:
        response = dataplane_pb2_grpc.GRPCInferenceServiceStub(channel).ModelInfer(request)
    over_grpc = outputs_of(converters.ModelInferResponseConverter.to_types(response).model_dump())
    for answer in *over_rest, over_grpc:
        assert (answer["is_drift"], answer["statistic"]) == ([True], [result.statistic])
        assert answer["landmarks"][0]["row"] == result.landmarks[0].row.tolist()
    assert server.metrics("array")["mlw_drift_rows_total"] == 150


def test_state_is_shared_by_workers_and_survives_a_kill(tmp_path):
    online = OnlineDetector(normal(0, 300), ert=200, window_size=10, n_runs=200)
    add_model(tmp_path, "online", online)
    add_model(tmp_path, "anytime", anytime := OnlineDetector(normal(0, 300), alpha=0.01))
    add_model(tmp_path, "batch", Detector(normal(0, 100), method="mlw"), batch_size=30, state=True)
    add_model(tmp_path, "whole", Detector(normal(0, 100), method="mlw"))
    stream, answers = np.concatenate([normal(1, 15), normal(2, 15) + 4]), {"online": [], "anytime": [], "batch": []}
    for workers, rows in (2, stream[:17]), (0, stream[17:]):
        with serving(tmp_path, [*answers, "whole"], tmp_path, workers) as server:
            for row in rows:
                for model, answered in answers.items():
                    answered.append(outputs_of(server.post(model, row[None]).json()))
            assert server.post("online", np.ones((1, 4))).status_code == 400
            assert server.metrics("online")["mlw_drift_tests_total"] == len(rows)
            gauges = server.metrics("anytime")
            for shift in [5, 0, 0, 5, 0][: 5 if workers else 2]:  # One worker must clear what another showed.
                server.post("whole", normal(0, 100) + shift)
                shown = server.metrics("whole").items()
                details = [value for name, value in shown if re.search(r"(score|share|alarm) ", name)]
                assert (len(details) > 3, any(details)) == (True, shift > 0)

    for model, detector in ("online", online), ("anytime", anytime):
        for answer, result in zip(answers[model], detector.update_many(stream), strict=True):
            for name in ("time", "statistic", "is_drift", "e_value", "onset"):
                assert answer.get(name, [None]) == [getattr(result, name)]
            assert answer["landmarks"] == ([result.landmark.to_dict()] if result.is_drift else [])
        assert (answer["onset"], answer["explained_rows"]) == ([15], [15, result.explained_rows.stop])
        assert answer["findings"] == [finding.to_dict() for finding in result.explanation.findings] != []
        assert (answer["summary"], sorted(answer["drifted_columns"])) == ([result.summary()], ["0", "1", "2"])
        assert "descriptive" in answer["warnings"][0]
    expected = {"e_value": result.e_value, "rows_since_onset": 15, "drifted_columns": 3, "column_alarm 0": 1}
    assert {name: gauges[f"mlw_drift_{name}"] for name in expected} == expected
    assert [answer["n_pending"][0] for answer in answers["batch"]] == [*range(1, 30), 0]
    assert answers["batch"][-1]["statistic"] == [Detector(normal(0, 100), method="mlw").detect(stream).statistic]


def test_the_example(tmp_path):
    example = shutil.copytree(Path(__file__).parents[3] / "examples/mlserver", tmp_path / "examples/mlserver")
    subprocess.run([sys.executable, example / "save_detector.py"], cwd=tmp_path, check=True)
    with serving("examples/mlserver", ["payments"], tmp_path) as server:
        printed = subprocess.check_output([sys.executable, example / "send_requests.py", server.url], text=True)
    print(printed)
    assert "After request 20: Drift detected" in printed
    assert "'channel': 'kiosk'" in printed
