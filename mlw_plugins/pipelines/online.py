"""A detector that takes one row at a time."""

import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from mlw_plugins.common.privacy import Screen
from mlw_plugins.compute.kernels import KernelFunction
from mlw_plugins.encoding.single_rows import StreamRows
from mlw_plugins.methods import MLW
from mlw_plugins.methods.base import Sigma
from mlw_plugins.pipelines.online_fitting import Fit, fit, read_settings
from mlw_plugins.pipelines.online_stream import Stream, from_format_1
from mlw_plugins.pipelines.options import Options
from mlw_plugins.results.online import OnlineResult
from mlw_plugins.runtime.workers import Progress, single_blas_thread
from mlw_plugins.sources.dask import from_dask
from mlw_plugins.sources.samples import open_sample
from mlw_plugins.storage import Storable, StorageError, checks

STATE_FORMAT = 3


class OnlineDetector(Storable, kind="online-detector"):
    """Compares a stream with a reference after every row, and explains each alarm.

    Give either ``alpha``, or ``ert`` and ``window_size``. If the reference's rows resemble their neighbours, the
    stream is judged in blocks, and either promise is calibrated and not exact. Several threads may use one detector.

    Parameters
    ----------
    alpha
        The most that the chance of ever raising a false alarm may be, however long the stream. That chance is over
        the draw of the reference too. An alarm stays on until `reset`, which begins a new test.
    ert
        The expected run time: the mean number of rows from the start, or from `reset`, to a false alarm.
    window_size
        How many of the latest rows are compared. A small window finds a large drift sooner, and a large
        one finds a smaller drift. It starts filled with reference rows.
    kernel, sigma
        As for `MLW`. The default bandwidth comes from the reference.
    n_runs
        How many streams are simulated to set the threshold. By default 1,000, or fewer for a large ``ert``.
    seed, include_values, columns, exclude, column_types, scale, preprocess, progress
        As in `Options`. ``preprocess`` gets each row as a batch of one, of the reference's type.

    Examples
    --------
    >>> import numpy as np
    >>> reference, stream = np.random.default_rng(0).normal(size=(2, 1000, 5))
    >>> stream[600:, 2] += 5
    >>> detector = OnlineDetector(reference, alpha=0.01)
    >>> alarm = next(result for result in map(detector.update, stream) if result.is_drift)
    >>> alarm.time < 610, alarm.onset, alarm.explanation.column_tests.drifted
    (True, 600, ['2'])
    """

    def __init__(
        self,
        reference: Any,
        *,
        alpha: float | None = None,
        ert: float | None = None,
        window_size: int | None = None,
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
        settings = read_settings(alpha, ert, window_size, n_runs)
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
        with Screen(include_values), single_blas_thread():
            sample = open_sample(from_dask(reference, None), "the reference", preprocess)
            self._fit = fit(sample, options, method, settings)
        self._include_values, self._lock = include_values, threading.Lock()
        self.reset()

    @property
    def alpha(self) -> float | None:
        """The most that the chance of ever raising a false alarm may be. None with ``ert``."""
        return getattr(self._fit.test, "alpha", None)

    @property
    def ert(self) -> float | None:
        """The expected run time that was asked for. None with ``alpha``."""
        return self._fit.ert if self.alpha is None else None

    @property
    def window_size(self) -> int | None:
        """The number of rows in the window. None with ``alpha``."""
        return None if self.alpha else len(self._fit.start) or getattr(self._fit.test, "size", None)

    @property
    def threshold(self) -> float:
        """1 / alpha, or the calibrated one, about which each row's own varies if many reference rows are identical."""
        return self._fit.test.threshold

    @property
    def time(self) -> int:
        """The number of rows since the start or the last reset."""
        return self._stream.time

    @property
    def warnings(self) -> list[str]:
        """What was dropped, filled in or sampled from the reference."""
        return list(self._fit.warnings)

    def update(self, row: Any) -> OnlineResult:
        """Add one row, and return the `OnlineResult` of the stream that ends with it.

        The row is an array, a dict, a Series or a table of one row. A bad row raises and changes nothing.
        """
        return self._add(self._fit.reader.one(row))[0]

    def update_many(self, rows: Any) -> list[OnlineResult]:
        """Add rows in order, and return what `update` would for each, faster. If any is bad, none is added."""
        read = self._fit.reader.many(rows)
        return self._add(read) if read.given else []

    def reset(self) -> None:
        """Forget the stream and go back to time 0, which begins a new test. An alarm does not do this itself."""
        with self._lock:
            self._stream = Stream(self._fit, self._include_values)

    def _add(self, rows: StreamRows) -> list[OnlineResult]:
        features = self._fit.feature_map.of(rows.encoded)
        with self._lock:
            return self._stream.take(features, rows)

    def _get_state(self) -> dict[str, Any]:
        with self._lock:
            moving = self._stream.get_state()
        return moving | {
            "format_version": STATE_FORMAT,
            "fit": self._fit.to_state(self._include_values),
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
        if (version := state.get("format_version", 1)) > STATE_FORMAT:
            raise StorageError("This OnlineDetector was saved by a later release. Upgrade mlw-plugins.")
        self._fit = Fit.from_state(state["fit"], state["kernel"], state["preprocess"])
        checks.check(self._fit)  # It sets the sizes of what follows.
        self._include_values, self._lock = state["include_values"], threading.Lock()
        self._stream = Stream(self._fit, self._include_values, from_format_1(state) if version == 1 else state)

    def __repr__(self) -> str:
        setting = f"alpha={self.alpha:g}" if self.alpha else f"ert={self.ert:g}, window_size={self.window_size}"
        return f"OnlineDetector({setting}, time={self.time})"

    def _facts(self) -> checks.Facts:
        yield from self._stream.facts()
        yield "include_values", checks.fits(self._include_values, bool)
