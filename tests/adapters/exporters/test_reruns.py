"""What Prometheus makes of a job that runs again and again: real scrapes, played to promtool."""

import json
import shutil
import subprocess
from collections import defaultdict
from dataclasses import replace
from types import SimpleNamespace

import pandas as pd
import pytest

from mlw_exporters import PrometheusExporter, alert_rules, collector, grafana_dashboard
from mlw_plugins import monitor

pytest.importorskip("prometheus_client")
pytestmark = pytest.mark.skipif(not shutil.which("promtool"), reason="Prometheus is not installed")

PANELS = {panel["title"]: panel["targets"][0]["expr"] for panel in json.loads(grafana_dashboard())["panels"]}
NOW = pd.Timestamp("2024-03-20", tz="UTC").timestamp()
in_one_process_or_many = pytest.mark.parametrize("restarts", [False, True])


@pytest.fixture
def days(timeline, quiet, drifted):
    """A timeline with a day for each letter: quiet, alarm or skipped."""

    def days(letters, first=1):
        results, windows = {"q": quiet, "a": drifted, "s": None}, []
        for number, letter in enumerate(letters):
            start = pd.Timestamp(2024, 3, first + number, tz="UTC")
            period = {"label": str(start.date()), "start": start, "end": start + pd.Timedelta(days=1)}
            windows.append(replace(timeline.windows[1], number=number, result=results[letter], outages=(), **period))
        return replace(timeline, windows=windows, regions=[])

    return days


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Exports a list of results before each scrape, a minute apart, and checks each (minute, query, value)."""

    def check(rounds, restarts, *expected):
        series, exporter = defaultdict(lambda: ["stale"] * len(rounds)), PrometheusExporter("a")
        for minute, results in enumerate(rounds):
            monkeypatch.setattr(collector, "time", SimpleNamespace(time=lambda now=NOW + 60 * minute: now))
            if restarts and results is not None:
                exporter = PrometheusExporter("a")
            for result in results or []:
                exporter.export(result)
            exporter.write(tmp_path / "drift.prom")
            for line in (tmp_path / "drift.prom").read_text().splitlines():
                if not line.startswith("#"):
                    name, value = line.rsplit(" ", 1)
                    series[name][minute] = f"{float(value):f}"
        case = {
            "input_series": [{"series": name, "values": " ".join(values)} for name, values in series.items()],
            "interval": "1m",
            "promql_expr_test": [
                {
                    "eval_time": f"{minute}m",
                    "expr": f"sum({query.replace('$monitor', 'a').replace('$__range', '10m')})",
                    "exp_samples": [] if value is None else [{"labels": "{}", "value": value}],
                }
                for minute, query, value in expected
            ],
        }
        (tmp_path / "alerts.yml").write_text(alert_rules())
        (tmp_path / "case.yml").write_text(json.dumps({"rule_files": ["alerts.yml"], "tests": [case]}))
        subprocess.run(["promtool", "test", "rules", tmp_path / "case.yml"], check=True)

    return check


def firing(name):
    return f'ALERTS{{alertname="{name}", alertstate="firing"}}'


@in_one_process_or_many
@pytest.mark.parametrize(("letters", "first"), [("qaqssq", 1), ("aqsqq", 3), ("qqaqqq", 1)])
def test_a_rerun_with_fewer_alarms_or_skips_is_quiet(check, days, restarts, letters, first):
    rounds = [[days("qaassq")], None, [days(letters, first)], None]
    quiet = firing("DataDrift"), firing("DriftWindowsSkipped")
    check(rounds, restarts, *((3, query, None) for query in quiet), (3, PANELS["Alarms"], 0))


def test_old_alarms_do_not_fire_when_a_server_starts_again(check, days):
    check([[days("aaq")], [], [days("qaq")], None], True, (3, firing("DataDrift"), None))


def test_a_new_alarm_fires_though_an_old_one_left_and_a_quiet_window_followed(check, days):
    expected = (1, firing("DataDrift"), None), (2, firing("DataDrift"), 1), (2, PANELS["Alarms"], 1)
    check([[days("aqq")], None, [days("qaq", first=3)]], False, *expected, (2, "mlw_drift_tests_total", 5))


def test_a_first_alarm_between_two_scrapes_fires(check, drifted, quiet):
    check([[], [drifted, quiet]], False, (1, firing("DataDrift"), 1))


@in_one_process_or_many
@pytest.mark.parametrize("kind", ["test", "timeline"])
def test_the_panel_counts_the_runs_that_alarmed(check, days, drifted, quiet, restarts, kind):
    alarm, calm = (drifted, quiet) if kind == "test" else (days("qa"), days("qaq"))
    rounds = [[alarm], None, None] * 5 + [[calm]] + [None] * 12
    counts = {0: 1, 4: 2, 9: 4, 14: 3, 17: 2, 27: 0}  # Alarms come at minutes 0, 3, 6, 9 and 12; the range is 10.
    check(rounds, restarts, *((minute, PANELS["Alarms"], count) for minute, count in counts.items()))


def test_the_panel_counts_each_alarm_between_two_scrapes(check, drifted, quiet):
    check([[quiet], [drifted] * 7, None], False, (2, PANELS["Alarms"], 7))


@in_one_process_or_many
def test_a_skipped_newest_window_shows_and_does_not_renew_the_verdict(check, table, days, restarts):
    short = monitor(table[:203], time="day", window="day")
    assert (short.windows[-1].n_rows, short.windows[-1].status) == (3, "outage")
    check(
        [[short], None, [days("qqqqq")]],
        restarts,
        (1, firing("DriftWindowsSkipped"), 1),
        (1, PANELS["Verdict"], 2),
        (1, "mlw_drift_last_test_timestamp_seconds", pd.Timestamp("2024-03-03", tz="UTC").timestamp()),
        (2, PANELS["Verdict"], 0),
        (2, "mlw_drift_last_test_timestamp_seconds", NOW + 120),
    )


@in_one_process_or_many
def test_without_times_a_skip_leaves_the_verdicts_time_alone(check, days, restarts):
    def by_count(timeline):
        return replace(timeline, windows=[replace(w, start=w.number, end=w.number + 1) for w in timeline.windows])

    time = (1, "mlw_drift_last_test_timestamp_seconds", None if restarts else NOW)
    check([[by_count(days("qa"))], [by_count(days("qas"))]], restarts, time, (1, firing("DataDrift"), 1))


def test_a_skipped_window_alone_shows(check, days, quiet):
    expected = (1, PANELS["Verdict"], 2), (1, "mlw_drift_last_test_timestamp_seconds", NOW)
    check([[quiet], days("s").windows], False, *expected)
