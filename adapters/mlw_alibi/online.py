"""``MMDDriftOnline``'s interface over the core's `OnlineDetector`."""

import io
import os
import time
import warnings
from collections import deque
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from alibi_detect.saving.loading import STATE_PATH

from mlw_alibi import config
from mlw_alibi.host import HostDetector
from mlw_alibi.kernels import Rows
from mlw_alibi.predictions import explanation, landmark_record
from mlw_plugins import MLW, InputError, OnlineDetector, OnlineResult, Options, StorageError, containers, load, save

_STATE_FILE = "state.mlw"
_HISTORY = 10_000
_RUNS = 200, 2000  # Each is a whole stream, so fewer are needed than of the host's windows.


@config.register
class MLWDriftOnline(HostDetector, kind="alibi/mlw-online"):
    """An online drift detector with the arguments, keys and state methods of alibi-detect's ``MMDDriftOnline``.

    ``alpha``, in place of ``ert`` and ``window_size``, bounds the chance of ever raising a false alarm; the statistic
    is then an e-value. With ``ert``, ``n_bootstraps`` is the number of simulated streams, kept between 200 and 2,000.
    ``backend`` only decides what a kernel of your own is called with, and ``device`` has no effect. The further
    keywords are ``seed``, ``include_values``, ``columns``, ``exclude``, ``column_types`` and ``scale``, as for
    `OnlineDetector`.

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
        ert: float | None = None,
        window_size: int | None = None,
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
        alpha: float | None = None,
        _checkpoint: dict[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(backend, preprocess_fn, kernel, sigma)
        if not isinstance(n_bootstraps, int | np.integer) or n_bootstraps < 1:
            raise InputError(f"n_bootstraps is {n_bootstraps!r}. Use a whole number, such as 1000.")
        self.meta.update(online=True, data_type=data_type)
        self.ert, self.window_size, self.n_bootstraps, self.verbose = ert, window_size, n_bootstraps, verbose
        self.alpha, self.x_ref_preprocessed, self._settings = alpha, x_ref_preprocessed, deepcopy(settings)
        self.last_result: OnlineResult | None = None
        self._history: deque[tuple[float, float]] = deque(maxlen=_HISTORY)
        self._since = time.time_ns()  # When the stream last began, which dates a checkpoint.
        self._config_since = 0

        rows = self._read_reference(x_ref, input_shape)
        # Where it can, the core preprocesses, so that a landmark shows the instance rather than its features.
        self._core_preprocesses = preprocess_fn is not None and not x_ref_preprocessed
        self.x_ref = self._features(rows, copied=True) if self._core_preprocesses else rows
        chosen = {name: settings[name] for name in settings.keys() & {"columns", "exclude", "column_types", "scale"}}
        options = Options(method=MLW(**self._kernel.keywords), **chosen)
        self._method = self._kernel.ready(options, self.x_ref, containers.take(self.x_ref, [0]))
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
            alpha=self.alpha,
            ert=self.ert,
            window_size=self.window_size,
            kernel=self._method.kernel,
            sigma=self._method.sigma,
            n_runs=int(np.clip(self.n_bootstraps, *_RUNS)) if self.alpha is None else None,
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

    def predict(
        self, x_t: Any, return_test_stat: bool = True, *, return_explanation: bool = False
    ) -> dict[str, dict[str, Any]]:
        """Add one instance, and return the host's ``data`` and ``meta``. An alarm has an ``onset`` and a landmark.

        With ``return_explanation``, it also has the ``explanation`` of the instances since, in a batch detector's keys.
        """
        with self._lock:
            self.last_result = result = self._update(x_t)
            self._history.append((result.statistic, result.threshold))
        data: dict[str, Any] = {"is_drift": int(result.is_drift), "distance": None, "p_val": None, "threshold": None}
        data |= {"time": result.time, "ert": self.ert}
        if return_test_stat:
            data |= {"test_stat": result.statistic, "threshold": result.threshold}
        data["landmarks"] = [landmark_record(result.landmark)] if result.landmark else []
        data["onset"] = result.onset
        if return_explanation:
            found = result.explanation
            data["explanation"] = found and explanation(found) | {
                "summary": result.summary(),
                "warnings": found.warnings,
            }
        return {"data": data, "meta": dict(self.meta)}

    def score(self, x_t: Any) -> float:
        """Add one instance, and return the statistic."""
        with self._lock:
            return self._update(x_t).statistic

    def reset_state(self) -> None:
        """Go back to ``t = 0``, keeping the thresholds. With ``alpha``, this begins a new test."""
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

    def _snapshot(self) -> tuple[dict[str, Any], dict[str, Any]]:
        arguments = self._arguments("ert", "window_size", "n_bootstraps", "verbose")
        arguments |= {} if self.alpha is None else {"alpha": float(self.alpha)}
        return arguments | {"x_ref_preprocessed": self.preprocess_fn is not None}, self._checkpoint()

    @classmethod
    def _restored(cls, arguments: dict[str, Any], state: dict[str, Any]) -> "MLWDriftOnline":
        detector = cls(**arguments, _checkpoint=state or None)
        detector._config_since = state.get("since", 0)
        return detector

    def _get_state(self) -> dict[str, Any]:
        arguments, checkpoint = self._snapshot()
        return arguments | {"checkpoint": checkpoint}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> "MLWDriftOnline":
        return cls(_checkpoint=state.pop("checkpoint"), **state)

    def _update(self, x_t: Any) -> OnlineResult:
        if self.preprocess_fn is None or self._core_preprocesses:
            return self._core.update(x_t)
        batch = x_t[None] if isinstance(x_t, np.ndarray) else x_t if isinstance(x_t, pd.DataFrame) else [x_t]
        return self._core.update(self._features(batch))

    def _past(self) -> np.ndarray:
        with self._lock:
            return np.array(self._history).reshape(-1, 2)

    def _checkpoint(self) -> dict[str, Any]:
        """The core goes in as bytes, so that reading the rest needs none of its functions."""
        with self._lock:
            return {
                "core": config.pack(self._core),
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
        sizes = {"alpha": self.alpha, "ert": self.ert, "window_size": self.window_size, "n": self.n}
        return {name: np.asarray(size).item() for name, size in sizes.items() if size is not None}


def _checked(checkpoint: Any) -> dict[str, Any]:
    match checkpoint:
        case {"core": np.ndarray(), "core_preprocesses": bool(), "sizes": dict(), "since": int(), "history": history}:
            if isinstance(history, np.ndarray) and history.dtype == np.float64 and history.shape[1:] == (2,):
                return dict(checkpoint)
    raise StorageError("The saved state is not a checkpoint of this class. Restore the file, or save it again.")
