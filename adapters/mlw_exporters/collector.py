"""Each monitor's numbers, and the metric families that a scrape reads from them."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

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
    "column_score": "The evidence of each of the most involved columns, while there is an alarm.",
    "region_share": "The share of each sample that lies in a region that drifted.",
}


class MonitorState:
    """One monitor's numbers. The lock keeps a scrape from seeing parts of two results."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.totals: Counter[str] = Counter()
        self.gauges: dict[str, float] = {}
        self.columns: dict[str, float] = {}
        self.shares: list[tuple[float | None, float | None]] = []

    def show(self, result: DriftResult | Window) -> None:
        test = result.result if isinstance(result, Window) else result
        if test is None:
            self.totals["skipped"] += isinstance(result, Window) and not result.is_reference
            return
        self._replace(test, measures(test))
        self.shares = [(finding.reference_share, finding.current_share) for finding in test.findings]

    def show_row(self, result: OnlineResult) -> None:
        self._replace(result, {"alarm": result.is_drift, "statistic": result.statistic, "threshold": result.threshold})
        self.shares = []

    def show_timeline(self, result: MonitorResult) -> None:
        self.totals.clear()
        for window in result.windows:
            self.show(window)
        last = result.tested[-1].number
        self.shares = [(region.reference_share, float(region.shares[last])) for region in result.regions]

    def _replace(self, test: DriftResult | OnlineResult, gauges: dict[str, float]) -> None:
        self.totals.update(tests=1, alarms=int(test.is_drift))
        self.gauges = gauges | {"last_test_timestamp_seconds": time.time()}
        self.columns = dict(islice(test.features.items(), _MOST_COLUMNS if test.is_drift else 0))

    def samples(self) -> Iterator[tuple[str, dict[str, str], float]]:
        yield from ((name, {}, self.totals[name]) for name in _TOTALS)
        yield from ((name, {}, value) for name, value in self.gauges.items())
        yield from (("column_score", {"column": printable(name)}, score) for name, score in self.columns.items())
        for number, shares in enumerate(self.shares, start=1):
            for sample, share in zip(("reference", "current"), shares, strict=True):
                yield "region_share", {"region": str(number), "sample": sample}, share or 0.0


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
