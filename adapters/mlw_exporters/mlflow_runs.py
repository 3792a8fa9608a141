"""Results as an MLflow run: metrics by step, with the landmark table and the plot as artifacts."""

import re
import time
from collections.abc import Mapping
from typing import Any

import pandas as pd

from mlw_exporters.errors import ExportError
from mlw_exporters.measures import Exportable, check_kind, measures
from mlw_plugins import DriftResult, InputError, MonitorResult, Window, require, to_plain

_PREFIX = "drift/"  # The run may be a model's own, with other metrics and artifacts.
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
        timeout: float = 5.0,
    ) -> None:
        self._mlflow = require("mlflow", "mlflow")
        require("matplotlib", "mlflow")
        self.tracking_uri = tracking_uri or self._mlflow.get_tracking_uri()
        self.experiment, self.run_name, self.run_id, self.timeout = experiment, run_name, run_id, timeout
        self._owns_run = run_id is None

    def export(self, result: Exportable, step: int | None = None) -> str:
        """Log a result, and return the run's id. A test goes to ``step`` or the next one; a window to its number."""
        check_kind(result, Exportable)
        if step is not None and not isinstance(result, DriftResult):
            raise InputError("A window's step is its number. Leave step out.")
        try:
            self._check_server()
            client = self._mlflow.MlflowClient(self.tracking_uri)
            run_id = self.run_id = self.run_id or self._create_run(client)
            _log(_Run(client, run_id), result, step)
            if self._owns_run:
                client.set_terminated(run_id)
        except Exception as error:  # Each kind of store and of artifact repository has errors of its own.
            raise ExportError(
                _without_passwords(f"Cannot log to MLflow at {self.tracking_uri}: {str(error).rstrip('.')}.")
                + " The result is unchanged, so it can be exported again."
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
        return str(client.create_run(experiment_id, run_name=self.run_name).info.run_id)


class _Run:
    def __init__(self, client: Any, run_id: str) -> None:
        self.client, self.id, self.metrics = client, run_id, list[Any]()

    def next_step(self) -> int:
        return 1 + max((m.step for m in self.client.get_metric_history(self.id, f"{_PREFIX}p_value")), default=-1)

    def note(self, values: Mapping[str, float], step: int, start: Any = None) -> None:
        from mlflow.entities import Metric

        seconds = max(0.0, start.timestamp()) if isinstance(start, pd.Timestamp) else time.time()
        self.metrics += [Metric(_PREFIX + name, value, int(1000 * seconds), step) for name, value in values.items()]

    def attach(self, result: DriftResult | MonitorResult, stem: str) -> None:
        self.client.log_dict(self.id, result.to_dict(), f"{_PREFIX}{stem}.json")
        self.client.log_figure(self.id, result.plot(), f"{_PREFIX}{stem}.png")

    def finish(self, tests: Mapping[int, DriftResult]) -> None:
        self.client.log_batch(self.id, metrics=self.metrics)
        rows = [{"step": step, **row} for step, test in tests.items() for row in test.to_frame().to_dict("records")]
        if rows:
            self.client.log_table(self.id, pd.DataFrame(to_plain(rows)), f"{_PREFIX}landmarks.json")


def _log(run: _Run, result: Exportable, step: int | None) -> None:
    if isinstance(result, DriftResult):
        tests, starts = {run.next_step() if step is None else int(step): result}, {}
    else:
        windows = [result] if isinstance(result, Window) else result.windows
        tests = {window.number: window.result for window in windows if window.result}
        starts = {window.number: window.start for window in windows}
    for number, test in tests.items():
        run.note(measures(test), number, starts.get(number))
        if isinstance(result, MonitorResult):
            shares = {f"region_{region.number}_share": float(region.shares[number]) for region in result.regions}
            run.note(shares, number, starts[number])
        else:
            run.attach(test, f"step-{number}")
    if isinstance(result, MonitorResult):
        run.attach(result, "timeline")
    run.finish(tests)


def _without_passwords(text: str) -> str:
    return re.sub(r"://\S*@", "://", text)
