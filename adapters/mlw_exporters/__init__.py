"""Drift results as Prometheus metrics and as MLflow runs."""

from mlw_exporters.base import ExportError
from mlw_exporters.mlflow_runs import MlflowExporter
from mlw_exporters.prometheus import PrometheusExporter, alert_rules, grafana_dashboard

__all__ = ["ExportError", "MlflowExporter", "PrometheusExporter", "alert_rules", "grafana_dashboard"]
