"""The host's kernels and bandwidths, as the core takes them."""

import inspect
import math
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from mlw_plugins import InputError, Options, containers

Rows = Any  # An array, a CSR matrix, a DataFrame, a Series or a list: whichever preprocess_fn expects.

_BANDWIDTH_ROWS = 1000


class KernelSetting:
    """A batch detector's kernel, and where its bandwidth comes from."""

    def __init__(self, kernel: Any, sigma: Any, backend: str) -> None:
        self.kernel, self.sigma = translate_kernel(kernel, sigma)
        self.fixed_rows: np.ndarray | None = None  # From which a kernel of the user's takes its bandwidth.
        self._backend = backend

    @property
    def keywords(self) -> dict[str, Any]:
        return {"kernel": self.kernel, "sigma": self.sigma}

    def configure_from(self, features: Rows, options: Options) -> None:
        """Fix the bandwidth from the reference as it is now."""
        if self.sigma is not None or self.kernel == "linear":
            return
        if not _compared_unencoded(features, options):
            raise InputError(
                "configure_kernel_from_x_ref=True needs a numeric array that is compared whole and unscaled. "
                "Leave it False, which also keeps the level exact."
            )
        rows = bandwidth_rows(features, options.seed)
        if callable(self.kernel):
            self.fixed_rows = rows
        else:
            self.sigma = host_bandwidth(rows)

    def ready(self, options: Options, reference: Rows, current: Rows) -> Any:
        """The method for one test. A kernel of the user's is wrapped, and told to set its bandwidth."""
        method: Any = options.method
        if not callable(self.kernel):
            return method
        if not _compared_unencoded(reference, options):
            return replace(method, kernel=HostKernel(self.kernel, self._backend, (), np.dtype(np.float64)))
        first = bandwidth_rows(containers.take(reference, [0]), 0)
        kernel = HostKernel(self.kernel, self._backend, first.shape[1:], first.dtype)
        if kernel.infers_sigma:
            rows = self.fixed_rows
            if rows is None:  # From both samples, blind to which is which.
                rows = bandwidth_rows(containers.join([reference, current]), options.seed)
            kernel(rows, rows, infer_sigma=True)
        return replace(method, kernel=kernel)


def _compared_unencoded(features: Rows, options: Options) -> bool:
    if options.scale or options.columns or options.exclude or options.column_types:
        return False
    return not isinstance(features, pd.DataFrame | pd.Series) and containers.dense(features[:1]).dtype.kind in "biuf"


def translate_kernel(kernel: Any, sigma: Any) -> tuple[Any, Any]:
    """A kernel's name and bandwidths or, for any but the host's plain Gaussian, the function itself."""
    cls = kernel if isinstance(kernel, type) else type(kernel)
    if cls.__name__ == "GaussianRBF" and cls.__module__.startswith("alibi_detect."):
        if kernel is cls:
            kernel = None
        elif kernel.config["sigma"] is not None or (kernel.trainable and not kernel.init_required):
            kernel, sigma = None, kernel.sigma
        elif kernel.init_sigma_fn.__module__ == cls.__module__:
            kernel = None
    if callable(kernel) and sigma is not None:
        warnings.warn("sigma has no effect on a kernel of your own. Set the bandwidth in the kernel.", stacklevel=6)
        sigma = None
    return kernel or "gaussian", None if sigma is None else np.ravel(_as_numpy(sigma)).tolist()


def bandwidth_rows(rows: Rows, seed: int | None) -> np.ndarray:
    """Enough random rows to set a bandwidth, with gaps filled as the core fills them."""
    order = np.random.default_rng(seed).permutation(containers.count_rows(rows))
    some = containers.dense(containers.take(rows, order[:_BANDWIDTH_ROWS]))
    some = some if some.dtype.kind == "f" else some.astype(np.float64)
    if np.isfinite(some).all():
        return some
    known = np.ma.masked_invalid(some)
    return np.where(known.mask, np.ma.median(known, axis=0).filled(0), some)


def host_bandwidth(rows: np.ndarray) -> float | None:
    """The host's default: the median distance over root 2. Ties are left out if they would make it 0."""
    distances = pdist(rows.reshape(len(rows), -1).astype(np.float64))
    if not distances.any():
        return None
    return float(np.median(distances) or np.median(distances[distances > 0])) / math.sqrt(2)


@dataclass(frozen=True)
class HostKernel:
    """Calls ``k(x, y, infer_sigma=False)`` as the host does: on tensors, with the instances' own shape and type."""

    function: Callable[..., Any]
    backend: str
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def infers_sigma(self) -> bool:
        body = getattr(self.function, "forward", None) or getattr(self.function, "call", self.function)
        return "infer_sigma" in inspect.signature(body).parameters

    def __call__(self, a: np.ndarray, b: np.ndarray, infer_sigma: bool = False) -> np.ndarray:
        keywords = {"infer_sigma": infer_sigma} if self.infers_sigma else {}
        fits = self.shape and a[0].size == math.prod(self.shape)  # Flags for gaps add columns.
        shape = self.shape if fits else (a[0].size,)
        a, b = (rows.reshape(-1, *shape).astype(self.dtype) for rows in (a, b))
        torch = sys.modules.get("torch")  # The host has imported it, if it is installed.
        if torch is None or (self.backend == "tensorflow" and not isinstance(self.function, torch.nn.Module)):
            return _as_numpy(self.function(a, b, **keywords))
        weight = next(self.function.parameters(), None) if isinstance(self.function, torch.nn.Module) else None
        with torch.no_grad():
            x, y = (torch.from_numpy(rows) if weight is None else torch.from_numpy(rows).to(weight) for rows in (a, b))
            return _as_numpy(self.function(x, y, **keywords))


def _as_numpy(values: Any) -> np.ndarray:
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
