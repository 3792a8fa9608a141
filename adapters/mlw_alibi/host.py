"""What the batch and the online detectors share: the host's common arguments, ``meta`` and configs."""

import threading
from collections.abc import Callable
from copy import deepcopy
from typing import Any, TypeVar

from alibi_detect.base import BaseDetector, DriftConfigMixin

from mlw_alibi import config
from mlw_alibi.kernels import KernelSetting, Rows
from mlw_plugins import InputError, Storable, containers

Self = TypeVar("Self", bound="HostDetector")

_BACKENDS = "tensorflow", "pytorch", "keops"


class HostDetector(Storable, BaseDetector, DriftConfigMixin):
    _settings: dict[str, Any]  # The keywords beyond the host's.

    def __init__(self, backend: str, preprocess_fn: Callable[[Any], Any] | None, kernel: Any, sigma: Any) -> None:
        super().__init__()
        if str(backend).lower() not in _BACKENDS:
            raise InputError(f"backend is {backend!r}. Use one of {', '.join(map(repr, _BACKENDS))}; none is needed.")
        if preprocess_fn is not None and not callable(preprocess_fn):
            raise InputError(f"preprocess_fn is a {type(preprocess_fn).__name__}. Pass a function of a batch.")
        self.meta.update(detector_type="drift", backend=backend.lower())
        self.preprocess_fn, self._lock = preprocess_fn, threading.RLock()
        self._kernel = KernelSetting(kernel, sigma, backend.lower())

    def get_config(self) -> dict[str, Any]:
        """Return a new dict for ``save_detector`` or ``from_config``. It holds the state too."""
        return config.to_config(self.meta, *self._snapshot())

    @classmethod
    def from_config(cls: type[Self], cfg: dict[str, Any]) -> Self:
        """Return the detector that ``get_config``, or a hand-written config, describes."""
        detector = cls._restored(*config.from_config(cfg))
        detector.meta["version_warning"] = (cfg.get("meta") or {}).get("version_warning", False)
        return detector

    def _snapshot(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Arguments for the constructor, and what it could not work out from them."""
        raise NotImplementedError

    @classmethod
    def _restored(cls: type[Self], arguments: dict[str, Any], state: dict[str, Any]) -> Self:
        raise NotImplementedError

    @property
    def _detector(self: Self) -> Self:
        """Where code written for the host's classes finds attributes such as ``x_ref`` and ``n``."""
        return self

    def _read_reference(self, x_ref: Any, input_shape: tuple[int, ...] | None) -> Rows:
        rows = containers.as_rows(x_ref, "x_ref", copied=True)
        self.n = containers.count_rows(rows)
        self.input_shape = rows.shape[1:] if input_shape is None and hasattr(rows, "shape") else input_shape
        return rows

    def _features(self, instances: Any, *, copied: bool = False) -> Rows:
        assert self.preprocess_fn is not None
        return containers.as_rows(self.preprocess_fn(instances), "What preprocess_fn returned", copied=copied)

    def _arguments(self, *attributes: str) -> dict[str, Any]:
        """The constructor's common arguments, and those that are kept as these attributes."""
        return {
            **{name: getattr(self, name) for name in ("x_ref", "preprocess_fn", "input_shape", *attributes)},
            **{name: self.meta[name] for name in ("backend", "data_type")},
            **self._kernel.keywords,
            **{name: deepcopy(value) for name, value in self._settings.items() if not callable(value)},
        }
