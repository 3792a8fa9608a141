"""Each monitor's numbers, and the metric families that a scrape reads from them."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

import pandas as pd

from mlw_exporters.measures import MEANINGS, measures
from mlw_plugins import DriftResult, InputError, MonitorResult, OnlineResult, Window, printable

_PREFIX = "mlw_drift_"
_MOST_COLUMNS = 10  # Each label value is a series, and an image has thousands of columns.
_TOTALS = {
    "tests": "Batches, windows or streamed rows tested.",
    "alarms": "Tests that raised an alarm.",
    "skipped": "Windows that could not be tested.",
}
_GAUGES = MEANINGS | {
    "statistic": "An online detector's statistic.",
    "threshold": "The value above which an online detector's statistic raises an alarm.",
    "last_test_timestamp_seconds": "When the latest test was exported.",
    "last_alarm_timestamp_seconds": "When the latest alarm was exported.",
    "last_window_skipped": "1 if the newest window could not be tested, so that the verdict is an earlier one's.",
    "column_score": "The evidence of each of the most involved columns, while there is an alarm.",
    "region_share": "The share of each sample that lies in a region that drifted.",
}


class MonitorState:
    """One monitor's numbers. The lock keeps a scrape from seeing parts of two results."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.totals: Counter[str] = Counter()
        self.counted: set[tuple[str, str]] = set()  # Each window's label, with each total that it is in.
        self.gauges: dict[str, float] = {}
        self.status: dict[str, float] = {}  # The gauges that outlast a verdict.
        self.columns: dict[str, float] = {}
        self.shares: list[tuple[float | None, float | None]] = []

    def show(self, result: DriftResult | OnlineResult) -> None:
        self.totals.update(tests=1, alarms=int(result.is_drift))
        self._show_verdict(result, time.time())

    def show_window(self, window: Window) -> None:
        self.counted.update((window.label, name) for name in _totals_of(window))
        if window.result is not None:
            self.show(window.result)
        elif not window.is_reference:
            self.totals["skipped"] += 1
            self.status["last_window_skipped"] = 1

    def show_timeline(self, result: MonitorResult) -> None:
        # Prometheus reads a counter's fall as a reset, so a rerun only adds, from where the last one ended.
        known = {label for label, _ in self.counted}
        first = max((window.number for window in result.windows if window.label in known), default=0)
        entries = {(window.label, name) for window in result.windows[first:] for name in _totals_of(window)}
        self.totals.update(name for _, name in entries - self.counted)
        self.counted |= entries

        is_skipped = result.windows[-1].status == "skipped"
        if result.tested and (last := result.tested[-1]).result is not None:
            self._show_verdict(last.result, _end_time(last) if is_skipped else time.time())
            self.shares = [(region.reference_share, float(region.shares[last.number])) for region in result.regions]
        self.status["last_window_skipped"] = is_skipped

    def _show_verdict(self, test: DriftResult | OnlineResult, seconds: float | None) -> None:
        if isinstance(test, DriftResult):
            self.gauges = measures(test)
            self.shares = [(finding.reference_share, finding.current_share) for finding in test.findings]
        else:
            self.gauges = {"alarm": test.is_drift, "statistic": test.statistic, "threshold": test.threshold}
            self.shares = []
        scores = islice(test.features.items(), _MOST_COLUMNS if test.is_drift else 0)
        self.columns = {printable(name): score for name, score in scores}
        self.status["last_window_skipped"] = 0
        if seconds is not None:
            self.status["last_test_timestamp_seconds"] = seconds
        if test.is_drift:
            self.status["last_alarm_timestamp_seconds"] = time.time()

    def samples(self) -> Iterator[tuple[str, dict[str, str], float]]:
        yield from ((name, {}, self.totals[name]) for name in _TOTALS)
        yield from ((name, {}, value) for name, value in (self.gauges | self.status).items())
        yield from (("column_score", {"column": name}, score) for name, score in self.columns.items())
        for number, shares in enumerate(self.shares, start=1):
            for sample, share in zip(("reference", "current"), shares, strict=True):
                yield "region_share", {"region": str(number), "sample": sample}, share or 0.0


def _totals_of(window: Window) -> list[str]:
    applies = {"tests": window.result is not None, "alarms": window.is_drift, "skipped": window.status == "skipped"}
    return [name for name in _TOTALS if applies[name]]


def _end_time(window: Window) -> float | None:
    """A verdict that later windows could not renew is as old as its rows."""
    return min(window.end.timestamp(), time.time()) if isinstance(window.end, pd.Timestamp) else None


class _Collector:
    """All the monitors of one registry, since the text format allows each metric name only one block."""

    def __init__(self) -> None:
        self.states: dict[str, MonitorState] = {}

    def collect(self) -> list[Any]:
        from prometheus_client import Metric

        families = {name: Metric(_PREFIX + name, meaning, "gauge") for name, meaning in _GAUGES.items()}
        families |= {name: Metric(_PREFIX + name, meaning, "counter") for name, meaning in _TOTALS.items()}
        for monitor, state in list(self.states.items()):
            with state.lock:
                for name, labels, value in state.samples():
                    suffix = "_total" if name in _TOTALS else ""
                    families[name].add_sample(_PREFIX + name + suffix, {"monitor": monitor, **labels}, value)
        return list(families.values())


_collectors: WeakKeyDictionary[Any, _Collector] = WeakKeyDictionary()


def join_registry(registry: Any, name: str) -> MonitorState:
    fresh, state = _Collector(), MonitorState()
    if (collector := _collectors.setdefault(registry, fresh)) is fresh:
        registry.register(collector)
    if collector.states.setdefault(name, state) is not state:
        raise InputError(f"The registry has an exporter named {name!r} already. Use that one, or another name.")
    return state
