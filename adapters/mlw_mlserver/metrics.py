"""The runtime's series on MLServer's metrics endpoint, named as `mlw_exporters` names them."""

import os
import time
from typing import Any

import numpy as np
from prometheus_client import Counter, Gauge
from prometheus_client.multiprocess import MultiProcessCollector

from mlw_mlserver.services import Answer
from mlw_plugins.hosting import metrics

_LABELS = ("monitor", "version")
_COUNTERS = {
    name: Counter(metrics.PREFIX + name, meaning, _LABELS)
    for name, meaning in (metrics.COUNTERS | {"rows": "Rows accepted."}).items()
}
_GAUGES = {
    name: Gauge(metrics.PREFIX + name, meaning, _LABELS + metrics.LABELS.get(name, ()), multiprocess_mode="mostrecent")
    for name, meaning in (metrics.GAUGES | {"pending_rows": "Rows waiting for their batch to fill."}).items()
}


class Metrics:
    def __init__(self, name: str, version: str | None) -> None:
        self._labels = name, version or ""
        self._counters = {name: counter.labels(*self._labels) for name, counter in _COUNTERS.items()}

    def record(self, n_rows: int, answer: Answer) -> None:
        self._counters["rows"].inc(n_rows)
        gauges = {"pending_rows": answer.get("n_pending")}
        if answer["n_tested"]:
            self._counters["tests"].inc(np.size(answer["is_drift"]))
            alarms: Any = answer.get("is_alarm", answer["is_drift"])
            self._counters["alarms"].inc(np.count_nonzero(alarms))
            gauges |= {name: answer[name] for name in ("p_value", "level", "effect_size") if name in answer}
            gauges |= {"statistic": answer["statistic"], "threshold": answer["threshold"]}
            gauges |= {"alarm": (alarm := bool(np.any(alarms))), "current_rows": answer["n_tested"]}
            gauges |= {"last_test_timestamp_seconds": time.time(), "last_window_skipped": 0}
            gauges["last_alarm_timestamp_seconds"] = time.time() if alarm else None
            gauges |= dict(
                zip(("effect_size_low", "effect_size_high"), answer.get("effect_interval") or (), strict=False)
            )
            gauges |= {
                name: len(answer[name]) for name in ("drifted_columns", "diagnoses") if answer.get("column_tests")
            }
            if "time" in answer:
                onset = answer.get("onset")
                gauges |= {name: len(answer.get(name, ())) for name in ("drifted_columns", "diagnoses")}
                gauges |= {
                    "e_value": answer["e_value"],
                    "rows_since_onset": 0 if onset is None else answer["time"][-1] - onset,
                }
            if segments := answer.get("segments"):
                gauges |= {"segments": len(segments), "drifted_segments": sum(each["is_drift"] for each in segments)}
            gauges |= metrics.of_model(answer.get("impact"))
            self._record_details(answer, bool(np.any(answer["is_drift"])))
        for name, values in gauges.items():
            if values is not None:  # A gauge is absent until it has a value: a p-value of 0 would read as drift.
                _GAUGES[name].labels(*self._labels).set(float(np.ravel(values)[-1]))

    def _record_details(self, answer: Answer, alarm: bool) -> None:
        shares = [(finding["reference_share"], finding["current_share"]) for finding in answer.get("findings", [])]
        series = {key: metrics.AT_REST.get(key[0], 0.0) for key in self._details_shown()}
        series |= metrics.labelled(answer["features"], alarm, shares)
        series |= metrics.usual_ranges(finding["usual_range"] for finding in answer.get("findings", []))
        series |= metrics.by_column(answer.get("column_tests", {}), alarm, answer.get("diagnoses", []))
        for (name, *labels), value in series.items():
            _GAUGES[name].labels(*self._labels, *labels).set(value)

    def _details_shown(self) -> list[tuple[str, ...]]:
        """Those that any worker has set. Workers share files, from which a series can never be removed."""
        shared = list(MultiProcessCollector(None).collect()) if "PROMETHEUS_MULTIPROC_DIR" in os.environ else []
        return [
            (name, *(labels[key] for key in keys))
            for name, keys in metrics.LABELS.items()
            for family in [*_GAUGES[name].collect(), *shared]
            if family.name == metrics.PREFIX + name
            for _, labels, value, *_ in family.samples
            if value and (labels["monitor"], labels["version"]) == self._labels
        ]

    def record_discarded(self) -> None:
        _GAUGES["last_window_skipped"].labels(*self._labels).set(1)
        self._counters["skipped"].inc()
        _GAUGES["pending_rows"].labels(*self._labels).set(0)
