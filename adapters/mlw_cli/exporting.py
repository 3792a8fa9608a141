"""The exporters that the options ask for."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import click

from mlw_exporters import MlflowExporter, PrometheusExporter
from mlw_plugins import MonitorResult


class Exporters:
    """Made before the work starts, so that a missing extra or a busy port is named at once.

    With ``one_run``, MLflow's run of this name goes on, if there is one.
    """

    def __init__(self, given: Mapping[str, Any], cleanup: ExitStack, one_run: bool = False) -> None:
        given = defaultdict(lambda: None, given)
        self._file, name, self.steps = given["prometheus_file"], given["name"], []
        if given["experiment"] and not given["mlflow"]:
            raise click.UsageError("--experiment names an MLflow experiment. Give --mlflow too.")
        if self._file or given["serve"]:
            self._prometheus = cleanup.enter_context(PrometheusExporter(name or "default"))
            if given["serve"]:
                port = self._prometheus.serve(*given["serve"])
                click.echo(f"Serving metrics at http://{given['serve'][1]}:{port}/metrics", err=True)
            self.steps.append(self._to_prometheus)
        if given["mlflow"]:
            experiment = {"experiment": given["experiment"]} if given["experiment"] else {}
            self._mlflow = MlflowExporter(given["mlflow"], run_name=name, resume=one_run, **experiment)
            self.steps.append(self._to_mlflow)

    def _to_prometheus(self, result: Any) -> None:
        self._prometheus.export(result)
        if self._file:
            self._prometheus.write(self._file)

    def _to_mlflow(self, result: Any) -> None:
        if isinstance(result, MonitorResult):  # A timeline starts at step 0 each time, so it needs a run of its own.
            self._mlflow.run_id = None
        click.echo(f"Logged MLflow run {self._mlflow.export(result)}", err=True)
