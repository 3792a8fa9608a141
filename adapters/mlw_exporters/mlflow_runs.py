"""Results as an MLflow run: metrics by step, with tables and the plot as artifacts."""

import json
import math
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from mlw_exporters.base import Exportable, ExportError, check_kind, measures, online_measures
from mlw_plugins import DriftResult, InputError, MonitorResult, OnlineResult, Window
from mlw_plugins.hosting import require, to_plain, without_secrets

_PREFIX = "drift/"  # The run may be a model's own, with other metrics and artifacts.
_BATCH_METRICS = 1000  # MLflow's limit.
_GATEWAY_FAILURES = (502, 503, 504)


class MlflowExporter:
    """Logs results to one run, without touching MLflow's active run or its global settings.

    Parameters
    ----------
    tracking_uri
        A server or a database, such as "sqlite:///mlflow.db". By default, MLflow's current one.
    experiment, run_name
        Where the first export creates a run, and its name. The experiment is created if need be.
    run_id
        An existing run to add to, instead.
    resume
        Add to the experiment's latest run of this name, if there is one.
    timeout
        The seconds that a server has to show that it is up.
    """

    def __init__(
        self,
        tracking_uri: str | None = None,
        *,
        experiment: str = "mlw-drift",
        run_name: str | None = None,
        run_id: str | None = None,
        resume: bool = False,
        timeout: float = 5.0,
    ) -> None:
        self._mlflow = require("mlflow", "mlflow")
        require("matplotlib", "mlflow")
        self.tracking_uri = tracking_uri or self._mlflow.get_tracking_uri()
        self.experiment, self.run_name, self.run_id, self.timeout = experiment, run_name, run_id, timeout
        self._owns_run, self._resumes = run_id is None, resume

    def export(self, result: Exportable, step: int | None = None) -> str:
        """Log a result, and return the run's id.

        A test goes to ``step`` or the next one; a row of a stream to ``step`` or its time; a window to its number.
        """
        check_kind(result, Exportable)
        if step is not None and not isinstance(result, DriftResult | OnlineResult):
            raise InputError("A window's step is its number. Leave step out.")
        try:
            self._check_server()
            client = self._mlflow.MlflowClient(self.tracking_uri)
            run_id = self.run_id = self.run_id or self._create_run(client)
            if isinstance(result, OnlineResult):
                _log_row(_Run(client, run_id), result, result.time if step is None else int(step))
            else:
                _log(_Run(client, run_id), result, step)
            if self._owns_run:
                client.set_terminated(run_id)
        except Exception as error:  # Each kind of store and of artifact repository has errors of its own.
            shown = without_secrets(self.tracking_uri)
            cause = " ".join(map(without_secrets, str(error).replace(self.tracking_uri, shown).split(" "))).rstrip(".")
            raise ExportError(
                f"Cannot log to MLflow at {shown}: {cause}. The result is unchanged, so it can be exported again."
            ) from error
        return run_id

    def _check_server(self) -> None:
        """MLflow's client retries a server that is down for about four minutes, so it is asked once first."""
        if not self.tracking_uri.startswith(("http://", "https://")):
            return
        import requests

        try:
            status = requests.get(f"{self.tracking_uri.rstrip('/')}/health", timeout=self.timeout).status_code
        except requests.exceptions.SSLError:  # It is up, and MLflow has settings of its own for certificates.
            return
        except requests.Timeout as error:
            raise ConnectionError(f"no answer came in {self.timeout:g} seconds. Check the server") from error
        except requests.ConnectionError as error:
            raise ConnectionError("the connection failed. Check the address, and that the server is up") from error
        if status in _GATEWAY_FAILURES:
            raise ConnectionError(f"the answer was HTTP {status}. Check that the server is up")

    def _create_run(self, client: Any) -> str:
        found = client.get_experiment_by_name(self.experiment)
        experiment_id = found.experiment_id if found else client.create_experiment(self.experiment)
        for run in client.search_runs([experiment_id]) if self._resumes else ():  # The latest come first.
            if run.info.run_name == self.run_name:
                return str(run.info.run_id)
        return str(client.create_run(experiment_id, run_name=self.run_name).info.run_id)


