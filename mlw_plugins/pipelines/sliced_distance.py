"""The max-sliced Bures and Fréchet distances, without a test."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from mlw_plugins.common.errors import InputError
from mlw_plugins.compute.kernels import KernelFunction
from mlw_plugins.encoding.rows import Reader
from mlw_plugins.encoding.schema import ArraySchema
from mlw_plugins.methods.base import Sigma, pool_kernel
from mlw_plugins.methods.bures.method import MaxSlicedBures, check_kernel_size
from mlw_plugins.methods.bures.slices import SIGNS, Slices, find_slices
from mlw_plugins.methods.bures.spaces import (
    FARTHEST_ORIGIN,
    MOST_DIMENSIONS,
    SliceSpace,
    kernel_space,
    linear_features,
    linear_space,
    median_row,
    uncentred_offset,
)
from mlw_plugins.pipelines.options import Options
from mlw_plugins.pipelines.pooling import make_pool
from mlw_plugins.runtime.budget import default_memory
from mlw_plugins.runtime.workers import single_blas_thread
from mlw_plugins.scans.pool import Pool
from mlw_plugins.sources.samples import open_sample

Projections = list[np.ndarray]  # Of the rows of x and of y, in the order given, with a column for each slice.


@dataclass(frozen=True, eq=False)
class SliceDistance:
    """A distance, and the slice that reaches it.

    Attributes
    ----------
    distance
        In the data's units for arrays, in robust standard deviations for tables, and at most 1 with a kernel.
    side
        "over" if high scores mark what y has more of than x, and "under" if they mark what it lacks.
    direction
        The unit vector of the slice, with an entry for each column. None with a kernel, and where rows had
        to be encoded: tables, and arrays with missing values.
    x_scores, y_scores
        What `score` gives for the rows of the two samples.
    """

    distance: float
    side: str
    direction: np.ndarray | None = field(repr=False)
    x_scores: np.ndarray = field(repr=False)
    y_scores: np.ndarray = field(repr=False)
    _slice: Slices = field(repr=False)
    _reader: Reader = field(repr=False)
    _origin: float = field(repr=False)  # Of the witness.
    _shift: float = field(default=0.0, repr=False)  # From centred coordinates to the user's.

    def project(self, rows: Any) -> np.ndarray:
        """Return the coordinate along the slice of any rows that are shaped like the samples."""
        return self._along(rows) + self._shift

    def score(self, rows: Any) -> np.ndarray:
        """Return the witness: the squared coordinate, for Fréchet from the point where the samples differ most."""
        return (self._along(rows) - self._origin) ** 2

    def _along(self, rows: Any) -> np.ndarray:
        with single_blas_thread():
            parts = [self._slice.project(block)[:, 0] for block in self._reader.blocks(rows)]
        return self._slice.space.unit * np.concatenate([np.empty(0), *parts])


def max_sliced_bures(
    x: Any,
    y: Any,
    *,
    side: str = "both",
    kernel: str | KernelFunction | None = None,
    sigma: Sigma = None,
    n_fourier_features: int | None = None,
    solver: str = "auto",
    seed: int | None = 0,
    n_jobs: int | None = None,
) -> SliceDistance:
    """Return the largest difference between two samples' root mean squares along any unit vector; at least 0.

    It is D_MSB of the poster named in `MaxSlicedBures`, and comes with its slice in a `SliceDistance`.
    The options are as for `MaxSlicedBures`, with x as the reference. Every row is used to find the
    slice, so the distance is positive even without drift. The exact kernel form takes 4,096 pooled rows.

    Examples
    --------
    >>> found = max_sliced_bures([[1, 0], [0, 1]], [[1, 0], [0, 3]])
    >>> round(found.distance, 3), found.side
    (1.414, 'over')
    >>> found.score([[5, 0], [0, 2]]).round(3)
    array([0., 4.])
    """
    method = MaxSlicedBures(kernel, n_fourier_features, side, sigma=sigma, solver=solver)
    with single_blas_thread():
        pool = _open_pool(x, y, method, seed, n_jobs)
        if kernel is None:
            space = _whole_linear_space(pool, uncentred_offset(pool.source.encoder))
        else:
            space = kernel_space(pool, pool, pool_kernel(pool, kernel, method.sigma), n_fourier_features)
        slices = find_slices(pool, space, method.sides, solver)
        along = _projections(pool, slices)
    gaps = _bures_gaps(along, method.sides)
    best = int(np.argmax(gaps))
    return _result(pool, method, slices, best, max(gaps[best], 0), along, origin=0)


def max_sliced_frechet(x: Any, y: Any, *, solver: str = "auto", n_jobs: int | None = None) -> SliceDistance:
    """Return the largest ``hypot(difference of means, difference of standard deviations)`` along any unit vector.

    It is the max-sliced Fréchet distance of the poster named in `MaxSlicedBures`, as a `SliceDistance`.
    Unlike the Bures distance, it does not depend on the origin. ``solver`` is as for `MaxSlicedBures`.

    Examples
    --------
    >>> round(max_sliced_frechet([-1.0, 1.0], [-1.0, 9.0]).distance, 3)
    5.657
    """
    method = MaxSlicedBures(solver=solver)
    with single_blas_thread():
        pool = _open_pool(x, y, method, 0, n_jobs)
        encoder = pool.source.encoder
        centre = median_row(encoder)
        zeros = np.zeros_like(centre)
        # Along any slice, Fréchet is Bures about the best origin, and a huge constant lets the slice choose that.
        space = _whole_linear_space(pool, np.append(zeros, FARTHEST_ORIGIN))
        weights = find_slices(pool, space, method.sides, solver).weights
        weights[0, ~weights[:-1].any(axis=0)] = 1
        weights /= np.linalg.norm(weights[:-1], axis=0)
        slices = Slices(SliceSpace(partial(linear_features, encoder, zeros, None), None, encoder.unit), weights[:-1])
        along_x, along_y = along = _projections(pool, slices)
    gaps = np.hypot(along_y.mean(axis=0) - along_x.mean(axis=0), along_y.std(axis=0) - along_x.std(axis=0))
    origins = -FARTHEST_ORIGIN * weights[-1]
    # Both sides can reach the same slice, and only one has the origin that goes with it.
    best = int(np.argmax(_bures_gaps([part - origins for part in along], method.sides)))
    result = _result(pool, method, slices, best, gaps[best], along, origins[best])
    return replace(result, _shift=float(centre @ weights[:-1, best]))


def _open_pool(x: Any, y: Any, method: MaxSlicedBures, seed: int | None, n_jobs: int | None) -> Pool:
    samples = open_sample(x, "x", None), open_sample(y, "y", None)
    check_kernel_size(method, samples[0].n_rows + samples[1].n_rows, 1, default_memory())
    return replace(make_pool(samples, Options(method=method, seed=seed, n_jobs=n_jobs)), n_labellings=1)


def _whole_linear_space(pool: Pool, offset: np.ndarray) -> SliceSpace:
    if min(len(pool), len(offset)) > MOST_DIMENSIONS:
        raise InputError(
            f"There are {len(pool):,} pooled rows of {len(offset):,} coordinates, and one of the two counts must be "
            f"{MOST_DIMENSIONS:,} or less. Use fewer rows, or reduce the columns first."
        )
    return linear_space(pool, offset)


def _projections(pool: Pool, slices: Slices) -> Projections:
    along = np.concatenate(list(pool.map(slices.project, "Projecting")))[np.argsort(pool.ids)]
    return np.split(along, [pool.source.n_reference])


def _bures_gaps(along: Projections, sides: tuple[str, ...]) -> np.ndarray:
    """For each slice, how far the root mean squares differ in its side's direction."""
    x_roots, y_roots = (np.sqrt(np.mean(part**2, axis=0)) for part in along)
    return (y_roots - x_roots) * [SIGNS[side] for side in sides]


def _result(
    pool: Pool, method: MaxSlicedBures, slices: Slices, best: int, distance: float, along: Projections, origin: float
) -> SliceDistance:
    encoder, unit = pool.source.encoder, slices.space.unit
    is_plain = method.kernel is None and isinstance(encoder.schema, ArraySchema) and not len(encoder.gappy)
    x_scores, y_scores = ((unit * (part[:, best] - origin)) ** 2 for part in along)
    return SliceDistance(
        float(unit * distance),
        method.sides[best],
        slices.weights[:, best].copy() if is_plain else None,
        x_scores,
        y_scores,
        Slices(slices.space, slices.weights[:, [best]]),
        Reader(encoder),
        float(unit * origin),
    )
