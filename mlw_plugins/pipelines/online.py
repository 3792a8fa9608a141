"""A detector that takes one row at a time."""

import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np

from mlw_plugins.compute.kernels import KernelFunction
from mlw_plugins.encoding.single_rows import StreamRow
from mlw_plugins.explain.alarms import locate, moved_columns
from mlw_plugins.methods import MLW
from mlw_plugins.methods.base import Sigma
from mlw_plugins.pipelines.online_fitting import Fit, check_settings, fit
from mlw_plugins.pipelines.options import Options
from mlw_plugins.results.landmark import Landmark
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
        self._include_values, self._lock = include_values, threading.Lock()
        self.reset()

    @property
    def ert(self) -> float:
        """The expected run time that was asked for."""
        return self._fit.ert

    @property
    def window_size(self) -> int:
        """The number of rows in the window."""
        return len(self._fit.start)

    @property
    def threshold(self) -> float:
        """The calibrated threshold. If many reference rows are identical, each row's own varies about it."""
        return self._fit.test.threshold

    @property
    def time(self) -> int:
        """The number of rows since the start or the last reset."""
        return self._time

    @property
    def warnings(self) -> list[str]:
        """What was dropped, filled in or sampled from the reference."""
        return list(self._fit.warnings)

    def update(self, row: Any) -> OnlineResult:
        """Add one row, and return the `OnlineResult` of the window that ends with it.

        The row is an array, a dict, a Series or a table of one row. A bad row raises and changes nothing.
        """
        read = self._fit.reader.one(row)
        features = self._fit.feature_map.of(read.encoded)[0]
        with self._lock:
            return self._add(read, features)

    def update_many(self, rows: Any) -> list[OnlineResult]:
        """Add rows in order, and return a result for each. If any is bad, this raises and none is added."""
        read = self._fit.reader.many(rows)
        features = [self._fit.feature_map.of(row.encoded)[0] for row in read]
        with self._lock:
            return list(map(self._add, read, features))

    def reset(self) -> None:
        """Go back to the first window and to time 0, keeping the calibration. An alarm does not do this itself."""
        with self._lock:
            self._resume(0, self._fit.start, [(None, None)] * self.window_size)

    def _resume(self, time: int, window: np.ndarray, rows: Sequence[tuple[Any, Any]]) -> None:
        self._time, self._window, self._rows = time, window.copy(), list(rows)
        self._sums = window.sum(axis=0, dtype=np.int32)

    def _add(self, row: StreamRow, features: np.ndarray) -> OnlineResult:
        test, slot = self._fit.test, self._time % len(self._window)
        sums = self._sums + (features - self._window[slot])
        statistic, threshold = test.statistic(sums), test.threshold_at(self._time + 1)
        if self._include_values:
            self._rows[slot] = self._time if row.label is None else row.label, row.values
        self._sums, self._window[slot], self._time = sums, features, self._time + 1
        if statistic <= threshold:
            return OnlineResult(is_drift=False, time=self._time, statistic=statistic, threshold=threshold)
        deviations = (sums - test.centres) * test.weights
        landmark, moved = self._landmark(deviations), moved_columns(deviations, self._fit.feature_map)
        return OnlineResult(
            is_drift=True, time=self._time, statistic=statistic, threshold=threshold, landmark=landmark, features=moved
        )

    def _landmark(self, deviations: np.ndarray) -> Landmark:
        exemplars = self._fit.exemplars
        direction, at, score = locate(deviations, self._fit.test, self._window[: self._time], exemplars.features)
        if direction == "over":
            sample, position = "current", self._time - 1 - (self._time - 1 - at) % len(self._window)
            label, row = self._rows[at]
        else:
            sample, position = "reference", int(exemplars.positions[at])
            label, row = exemplars.labels[at], exemplars.values[at]
        return Landmark(sample=sample, position=position, row_id=label, row=copy(row), score=score, direction=direction)

    def _get_state(self) -> dict[str, Any]:
        with self._lock:
            moving = {"time": self._time, "window": self._window.copy(), "rows": list(self._rows)}
        return moving | {
            "fit": self._fit.to_state(),
            "include_values": self._include_values,
            "preprocess": self._fit.reader.preprocess,
            "kernel": getattr(self._fit.feature_map.kernel, "function", None),
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> "OnlineDetector":
        detector = cls.__new__(cls)
        detector.__setstate__(state)
        return detector

    __getstate__ = _get_state  # A lock can be neither pickled nor copied.

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._fit = Fit.from_state(state["fit"], state["kernel"], state["preprocess"])
        self._include_values, self._lock = state["include_values"], threading.Lock()
        self._resume(state["time"], state["window"], state["rows"])

    def __repr__(self) -> str:
        return f"OnlineDetector(ert={self.ert:g}, window_size={self.window_size}, time={self.time})"

    def _facts(self) -> checks.Facts:
        checks.check(self._fit)
        yield "window", checks.is_array(self._window, np.int16, *self._fit.start.shape)
        yield "rows", len(self._rows) == self.window_size and checks.fits(self._rows, list[tuple[Any, Any]])
        yield "time", type(self._time) is int and 0 <= self._time < 2**62
        yield "include_values", checks.fits(self._include_values, bool)
