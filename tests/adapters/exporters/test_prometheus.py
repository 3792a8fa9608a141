"""The metrics, and the rules and the dashboard against a real Prometheus."""

import json
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode

import pytest

from mlw_exporters import ExportError, PrometheusExporter, alert_rules, grafana_dashboard
from mlw_plugins import InputError, MissingExtraError, Model, OnlineResult, detect
from tests.adapters.exporters.servers import eventually, fetch, free_port, running
from tests.helpers import loans, shops, weeks

client = pytest.importorskip("prometheus_client")
needs_prometheus = pytest.mark.skipif(not shutil.which("promtool"), reason="Prometheus is not installed")


def value(exporter, name, **labels):
    return exporter.registry.get_sample_value(f"mlw_drift_{name}", {"monitor": exporter.name, **labels})


def text(exporter):
    return client.generate_latest(exporter.registry).decode()


def test_gauges_show_the_latest_test_and_totals_count_them_all(drifted, quiet):
    exporter = PrometheusExporter("shop")
    assert (value(exporter, "alarm"), value(exporter, "tests_total")) == (None, 0)
    exporter.export(drifted)
    names = ["alarm", "p_value", "level", "effect_size", "current_rows", "findings"]
    assert [value(exporter, name) for name in names] == [1, drifted.p_value, 0.025, drifted.effect_size, 100, 1]
    assert value(exporter, "region_share", region="1", sample="current") == 0.4
    assert value(exporter, "column_score", column='shop "a"\\\\n') == max(drifted.features.values())

    exporter.export(quiet)
    assert [value(exporter, name) for name in ("alarm", "tests_total", "alarms_total")] == [0, 2, 1]
    assert "region=" not in text(exporter)
    assert "column_score{" not in text(exporter)
    assert value(exporter, "column_alarm", column="amount") == 0


def test_each_column_and_each_fault_has_its_series(table):
    reference = table[:100]
    result, exporter = detect(reference, reference.assign(amount=reference.amount * 1000)), PrometheusExporter()
    exporter.export(result)
    test = result.column_tests["amount"]
    assert [value(exporter, name) for name in ("drifted_columns", "diagnoses")] == [1, 1]
    assert (value(exporter, "effect_size_low"), value(exporter, "effect_size_high")) == result.effect_interval
    assert [value(exporter, "column_alarm", column=name) for name in ("amount", 'shop "a"\\\\n')] == [1, 0]
    assert value(exporter, "column_p_value", column="amount") == test.p_value
    assert value(exporter, "column_distance", column="amount", distance="psi") == test.distances["psi"]
    assert value(exporter, "diagnosis_share", kind="rescaled", column="amount") == 1


def test_a_timeline_is_its_windows_and_is_not_counted_twice(timeline):
    whole, replayed = PrometheusExporter(), PrometheusExporter()
    whole.export(timeline)
    whole.export(timeline)
    for window in timeline.windows:
        replayed.export(window)
    for exporter in (whole, replayed):
        assert [value(exporter, name) for name in ("alarm", "tests_total", "skipped_total")] == [1, 2, 1]
        assert value(exporter, "region_share", region="1", sample="current") == 0.4


def test_no_label_holds_a_value(timeline, drifted):
    assert "secret" in drifted.summary()
    for result in (timeline, drifted):
        exporter = PrometheusExporter()
        exporter.export(result)
        labels = {label for family in exporter.registry.collect() for s in family.samples for label in s.labels}
        assert labels - {"severity"} == {"monitor", "column", "distance", "region", "sample"}
        assert "secret" not in text(exporter)


def test_an_effect_size_that_was_not_estimated_is_absent(table, drifted):
    exporter = PrometheusExporter()
    exporter.export(drifted)
    exporter.export(detect(table[:100], table[200:], explain=False))
    assert (value(exporter, "alarm"), value(exporter, "effect_size")) == (1, None)


