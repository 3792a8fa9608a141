"""Each monitor's numbers, and the metric families that a scrape reads from them."""

import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import pandas as pd

from mlw_exporters.base import measures, online_measures
from mlw_plugins import DriftResult, InputError, MonitorResult, OnlineResult, Window
from mlw_plugins.hosting import metrics

_Shares = Sequence[tuple[float | None, float | None]]


class MonitorState:
    """One monitor's numbers. The lock keeps a scrape from seeing parts of two results."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.labels: dict[str, str] = {}  # Of every series.
        self.totals: Counter[str] = Counter()
        self.counted: set[tuple[str, str]] = set()  # Each window's label, with each total that it is in.
        self.gauges: dict[str, float] = {}
        self.status: dict[str, float] = {}  # The gauges that outlast a verdict.
        self.labelled: metrics.Series = {}
        self._explained: tuple[DriftResult | None, metrics.Series] = None, {}  # Consecutive alarms share it.

    def show(self, result: DriftResult) -> None:
        self.totals.update(tests=1, alarms=int(result.is_alarm))
        self._show_verdict(result, time.time(), _shares(result))
        self.labelled |= metrics.usual_ranges(finding.usual_range for finding in result.findings)

    def show_row(self, result: OnlineResult) -> None:
        self.totals.update(tests=1, alarms=int(result.is_drift))
        if (explanation := result.explanation) is not self._explained[0]:
            series = metrics.labelled({}, True, _shares(explanation)) | _columns(explanation) if explanation else {}
            self._explained = explanation, series
        self.gauges = online_measures(result)
        self.labelled = metrics.labelled(result.features, result.is_drift, ()) | self._explained[1]
        self._stamp(time.time(), result.is_drift)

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

        is_skipped = not result.windows[-1].is_tested
        if result.tested and (last := result.tested[-1]).result is not None:
            shares = [(region.reference_share, float(region.shares[last.number])) for region in result.regions]
            self._show_verdict(last.result, _end_time(last) if is_skipped or result.stale else time.time(), shares)
            self.labelled |= metrics.usual_ranges(region.landmark.usual_range for region in result.regions)
        self.status["last_window_skipped"] = is_skipped
        self.status["outages"] = len(result.windows[-1].outages) + bool(result.stale)
        for severity in ("high", "low"):
            own = [each for each in result.incidents if (each.status, each.severity) == ("open", severity)]
            self.labelled["open_incidents", severity] = len(own)
        if result.run and result.run.succeeded:
            self.status["last_success_timestamp_seconds"] = result.run.succeeded.timestamp()
        if result.windows[-1].status == "accepted":
            self.gauges["alarm"] = 0

    def _show_verdict(self, test: DriftResult, seconds: float | None, shares: _Shares) -> None:
        self.gauges = measures(test)
        self.labelled = metrics.labelled(test.features, test.is_drift, shares) | _columns(test)
        self._stamp(seconds, test.is_alarm)

    def _stamp(self, seconds: float | None, is_alarm: bool) -> None:
        self.status["last_window_skipped"] = 0
        if seconds is not None:
            self.status["last_test_timestamp_seconds"] = seconds
        if is_alarm:
            self.status["last_alarm_timestamp_seconds"] = time.time()

    def samples(self) -> Iterator[tuple[str, dict[str, str], float]]:
        yield from ((name, {}, self.totals[name]) for name in metrics.COUNTERS)
        yield from ((name, {}, value) for name, value in (self.gauges | self.status).items())
        for (name, *labels), value in self.labelled.items():
            yield name, dict(zip(metrics.LABELS[name], labels, strict=True)), value


def _shares(result: DriftResult) -> _Shares:
    return [(finding.reference_share, finding.current_share) for finding in result.findings]


def _columns(result: DriftResult) -> metrics.Series:
    diagnoses = [diagnosis.to_dict() for diagnosis in result.diagnoses]
    return metrics.by_column(result.column_tests.to_dict(), result.is_drift, diagnoses)


def _totals_of(window: Window) -> list[str]:
    is_skipped = not (window.is_tested or window.is_reference)
    applies = {"tests": window.is_tested, "alarms": window.is_alarm and not window.outages, "skipped": is_skipped}
    return [name for name in metrics.COUNTERS if applies[name]]


def _end_time(window: Window) -> float | None:
    """A verdict that later windows could not renew is as old as its rows."""
    return min(window.end.timestamp(), time.time()) if isinstance(window.end, pd.Timestamp) else None


class _Collector:
    """All the monitors of one registry, since the text format allows each metric name only one block."""

    def __init__(self) -> None:
        self.states: dict[str, MonitorState] = {}

    def collect(self) -> list[Any]:
        from prometheus_client import Metric

        families = {name: Metric(metrics.PREFIX + name, meaning, "gauge") for name, meaning in metrics.GAUGES.items()}
        families |= {
            name: Metric(metrics.PREFIX + name, meaning, "counter") for name, meaning in metrics.COUNTERS.items()
        }
        for monitor, state in list(self.states.items()):
            with state.lock:
                for name, labels, value in state.samples():
                    suffix = "_total" if name in metrics.COUNTERS else ""
                    families[name].add_sample(
                        families[name].name + suffix, {"monitor": monitor, **state.labels, **labels}, value
                    )
        return list(families.values())


_collectors: WeakKeyDictionary[Any, _Collector] = WeakKeyDictionary()


def join_registry(registry: Any, name: str) -> MonitorState:
    fresh, state = _Collector(), MonitorState()
    if (collector := _collectors.setdefault(registry, fresh)) is fresh:
        registry.register(collector)
    if collector.states.setdefault(name, state) is not state:
        raise InputError(f"The registry has an exporter named {name!r} already. Use that one, or another name.")
    return state
