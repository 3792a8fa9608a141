"""The runtime's series on MLServer's metrics endpoint, named as `mlw_exporters` names them."""

import time

import numpy as np
from prometheus_client import Counter, Gauge

from mlw_mlserver.services import Answer

_LABELS = ("monitor", "version")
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
        "effect_size": "Roughly the share of the latest batch's rows that changed.",
        "statistic": "The latest test's statistic.",
        "threshold": "The value that the statistic had to exceed.",
        "pending_rows": "Rows waiting for their batch to fill.",
        "last_test_timestamp_seconds": "When the latest test ended.",
    }.items()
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
            gauges |= {name: answer.get(name) for name in ("p_value", "effect_size", "statistic", "threshold")}
            gauges |= {"alarm": np.any(answer["is_drift"]), "last_test_timestamp_seconds": time.time()}
        for name, values in gauges.items():
            if values is not None:  # A gauge is absent until it has a value: a p-value of 0 would read as drift.
                _GAUGES[name].labels(*self._labels).set(float(np.ravel(values)[-1]))

    def record_discarded(self) -> None:
        self._counters["skipped"].inc()
        _GAUGES["pending_rows"].labels(*self._labels).set(0)
