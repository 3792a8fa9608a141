"""Drift results as Prometheus metrics and as MLflow runs."""

from mlw_exporters.errors import ExportError
from mlw_exporters.mlflow_runs import MlflowExporter
from mlw_exporters.prometheus import PrometheusExporter
from mlw_exporters.shipped import alert_rules, grafana_dashboard

__all__ = ["ExportError", "MlflowExporter", "PrometheusExporter", "alert_rules", "grafana_dashboard"]