def test_an_online_verdict_replaces_a_batchs(drifted):
    exporter = PrometheusExporter()
    exporter.export(drifted)
    exporter.export(OnlineResult(is_drift=True, time=9, statistic=4.0, threshold=3.0, features={"amount": 5.0}))
    names = ["alarm", "statistic", "threshold", "p_value", "alarms_total"]
    assert [value(exporter, name) for name in names] == [1, 4, 3, None, 2]
    assert value(exporter, "column_score", column="amount") == 5
    assert "region=" not in text(exporter)


def test_an_online_alarm_shows_its_explanation_and_no_p_value(stream):
    exporter, alarm = PrometheusExporter(), stream[-1]
    for result in stream[-3:]:
        exporter.export(result)
    names = ["alarm", "e_value", "threshold", "rows_since_onset", "drifted_columns", "p_value", "effect_size"]
    assert [value(exporter, name) for name in names] == [1, alarm.e_value, 100, 120, 1, None, None]
    assert [value(exporter, "column_alarm", column=name) for name in ("price", "age")] == [1, 0]
    assert value(exporter, "diagnosis_share", kind="rescaled", column="price") == 1
    assert value(exporter, "region_share", region="1", sample="current") == alarm.explanation.findings[0].current_share
    exporter.export(stream[0])
    assert [value(exporter, name) for name in names] == [0, stream[0].e_value, 100, 0, None, None, None]
    assert "column=" not in text(exporter)


def test_monitors_share_a_registry_under_different_names(drifted, quiet):
    first = PrometheusExporter("a")
    second = PrometheusExporter("b", registry=first.registry)
    first.export(drifted)
    second.export(quiet)
    assert (value(first, "alarm"), value(second, "alarm")) == (1, 0)
    assert text(first).count("# TYPE mlw_drift_alarm ") == 1
    with pytest.raises(InputError, match="named 'a' already"):
        PrometheusExporter("a", registry=first.registry)


def test_the_endpoint_is_on_loopback_and_frees_its_port(drifted):
    with PrometheusExporter() as exporter:
        port = exporter.serve(0)
        assert exporter._server.server_address == ("127.0.0.1", port)
        exporter.export(drifted)
        assert 'mlw_drift_alarm{monitor="default"} 1.0' in fetch(port, "/metrics")
        with pytest.raises(InputError, match="close"):
            exporter.serve(0)
    with exporter:
        assert exporter.serve(port) == port


def test_a_busy_port_or_a_missing_folder_loses_nothing(drifted, tmp_path):
    exporter = PrometheusExporter()
    exporter.export(drifted)
    with socket.create_server(("127.0.0.1", 0)) as holder, pytest.raises(ExportError, match="another port"):
        exporter.serve(holder.getsockname()[1])
    with pytest.raises(ExportError, match="No such file"):
        exporter.write(tmp_path / "absent" / "drift.prom")
    exporter.write(tmp_path / "drift.prom")
    assert [path.read_text() for path in tmp_path.iterdir()] == [text(exporter)]


def test_only_results_are_exported(drifted):
    with pytest.raises(TypeError, match=r"type dict\. Pass one of DriftResult"):
        PrometheusExporter().export(drifted.to_dict())


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "prometheus_client", None)
    with pytest.raises(MissingExtraError, match="'prometheus' extra"):
        PrometheusExporter()


def test_the_rules_use_only_metrics_that_exist(timeline):
    exporter = PrometheusExporter()
    exporter.export(timeline)
    PrometheusExporter("model", registry=exporter.registry).export(
        detect(loans(0, 99), loans(1, 99), model=Model("score", "repaid"))
    )
    exported = {sample.name for family in exporter.registry.collect() for sample in family.samples}
    assert set() < set(re.findall(r"mlw_drift_\w+", alert_rules())) <= exported


@pytest.mark.slow
@needs_prometheus
def test_promtool_passes_the_rules_and_the_text_file(timeline, tmp_path):
    (tmp_path / "alerts.yml").write_text(alert_rules())
    cases = Path(shutil.copy(Path(__file__).with_name("alerts_test.yml"), tmp_path))
    assert set(re.findall(r"alert: (\w+)", alert_rules())) == set(re.findall(r"alertname: (\w+)", cases.read_text()))
    subprocess.run(["promtool", "test", "rules", cases], check=True)
    exporter = PrometheusExporter()
    exporter.export(timeline)
    exporter.write(tmp_path / "drift.prom")
    subprocess.run(["promtool", "check", "metrics"], input=(tmp_path / "drift.prom").read_bytes(), check=True)


