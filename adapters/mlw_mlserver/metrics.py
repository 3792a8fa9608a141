"""The runtime's series on MLServer's metrics endpoint, named as `mlw_exporters` names them."""

import os
import time
from itertools import islice

import numpy as np
from prometheus_client import Counter, Gauge
from prometheus_client.multiprocess import MultiProcessCollector

from mlw_mlserver.services import Answer
from mlw_plugins import printable

_LABELS = ("monitor", "version")
_MOST_COLUMNS = 10  # Each label value is a series, and an image has thousands of columns.
_COUNTERS = {
    name: Counter(f"mlw_drift_{name}", meaning, _LABELS)
    for name, meaning in {
        "rows": "Rows accepted.",
        "tests": "Batches tested or, for an online detector, rows.",
        "alarms": "Tests that raised an alarm.",
        "skipped": "Batches discarded because they could not be tested.",
    }.items()
}
_GAUGES = {
    name: Gauge(f"mlw_drift_{name}", meaning, _LABELS, multiprocess_mode="mostrecent")
    for name, meaning in {
        "alarm": "1 if the latest test found drift, and otherwise 0.",
        "p_value": "The latest batch's p-value.",
        "level": "The level to which the p-value is held.",
        "current_rows": "The rows of the latest batch or, for an online detector, request.",
        "effect_size": "Roughly the share of the latest batch's rows that changed.",
        "statistic": "The latest test's statistic.",
        "threshold": "The value that the statistic had to exceed.",
        "pending_rows": "Rows waiting for their batch to fill.",
        "last_test_timestamp_seconds": "When the latest test ended.",
        "last_alarm_timestamp_seconds": "When the latest test that raised an alarm ended.",
        "last_window_skipped": "1 if the newest batch was discarded, so that the verdict is an earlier one's.",
    }.items()
}
_DETAILS = {
    name: Gauge(name, meaning, (*_LABELS, *labels), multiprocess_mode="mostrecent")
    for name, meaning, labels in [
        ("mlw_drift_column_score", "The evidence of the most involved columns, during an alarm.", ["column"]),
        ("mlw_drift_region_share", "The share of each sample in a region that drifted.", ["region", "sample"]),
    ]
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
            self._counters["alarms"].inc(np.count_nonzero(answer["is_drift"]))
            gauges |= {name: answer[name] for name in _GAUGES if name in answer}
            gauges |= {"alarm": (alarm := bool(np.any(answer["is_drift"]))), "current_rows": answer["n_tested"]}
            gauges |= {"last_test_timestamp_seconds": time.time(), "last_window_skipped": 0}
            gauges["last_alarm_timestamp_seconds"] = time.time() if alarm else None
            self._record_details(answer, alarm)
        for name, values in gauges.items():
            if values is not None:  # A gauge is absent until it has a value: a p-value of 0 would read as drift.
                _GAUGES[name].labels(*self._labels).set(float(np.ravel(values)[-1]))

    def _record_details(self, answer: Answer, alarm: bool) -> None:
        values: dict[tuple[str, ...], float] = dict.fromkeys(self._details_shown(), 0.0)
        for name, score in islice(answer["features"].items(), _MOST_COLUMNS if alarm else 0):
            values["mlw_drift_column_score", printable(name)] = score
        for number, finding in enumerate(answer.get("findings", []), start=1):
            for sample in "reference", "current":
                values["mlw_drift_region_share", str(number), sample] = finding[f"{sample}_share"] or 0.0
        for (name, *labels), value in values.items():
            _DETAILS[name].labels(*self._labels, *labels).set(value)

    def _details_shown(self) -> list[tuple[str, ...]]:
        """Those that any worker has set. Workers share files, from which a series can never be removed."""
        shared = [MultiProcessCollector(None)] if "PROMETHEUS_MULTIPROC_DIR" in os.environ else []
        return [
            (name, *(labels[key] for key in sorted(labels.keys() - _LABELS)))
            for collector in [*_DETAILS.values(), *shared]
            for family in collector.collect()
            for name, labels, value, *_ in family.samples
            if name in _DETAILS and value and (labels["monitor"], labels["version"]) == self._labels
        ]

    def record_discarded(self) -> None:
        _GAUGES["last_window_skipped"].labels(*self._labels).set(1)
        self._counters["skipped"].inc()
        _GAUGES["pending_rows"].labels(*self._labels).set(0)
