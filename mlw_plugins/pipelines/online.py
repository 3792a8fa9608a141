"""A detector that takes one row at a time."""

import math
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np

from mlw_plugins.compute.kernels import KernelFunction
from mlw_plugins.encoding.single_rows import Arrival
from mlw_plugins.explain.alarms import locate, moved_columns
from mlw_plugins.methods import MLW
from mlw_plugins.methods.base import Sigma
from mlw_plugins.pipelines.online_fitting import Fit, check_settings, fit
from mlw_plugins.pipelines.options import Options
from mlw_plugins.results.drift import Landmark
from mlw_plugins.results.online import OnlineResult
from mlw_plugins.runtime.workers import Progress, single_blas_thread
from mlw_plugins.sources.dask import from_dask
from mlw_plugins.sources.samples import open_sample
from mlw_plugins.storage import Storable, checks


class OnlineDetector(Storable, kind="online-detector"):
    """Compares the latest rows of a stream with a reference, after every row.

    The window starts filled with reference rows, so an alarm can come before it has turned over. Rows are
    taken to be independent. One detector may be used from several threads.

    Parameters
    ----------
    ert
        The expected run time: the mean number of rows from the start, or from `reset`, to a false alarm.
    window_size
        How many of the latest rows are compared. A small window finds a large drift sooner, and a large
        one finds a smaller drift.
    kernel, sigma
        As for `MLW`. The default bandwidth comes from the reference.
    n_runs
        How many streams are simulated to set the threshold. By default 1,000, or fewer for a large ``ert``.
    seed, include_values, columns, exclude, column_types, scale, preprocess, progress
        As in `Options`. ``preprocess`` gets each row as a batch of one, of the reference's type.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> detector = OnlineDetector(rng.normal(size=(1000, 5)), ert=500, window_size=20)
    >>> results = [detector.update(row) for row in rng.normal(3, size=(20, 5))]
    >>> alarm = next(result for result in results if result.is_drift)
    >>> alarm.time < 10, alarm.landmark.sample, alarm.landmark.direction
    (True, 'current', 'over')
    """

    def __init__(
        self,
        reference: Any,
        *,
        ert: float,
        window_size: int,
        kernel: str | KernelFunction = "gaussian",
        sigma: Sigma = None,
        n_runs: int | None = None,
        seed: int | None = 0,
        include_values: bool = True,
        columns: Sequence[Hashable] | None = None,
        exclude: Sequence[Hashable] = (),
        column_types: Mapping[Hashable, str] | None = None,
        scale: bool | None = None,
        preprocess: Callable[[Any], Any] | None = None,
        progress: Progress = None,
    ) -> None:
        check_settings(ert, window_size, n_runs)
        method = MLW(kernel=kernel, sigma=sigma)
        options = Options(
            seed=seed,
            include_values=include_values,
            columns=columns,
            exclude=exclude,
            column_types=column_types,
            scale=scale,
            preprocess=preprocess,
            progress=progress,
        )
        sample = open_sample(from_dask(reference, None), "the reference", preprocess)
        with single_blas_thread():
            self._fit = fit(sample, options, method, float(ert), int(window_size), n_runs)
        self._preprocess, self._include_values = preprocess, include_values
        self._lock = threading.Lock()
        self.reset()

    @property
    def ert(self) -> float:
        return self._fit.ert

    @property
    def window_size(self) -> int:
        return len(self._fit.start)

    @property
    def threshold(self) -> float:
        """The calibrated threshold. If many reference rows are identical, each row's own sways about it."""
        return self._fit.gauge.threshold

    @property
    def time(self) -> int:
        """The number of rows since the start or the last reset."""
        return self._time

    @property
    def warnings(self) -> list[str]:
        """What was dropped, filled in or sampled from the reference."""
        return list(self._fit.warnings)

    def update(self, row: Any) -> OnlineResult:
        """Add one row: an array, a dict, a Series or a table of one row. A bad row raises and changes nothing."""
        arrival = self._fit.reader.one(row, self._preprocess)
        view = self._fit.views.of(arrival.readings)[0]
        with self._lock:
            return self._take(arrival, view)

    def update_many(self, rows: Any) -> list[OnlineResult]:
        """Add rows in order, with a result for each. If any is bad, this raises and none is added."""
        arrivals = self._fit.reader.many(rows, self._preprocess)
        views = [self._fit.views.of(arrival.readings)[0] for arrival in arrivals]
        with self._lock:
            return list(map(self._take, arrivals, views))

    def reset(self) -> None:
        """Go back to the first window and to time 0, keeping the calibration. An alarm does not do this itself."""
        with self._lock:
            self._resume(0, self._fit.start, [(None, None)] * self.window_size)

    def _resume(self, time: int, window: np.ndarray, rows: Sequence[tuple[Any, Any]]) -> None:
        self._time, self._window, self._rows = time, window.copy(), list(rows)
        self._sums = window.sum(axis=0, dtype=np.int32)

    def _take(self, arrival: Arrival, view: np.ndarray) -> OnlineResult:
        gauge, slot = self._fit.gauge, self._time % len(self._window)
        sums = self._sums + (view - self._window[slot])
        statistic, threshold = gauge.statistic(sums), gauge.threshold_at(self._time + 1)
        if self._include_values:
            self._rows[slot] = self._time if arrival.label is None else arrival.label, arrival.values
        self._sums, self._window[slot], self._time = sums, view, self._time + 1
        if statistic <= threshold:
            return OnlineResult(is_drift=False, time=self._time, statistic=statistic, threshold=threshold)
        deviations = (sums - gauge.centres) * gauge.weights
        return OnlineResult(
            is_drift=True,
            time=self._time,
            statistic=statistic,
            threshold=threshold,
            landmark=self._landmark(deviations),
            features=moved_columns(deviations, self._fit.views),
        )

    def _landmark(self, deviations: np.ndarray) -> Landmark:
        exemplars = self._fit.exemplars
        direction, at, score = locate(deviations, self._fit.gauge, self._window[: self._time], exemplars.views)
        if direction == "over":
            sample, position = "current", self._time - 1 - (self._time - 1 - at) % len(self._window)
            label, values = self._rows[at]
        else:
            sample, position = "reference", int(exemplars.positions[at])
            label, values = exemplars.labels[at], exemplars.values[at]
        return Landmark(
            sample=sample, position=position, row_id=label, row=copy(values), score=score, direction=direction
        )

    def _get_state(self) -> dict[str, Any]:
        with self._lock:
            moving = {"time": self._time, "window": self._window.copy(), "rows": list(self._rows)}
        return moving | {
            "fit": self._fit.to_state(),
            "include_values": self._include_values,
            "preprocess": self._preprocess,
            "kernel": getattr(self._fit.views.kernel, "function", None),
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> "OnlineDetector":
        detector = cls.__new__(cls)
        detector.__setstate__(state)
        return detector

    def __getstate__(self) -> dict[str, Any]:  # A lock can be neither pickled nor copied.
        return self._get_state()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._fit = Fit.from_state(state["fit"], state["kernel"])
        self._preprocess, self._include_values = state["preprocess"], state["include_values"]
        self._lock = threading.Lock()
        self._resume(state["time"], state["window"], state["rows"])

    def __repr__(self) -> str:
        return f"OnlineDetector(ert={self.ert:g}, window_size={self.window_size}, time={self.time})"

    def _facts(self) -> checks.Facts:
        fit = self._fit
        views, gauge, exemplars = fit.views, fit.gauge, fit.exemplars
        for part in (fit, fit.reader, views, views.kernel, gauge, exemplars):  # These are stored as plain dicts.
            checks.check(part)
        yield (
            "reader",
            fit.reader.schema is views.encoder.schema and all(0 < n <= checks.MOST_ITEMS for n in fit.reader.shape),
        )
        yield (
            "landmarks",
            checks.is_array(views.landmarks, np.float32, None, views.encoder.width) and len(views.landmarks),
        )
        yield "basis", checks.is_array(views.basis, np.float64, None, len(views.landmarks))
        n = views.n_local + len(views.basis)
        yield "views", checks.is_array(views.origins, np.float64, n) and checks.is_array(views.gains, np.float64, n)
        yield (
            "gauge",
            gauge.n_local == views.n_local
            and all(checks.is_array(a, checks.FLOATS, n) for a in (gauge.centres, gauge.weights)),
        )
        yield "marks", checks.is_array(gauge.marks, checks.FLOATS, 2, 2) and (gauge.marks[:, 1] > 0).all()
        yield "threshold", math.isfinite(gauge.threshold + gauge.dither)
        yield "exemplars", checks.is_array(exemplars.views, np.int16, None, n) and (m := len(exemplars.views))
        yield (
            "exemplars",
            checks.are_indices(exemplars.positions, math.inf, m)
            and len(exemplars.labels) == len(exemplars.values) == m,
        )
        yield "start", checks.is_array(fit.start, np.int16, None, n) and (size := len(fit.start))
        yield "window", checks.is_array(self._window, np.int16, size, n)
        yield "rows", len(self._rows) == size and checks.fits(self._rows, list[tuple[Any, Any]])
        yield "time", type(self._time) is int and 0 <= self._time < 2**62
        yield "settings", checks.fits((self._include_values, self._preprocess), tuple[bool, Callable | None])
        yield "sigmas", all(map(checks.is_bandwidth, getattr(views.kernel, "sigmas", [1.0]) or [0.0]))
