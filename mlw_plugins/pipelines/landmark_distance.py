"""The max landmark Wasserstein distance, without a test."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.notes import Setting, note
from mlw_plugins.compute.histograms import histogram_wasserstein
from mlw_plugins.compute.kernels import KernelFunction
from mlw_plugins.methods.base import Sigma, pool_kernel
from mlw_plugins.methods.mlw import MLW
from mlw_plugins.pipelines.options import Options
from mlw_plugins.pipelines.pooling import make_pool
from mlw_plugins.runtime.workers import single_blas_thread
from mlw_plugins.scans.distances import map_sorted
from mlw_plugins.sources.base import label_and_values
from mlw_plugins.sources.samples import open_sample


@dataclass(frozen=True, eq=False)
class LandmarkDistance:
    """The distance, the row that reaches it (``sample`` is "x" or "y"), and the distance seen from every row."""

    distance: float
    sample: str
    position: int
    landmark: Any
    x_distances: np.ndarray
    y_distances: np.ndarray


def mlw_distance(
    x: Any,
    y: Any,
    *,
    p: float = 2,
    kernel: str | KernelFunction = "gaussian",
    sigma: Sigma = None,
    x_weights: Any = None,
    y_weights: Any = None,
    n_jobs: int | None = None,
) -> LandmarkDistance:
    """Return the largest Wasserstein-p distance between two samples' kernel values at any one of their rows.

    It is the last form of equation 4 of the paper named in `MLW`, and comes with that row in a `LandmarkDistance`.
    ``p``, ``kernel`` and ``sigma`` are as for `MLW`. Weights are scaled to sum to 1, and do not enter
    the default ``sigma``. Every row is a candidate, so the time grows with the square of the rows.

    Examples
    --------
    >>> round(mlw_distance([0.0], [1.0], sigma=1).distance, 3)
    0.393
    """
    method = MLW(p=p, kernel=kernel, sigma=sigma, n_candidates=None)
    samples = open_sample(x, "x", None), open_sample(y, "y", None)
    m, n = samples[0].n_rows, samples[1].n_rows
    masses = np.zeros((2, m + n))
    masses[0, :m], masses[1, m:] = _masses("x_weights", x_weights, m), _masses("y_weights", y_weights, n)

    with single_blas_thread():
        pool = make_pool(samples, Options(method=method, n_jobs=n_jobs))
        rows, masses, function = pool.sketch.matrix, masses[:, pool.ids], pool_kernel(pool, kernel, method.sigma)

        def measure(span: slice, ascending: np.ndarray, order: np.ndarray) -> list[float]:
            distances = []
            for values, rows_in_order in zip(function.shifted_values(ascending).astype(np.float64), order, strict=True):
                first, second = masses.take(rows_in_order, axis=1).cumsum(axis=1)
                distances.append(histogram_wasserstein(values, values, first, second, float(p)))
            return distances

        tiles = map_sorted(pool.resources.workers, rows, rows, measure, "Landmarks", function.metric)
        shuffled = np.concatenate(list(tiles))

    best, distances = int(pool.ids[np.argmax(shuffled)]), shuffled[np.argsort(pool.ids)]
    sample, position = samples[best >= m], best - m * (best >= m)
    landmark = label_and_values(sample.given.take(np.array([position])), 0, position)[1]
    return LandmarkDistance(float(distances[best]), sample.name, position, landmark, distances[:m], distances[m:])


def _masses(name: str, weights: Any, size: int) -> np.ndarray:
    masses = np.ones(size) if weights is None else np.asarray(weights, dtype=np.float64)
    refusal = partial(note, "bad-value", option=Setting(name, None), shape=masses.shape, size=size)
    if masses.shape != (size,):
        raise InputError(refusal("{option} has shape {shape} for {size} rows.", "Give one weight for each row."))
    if not np.isfinite(masses).all() or (masses < 0).any() or not masses.any():
        cause = "{option} has a negative or missing weight, or only zeros."
        raise InputError(refusal(cause, "Use weights of 0 or more, not all 0."))
    masses = masses / masses.max()
    return masses / masses.sum()
