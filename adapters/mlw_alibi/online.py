"""``MMDDriftOnline``'s interface over the core's `OnlineDetector`."""

import io
import os
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable
from copy import deepcopy
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from alibi_detect.base import BaseDetector, DriftConfigMixin
from alibi_detect.saving.loading import STATE_PATH

from mlw_alibi import config
from mlw_alibi.kernels import KernelSetting
from mlw_alibi.predictions import landmark_record
from mlw_alibi.rows import Rows, as_rows, count, own_rows, take
from mlw_alibi.settings import BACKENDS
from mlw_plugins import MLW, InputError, OnlineDetector, OnlineResult, Options, Storable, StorageError, load, save

_STATE_FILE = "state.mlw"
_HISTORY = 10_000
_RUNS = 200, 2000  # Each is a whole stream, so fewer are needed than of the host's windows.


@config.register
class MLWDriftOnline(Storable, BaseDetector, DriftConfigMixin, kind="alibi/mlw-online"):
    """An online drift detector with the arguments, keys and state methods of alibi-detect's ``MMDDriftOnline``.

    ``n_bootstraps`` is the number of simulated streams, kept between 200 and 2,000. ``backend`` only decides
    what a kernel of your own is called with, and ``device`` has no effect. The further keywords are ``seed``,
    ``include_values``, ``columns``, ``exclude``, ``column_types`` and ``scale``, as for `OnlineDetector`.

    Attributes
    ----------
    t
        The number of instances since the start or the last ``reset_state``.
    test_stats, thresholds, drift_preds
        For the latest 10,000 calls of ``predict``, so that memory stays flat.
    last_result
        The `OnlineResult` behind the latest ``predict``.
    """

    online_state_keys = ("t", "test_stats", "thresholds", "drift_preds")

    def __init__(
        self,
        x_ref: Any,
        ert: float,
        window_size: int,
        backend: str = "tensorflow",
        preprocess_fn: Callable[[Any], Any] | None = None,
        x_ref_preprocessed: bool = False,
        kernel: Callable[..., Any] | str | None = None,
        sigma: Any = None,
        n_bootstraps: int = 1000,
        device: Any = None,
        verbose: bool = True,
        input_shape: tuple[int, ...] | None = None,
        data_type: str | None = None,
        *,
        _checkpoint: dict[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        super().__init__()
        _check_arguments(backend, n_bootstraps, preprocess_fn)
        self.meta.update(detector_type="drift", online=True, data_type=data_type, backend=backend.lower())
        self.ert, self.window_size, self.n_bootstraps, self.verbose = ert, window_size, n_bootstraps, verbose
        self.preprocess_fn, self.x_ref_preprocessed = preprocess_fn, x_ref_preprocessed
        self.last_result: OnlineResult | None = None
        self._lock, self._settings = threading.RLock(), deepcopy(settings)
        self._history: deque[tuple[float, float]] = deque(maxlen=_HISTORY)
        self._since = time.time_ns()  # When the stream last began, which dates a checkpoint.
        self._config_since = 0

        rows = own_rows(x_ref, "x_ref")
        self.n = count(rows)
        self.input_shape = rows.shape[1:] if input_shape is None and hasattr(rows, "shape") else input_shape
        # Where it can, the core preprocesses, so that a landmark shows the instance rather than its features.
        self._core_preprocesses = preprocess_fn is not None and not x_ref_preprocessed
        self.x_ref = own_rows(self._features(rows), "x_ref") if self._core_preprocesses else rows
        self._kernel = KernelSetting(kernel, sigma, backend.lower())
        chosen = {name: settings[name] for name in settings.keys() & {"columns", "exclude", "column_types", "scale"}}
        options = Options(method=MLW(**self._kernel.keywords), **chosen)
        self._method = self._kernel.ready(options, self.x_ref, take(self.x_ref, np.arange(1)))
        if _checkpoint is None:
            self._core = self._calibrated(rows)
        else:
            self._resume(_checked(_checkpoint))

    def _calibrated(self, rows: Rows) -> OnlineDetector:
        known = [self.x_ref]  # The reference is the first batch, and has been preprocessed already.

        def preprocess_fn(batch: Rows) -> Rows:
            return known.pop() if known else self._features(batch)

        return OnlineDetector(
            rows,
            ert=self.ert,
            window_size=self.window_size,
            kernel=self._method.kernel,
            sigma=self._method.sigma,
            n_runs=int(np.clip(self.n_bootstraps, *_RUNS)),
            preprocess=preprocess_fn if self._core_preprocesses else None,
            progress=None if self.verbose else False,
            **self._settings,
        )

    @property
    def t(self) -> int:
        return self._core.time

    @property
    def test_stats(self) -> np.ndarray:
        return self._past()[:, 0]

    @property
    def thresholds(self) -> list[float]:
        return self._past()[:, 1].tolist()

    @property
    def drift_preds(self) -> np.ndarray:
        return np.greater(*self._past().T).astype(int)

    @property
    def _detector(self) -> "MLWDriftOnline":
        """Where code written for ``MMDDriftOnline`` finds ``x_ref``, ``ert`` and ``drift_preds``."""
        return self

    def predict(self, x_t: Any, return_test_stat: bool = True) -> dict[str, dict[str, Any]]:
        """Add one instance to the window. ``data`` also has ``landmarks``: one on an alarm, and otherwise none."""
        with self._lock:
            self.last_result = result = self._update(x_t)
            self._history.append((result.statistic, result.threshold))
        data: dict[str, Any] = {"is_drift": int(result.is_drift), "distance": None, "p_val": None, "threshold": None}
        data |= {"time": result.time, "ert": self.ert}
        if return_test_stat:
            data |= {"test_stat": result.statistic, "threshold": result.threshold}
        data["landmarks"] = [landmark_record(result.landmark)] if result.landmark else []
        return {"data": data, "meta": dict(self.meta)}

    def score(self, x_t: Any) -> float:
        """Add one instance to the window, and return the statistic."""
        with self._lock:
            return self._update(x_t).statistic

    def reset_state(self) -> None:
        """Go back to ``t = 0``, keeping the thresholds."""
        with self._lock:
            self._core.reset()
            self._history.clear()
            self._since, self.last_result = max(time.time_ns(), self._since + 1), None

    def save_state(self, filepath: str | os.PathLike[str]) -> None:
        """Write a checkpoint, thresholds included, into this folder."""
        save(self._checkpoint(), Path(filepath) / _STATE_FILE)

    def load_state(self, filepath: str | os.PathLike[str]) -> None:
        """Carry on from a checkpoint of a detector with the same arguments."""
        folder = Path(filepath)
        if not (folder / _STATE_FILE).is_file():
            raise FileNotFoundError(f"There is no {_STATE_FILE} in {str(folder)!r}. Give a folder from save_state().")
        checkpoint = _checked(load(folder / _STATE_FILE))
        # At t = 0 save_detector writes no state, and leaves an earlier one for load_detector to find.
        is_beside_config = folder.name == Path(STATE_PATH).name and (folder.parent / "config.toml").is_file()
        if is_beside_config and checkpoint["since"] < self._config_since:
            warnings.warn(f"{str(folder)!r} is left from an earlier save, and is ignored.", stacklevel=2)
        else:
            self._resume(checkpoint)

    def get_config(self) -> dict[str, Any]:
        """A new dict each time, for ``save_detector`` or ``from_config``. It holds the state too."""
        return config.to_config(self.meta, self._arguments(), self._checkpoint())

    @classmethod
    def from_config(cls, cfg: dict[str, Any]) -> "MLWDriftOnline":
        arguments, checkpoint = config.from_config(cfg)
        detector = cls(**arguments, _checkpoint=checkpoint or None)
        detector._config_since = checkpoint.get("since", 0)
        detector.meta["version_warning"] = (cfg.get("meta") or {}).get("version_warning", False)
        return detector

    def _get_state(self) -> dict[str, Any]:
        return self._arguments() | {"checkpoint": self._checkpoint()}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> "MLWDriftOnline":
        return cls(_checkpoint=state.pop("checkpoint"), **state)

    def _features(self, instances: Any) -> Rows:
        assert self.preprocess_fn is not None
        return as_rows(self.preprocess_fn(instances), "What preprocess_fn returned")

    def _update(self, x_t: Any) -> OnlineResult:
        if self.preprocess_fn is None or self._core_preprocesses:
            return self._core.update(x_t)
        batch = x_t[None] if isinstance(x_t, np.ndarray) else x_t if isinstance(x_t, pd.DataFrame) else [x_t]
        return self._core.update(self._features(batch))

    def _past(self) -> np.ndarray:
        with self._lock:
            return np.array(self._history).reshape(-1, 2)

    def _arguments(self) -> dict[str, Any]:
        names = "x_ref", "ert", "window_size", "preprocess_fn", "n_bootstraps", "verbose", "input_shape"
        return {
            **{name: getattr(self, name) for name in names},
            **{name: self.meta[name] for name in ("backend", "data_type")},
            **self._kernel.keywords,
            **deepcopy(self._settings),
            "x_ref_preprocessed": self.preprocess_fn is not None,
        }

    def _checkpoint(self) -> dict[str, Any]:
        """The core goes in as bytes, so that reading the rest needs none of its functions."""
        file = io.BytesIO()
        with self._lock:
            self._core.save(file)
            return {
                "core": np.frombuffer(file.getvalue(), np.uint8),
                "core_preprocesses": self._core_preprocesses,
                "sizes": self._sizes(),
                "history": self._past(),
                "since": self._since,
            }

    def _resume(self, checkpoint: dict[str, Any]) -> None:
        if checkpoint["sizes"] != self._sizes():
            raise StorageError(
                f"The state is of a detector with {checkpoint['sizes']}, and this one has {self._sizes()}. "
                "Load it into a detector with the same arguments."
            )
        functions = {"kernel": self._method.kernel} if callable(self._method.kernel) else {}
        if checkpoint["core_preprocesses"] and self.preprocess_fn is not None:
            functions["preprocess"] = self.preprocess_fn
        core = OnlineDetector.load(io.BytesIO(checkpoint["core"].tobytes()), **functions)
        with self._lock:
            self._core, self._core_preprocesses, self.last_result = core, checkpoint["core_preprocesses"], None
            self._history = deque(map(tuple, checkpoint["history"].tolist()), maxlen=_HISTORY)
            self._since = max(self._since, checkpoint["since"])

    def _sizes(self) -> dict[str, float]:
        return {"ert": float(self.ert), "window_size": int(self.window_size), "n": self.n}


def _checked(checkpoint: Any) -> dict[str, Any]:
    match checkpoint:
        case {"core": np.ndarray(), "core_preprocesses": bool(), "sizes": dict(), "since": int(), "history": history}:
            if isinstance(history, np.ndarray) and history.dtype == np.float64 and history.shape[1:] == (2,):
                return dict(checkpoint)
    raise StorageError("The saved state is not a checkpoint of this class. Restore the file, or save it again.")


def _check_arguments(backend: Any, n_bootstraps: Any, preprocess_fn: Any) -> None:
    if str(backend).lower() not in BACKENDS:
        raise InputError(f"backend is {backend!r}. Use one of {', '.join(map(repr, BACKENDS))}; none is needed.")
    if not isinstance(n_bootstraps, Integral) or int(n_bootstraps) < 1:
        raise InputError(f"n_bootstraps is {n_bootstraps!r}. Use a whole number, such as 1000.")
    if preprocess_fn is not None and not callable(preprocess_fn):
        raise InputError(f"preprocess_fn is a {type(preprocess_fn).__name__}. Pass a function of a batch.")