@pytest.mark.slow
@needs_prometheus
def test_prometheus_scrapes_alerts_and_answers_every_dashboard_query(quiet, drifted, stream, tmp_path):
    port, dashboard = free_port(), json.loads(grafana_dashboard())
    (tmp_path / "alerts.yml").write_text(alert_rules())
    command = ["prometheus", "--config.file=config.yml", "--storage.tsdb.path=data"]

    def query(expression):
        expression = expression.replace("$monitor", "shop").replace("$__range", "1h")
        return json.loads(fetch(port, f"/api/v1/query?{urlencode({'query': expression})}"))["data"]["result"]

    with PrometheusExporter("shop") as exporter:
        job = {"job_name": "drift", "static_configs": [{"targets": [f"127.0.0.1:{exporter.serve(0)}"]}]}
        often = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
        config = {"global": often, "rule_files": ["alerts.yml"], "scrape_configs": [job]}
        (tmp_path / "config.yml").write_text(json.dumps(config))
        exporter.export(quiet)
        with running([*command, f"--web.listen-address=127.0.0.1:{port}"], cwd=tmp_path):
            eventually(lambda: query("mlw_drift_alarm == 0"))
            assert not query("ALERTS")
            exporter.export(drifted)
            eventually(lambda: query('ALERTS{alertname="DataDrift", alertstate="firing", monitor="shop"}'))
            assert float(query("mlw_drift_p_value")[0]["value"][1]) == drifted.p_value
            (panel,) = (panel for panel in dashboard["panels"] if panel["title"] == "p-value")
            (limit,) = (target for target in panel["targets"] if "threshold" in target["legendFormat"])
            assert float(query(limit["expr"])[0]["value"][1]) == drifted.alpha
            (look,) = panel["fieldConfig"]["overrides"]
            assert look["matcher"] == {"id": "byFrameRefID", "options": limit["refId"]}
            assert "dash" in [each["value"].get("fill") for each in look["properties"]]

            exporter.export(detect(loans(0, 500), loans(1, 500, young=0.9), model=Model("score", "repaid")))
            eventually(lambda: query('ALERTS{alertname="ModelHarmed", alertstate="firing", monitor="shop"}'))
            expressions = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
            assert len(expressions) >= len(dashboard["panels"]) > 0
            unanswered = [expression for expression in expressions if not query(expression)]
            exporter.export(stream[-1])
            eventually(lambda: query("mlw_drift_rows_since_onset == 120"))
            assert [expression for expression in unanswered if not query(expression)] == []
            metric, label = re.findall(r"\w+", dashboard["templating"]["list"][1]["query"])[1:]
            assert [series["metric"][label] for series in query(metric)] == ["shop"]


def test_contexts_and_usual_variation_have_gauges_that_name_no_value():
    exporter = PrometheusExporter()
    exporter.export(detect(*shops(), given="shop"))
    assert [value(exporter, name) for name in ("segments", "drifted_segments", "unmatched_share")] == [3, 1, 0]
    assert "south" not in text(exporter)
    exporter.export(detect(*weeks(), usual_variation="week"))
    assert (value(exporter, "reference_windows"), value(exporter, "segments")) == (20, None)
    assert value(exporter, "region_usual_share", region="1", end="high") == 0


def test_a_models_figures_and_an_alarm_on_harm():
    exporter = PrometheusExporter()
    exporter.export(
        result := detect(loans(0, 500), loans(0, 500, flipped=1), model=Model("score", "repaid"), alarm_on="harm")
    )
    names = (
        "alarm",
        "alarms_total",
        "significant",
        "model_harmful",
        "model_undecided",
        "model_realised",
        "model_estimated",
    )
    assert [value(exporter, name) for name in names] == [1, 1, 0, 1, 0, result.impact.realised, result.impact.estimated]
    assert "cannot see a changed relation" in text(exporter)
