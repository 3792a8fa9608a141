"""The files that go with the Prometheus metrics."""

from importlib.resources import files


def alert_rules() -> str:
    """A Prometheus rule file, as YAML."""
    return files("mlw_exporters").joinpath("alerts.yml").read_text(encoding="utf-8")


def grafana_dashboard() -> str:
    """A dashboard to import into Grafana, as JSON."""
    return files("mlw_exporters").joinpath("dashboard.json").read_text(encoding="utf-8")
