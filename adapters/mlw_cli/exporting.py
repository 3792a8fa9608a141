"""The exporters that the options ask for."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import click

from mlw_cli.messages import OutputError


@contextmanager
def _exporters() -> Iterator[Any]:
    import mlw_exporters

    try:
        yield mlw_exporters
    except mlw_exporters.ExportError as error:
        raise OutputError(str(error)) from error


class Exporters:
    """Made before the work starts, so that a missing extra or a busy port is named at once."""

    def __init__(self, given: Mapping[str, Any], cleanup: ExitStack) -> None:
        self._file, self._name, self.steps = given["prometheus_file"], given["name"], []
        if given["experiment"] and not given["mlflow"]:
            raise click.UsageError("--experiment names an MLflow experiment. Give --mlflow too.")
        if self._file or given["serve"]:
            with _exporters() as exporters:
                self._prometheus = cleanup.enter_context(exporters.PrometheusExporter(self._name or "default"))
                if given["serve"]:
                    port = self._prometheus.serve(*given["serve"])
                    click.echo(f"Serving metrics at http://{given['serve'][1]}:{port}/metrics", err=True)
            self.steps.append(self._to_prometheus)
        if given["mlflow"]:
            with _exporters() as exporters:
                experiment = {"experiment": given["experiment"]} if given["experiment"] else {}
                self._mlflow = exporters.MlflowExporter(given["mlflow"], run_name=self._name, **experiment)
            self.steps.append(self._to_mlflow)

    def _to_prometheus(self, result: Any) -> None:
        with _exporters():
            self._prometheus.export(result)
            if self._file:
                self._prometheus.write(self._file)

    def _to_mlflow(self, result: Any) -> None:
        if hasattr(result, "windows"):  # A timeline starts at step 0 each time, so it needs a run of its own.
            self._mlflow.run_id = None
        with _exporters():
            click.echo(f"Logged MLflow run {self._mlflow.export(result)}", err=True)
