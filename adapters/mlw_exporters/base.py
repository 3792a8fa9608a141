"""What every exporter takes, reports and raises."""

from types import UnionType
from typing import get_args

from mlw_plugins import DriftResult, MonitorResult, OnlineResult, Window
from mlw_plugins.hosting import metrics

Exportable = DriftResult | Window | MonitorResult | OnlineResult


class ExportError(RuntimeError):
    """A server, port or file could not be used. The result is untouched, and can be exported again."""


def measures(result: DriftResult) -> dict[str, float]:
    """Return a test's numbers under the names of their gauges, except those that were not computed."""
    low, high = result.effect_interval or (None, None)
    values = {
        "alarm": result.is_alarm,
        "significant": result.is_significant,
        "p_value": result.p_value,
        "level": result.alpha,
        "effect_size": result.effect_size,
        "effect_size_low": low,
        "effect_size_high": high,
        "drifted_columns": len(result.column_tests.drifted) if result.column_tests else None,
        "diagnoses": len(result.diagnoses) if result.column_tests else None,
        "findings": len(result.findings),
        "segments": len(result.segments) or None,
        "drifted_segments": sum(segment.is_drift for segment in result.segments) if result.segments else None,
        "unmatched_share": result.unmatched_rows[1] / result.n_current if result.given else None,
        "reference_windows": result.reference_windows,
        "reference_rows": result.n_reference,
        "current_rows": result.n_current,
    }
    return {name: float(value) for name, value in values.items() if value is not None} | metrics.of_model(
        result.impact.to_dict() if result.impact else None
    )


def online_measures(result: OnlineResult) -> dict[str, float]:
    """Return a row's numbers. An alarm's p-value and effect size are left out, as they are no test's."""
    values = {"alarm": result.is_drift, "statistic": result.statistic, "threshold": result.threshold}
    values |= {} if result.e_value is None else {"e_value": result.e_value}
    values["rows_since_onset"] = 0 if result.onset is None else result.time - result.onset
    if (explanation := result.explanation) is not None:
        values |= {"findings": len(explanation.findings), "diagnoses": len(explanation.diagnoses)}
        values["drifted_columns"] = len(explanation.column_tests.drifted)
    return {name: float(value) for name, value in values.items()}


def check_kind(result: object, kinds: UnionType) -> None:
    if not isinstance(result, kinds):
        names = ", ".join(kind.__name__ for kind in get_args(kinds))
        raise TypeError(f"This exporter cannot take a result of type {type(result).__name__}. Pass one of {names}.")