class _Run:
    """MLflow only ever appends, so what a step holds already is read first."""

    def __init__(self, client: Any, run_id: str) -> None:
        self.client, self.id, self.metrics = client, run_id, list[Any]()
        self._histories: dict[str, dict[int, Any]] = {}

    def _history(self, name: str) -> dict[int, Any]:
        """A metric's latest point at each step."""
        if name not in self._histories:
            points = self.client.get_metric_history(self.id, _PREFIX + name)
            self._histories[name] = {point.step: point for point in sorted(points, key=lambda point: point.timestamp)}
        return self._histories[name]

    def next_step(self) -> int:
        return 1 + max([*self._history("p_value"), *self._history("skipped")], default=-1)

    def add_metrics(self, values: Mapping[str, float], step: int, start: Any = None) -> None:
        from mlflow.entities import Metric

        when = int(1000 * (max(0.0, start.timestamp()) if isinstance(start, pd.Timestamp) else time.time()))
        for name, value in values.items():
            old = self._history(name).get(step)
            if old is None or old.value != value:  # Of a step's points, MLflow shows the one with the latest time.
                self.metrics.append(Metric(_PREFIX + name, value, max(when, old.timestamp + 1 if old else 0), step))

    def attach(self, result: DriftResult | MonitorResult, stem: str) -> None:
        self.client.log_dict(self.id, result.to_dict(), f"{_PREFIX}{stem}.json")
        self.client.log_figure(self.id, result.plot(), f"{_PREFIX}{stem}.png")

    def replace_rows(self, name: str, by_step: Mapping[int, list[Any]]) -> None:
        """In the table of this name, the rows of these steps."""
        path = f"{_PREFIX}{name}.json"
        rows = to_plain([{"step": step, **row} for step, records in by_step.items() for row in records])
        if any(file.path == path for file in self.client.list_artifacts(self.id, _PREFIX.rstrip("/"))):
            with tempfile.TemporaryDirectory() as folder:
                old = json.loads(Path(self.client.download_artifacts(self.id, path, folder)).read_bytes())
            kept = [dict(zip(old["columns"], row, strict=True)) for row in old["data"]]
            rows = sorted([row for row in kept if row["step"] not in by_step] + rows, key=lambda row: row["step"])
            names = list(dict.fromkeys([*old["columns"], *(name for row in rows for name in row)]))
            data = [[row.get(name) for name in names] for row in rows]
            self.client.log_dict(self.id, {"columns": names, "data": data}, path)
        elif rows:
            self.client.log_table(self.id, pd.DataFrame(rows), path)

    def send_metrics(self) -> None:
        # The client's own log_batch adds every metric to the user's active model, and has no way to decline.
        store = self.client._tracking_client.store
        for start in range(0, len(self.metrics), _BATCH_METRICS):
            store.log_batch(self.id, metrics=self.metrics[start : start + _BATCH_METRICS], params=[], tags=[])


def _column_rows(result: DriftResult) -> list[dict[str, Any]]:
    return [
        {"column": name, **{key: test[key] for key in ("is_drift", "p_value", "effect_size")}, **test["distances"]}
        for name, test in result.column_tests.to_dict().items()
    ]


def _diagnosis_rows(result: DriftResult) -> list[dict[str, Any]]:
    return [
        {"kind": d.kind, "columns": ", ".join(d.columns), "where": d.where, "share": d.share, "summary": d.summary()}
        for d in result.diagnoses
    ]


def _segment_rows(result: DriftResult) -> list[dict[str, Any]]:
    """Those that drifted: a row for every segment at every step would swamp the table."""
    names = "name", "n_reference", "n_current", "p_value", "effect_size"
    drifted = [segment for segment in result.segments if segment.is_drift]
    return [{name: getattr(s, name) for name in names} | {"columns": ", ".join(s.columns)} for s in drifted]


_TABLES: dict[str, Callable[[DriftResult], list[Any]]] = {
    "landmarks": lambda result: result.to_frame().to_dict("records"),
    "columns": _column_rows,
    "diagnoses": _diagnosis_rows,
    "segments": _segment_rows,
}


def _log_row(run: _Run, result: OnlineResult, step: int) -> None:
    run.add_metrics(online_measures(result), step)
    if result.is_drift:
        run.client.log_dict(run.id, result.to_dict(), f"{_PREFIX}step-{step}.json")
    if (explanation := result.explanation) is not None:
        run.client.log_figure(run.id, explanation.plot(), f"{_PREFIX}step-{step}.png")
        for name, rows_of in _TABLES.items():
            run.replace_rows(name, {step: rows_of(explanation)})
    run.send_metrics()


def _log(run: _Run, result: DriftResult | Window | MonitorResult, step: int | None) -> None:
    tests: dict[int, DriftResult | None]
    if isinstance(result, DriftResult):
        tests, starts = {run.next_step() if step is None else int(step): result}, {}
    else:
        windows = [result] if isinstance(result, Window) else result.windows
        tests = {window.number: window.result for window in windows if not window.is_reference}
        starts = {window.number: window.start for window in windows}
    for number, test in tests.items():
        values = {"skipped": float(test is None)} | (measures(test) if test else {})
        if test and isinstance(result, MonitorResult):
            values |= {f"region_{region.number}_share": float(region.shares[number]) for region in result.regions}
            values = {name: value for name, value in values.items() if not math.isnan(value)}
        elif test:
            run.attach(test, f"step-{number}")
        run.add_metrics(values, number, starts.get(number))
    if isinstance(result, MonitorResult):
        run.attach(result, "timeline")
    for name, rows_of in _TABLES.items():
        run.replace_rows(name, {number: rows_of(test) if test else [] for number, test in tests.items()})
    run.send_metrics()  # Last, so that an export which failed is tried again at the same step.
