"""The latest verdict as Prometheus metrics, on an endpoint or in a text file."""

import os
from importlib.resources import files
from typing import Any

from mlw_exporters.base import Exportable, ExportError, check_kind
from mlw_exporters.collector import join_registry
from mlw_plugins import InputError, MonitorResult, OnlineResult, Window
from mlw_plugins.hosting import printable, replacing, require


class PrometheusExporter:
    """Holds the latest result's metrics. Labels are ``name``, column names and region numbers, never values.

    Parameters
    ----------
    name
        The ``monitor`` label, which tells one model or table from another.
    table
        One of a job's tables. It gets a label of its own, and follows the name in ``monitor``, as in "shop/orders".
    registry
        A ``prometheus_client`` registry to join, such as that of an existing endpoint. Exporters
        with different names may share one.
    """

    def __init__(self, name: str = "default", *, table: str | None = None, registry: Any = None) -> None:
        self._client = require("prometheus_client", "prometheus")
        if not isinstance(name, str) or not name:
            raise InputError(f"name is {name!r}. Use some text, such as the model's name.")
        self.name = printable(f"{name}/{table}" if table else name)
        self.registry = self._client.CollectorRegistry() if registry is None else registry
        self._state = join_registry(self.registry, self.name)
        self._state.labels = {"table": printable(table)} if table else {}
        self._server: Any = None

    def export(self, result: Exportable) -> None:
        """Show a result, and add it to the totals. A timeline adds only the windows that are new."""
        check_kind(result, Exportable)
        if isinstance(result, OnlineResult):
            _ = result.explanation  # Computed now, so that no scrape waits for it.
        with self._state.lock:
            if isinstance(result, MonitorResult):
                self._state.show_timeline(result)
            elif isinstance(result, Window):
                self._state.show_window(result)
            elif isinstance(result, OnlineResult):
                self._state.show_row(result)
            else:
                self._state.show(result)

    def serve(self, port: int = 9464, address: str = "127.0.0.1") -> int:
        """Answer scrapes from a background thread until `close`. Returns the port, which 0 leaves to the system."""
        if self._server is not None:
            raise InputError(f"This exporter is serving on port {self._server.server_port}. Call close() first.")
        try:
            self._server, _ = self._client.start_http_server(port, addr=address, registry=self.registry)
        except (OSError, OverflowError) as error:
            raise ExportError(f"Cannot serve metrics on {address}:{port}: {error}. Choose another port.") from error
        return int(self._server.server_port)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Replace a file in one step, for node_exporter's textfile collector, which reads those named *.prom."""
        try:
            with replacing(path) as draft:
                draft.write_bytes(self._client.generate_latest(self.registry))
        except OSError as error:
            raise ExportError(
                f"Cannot write metrics to {os.fspath(path)}: {error.strerror}. Name a file in a writable folder."
            ) from error

    def close(self) -> None:
        """Stop serving, and free the port."""
        if self._server is not None:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def __enter__(self) -> "PrometheusExporter":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def alert_rules() -> str:
    """Return a Prometheus rule file, as YAML."""
    return files("mlw_exporters").joinpath("alerts.yml").read_text(encoding="utf-8")


def grafana_dashboard() -> str:
    """Return a dashboard to import into Grafana, as JSON."""
    return files("mlw_exporters").joinpath("dashboard.json").read_text(encoding="utf-8")
