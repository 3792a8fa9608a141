"""The spaces in which slices are sought: the rows themselves, a kernel's, or its random Fourier features."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

from mlw_plugins.common.errors import input_error
from mlw_plugins.common.notes import note
from mlw_plugins.compute.kernels import Kernel, RadialKernel
from mlw_plugins.encoding.encoder import Encoder
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.encoding.schema import TableSchema
from mlw_plugins.methods.nystroem import kernel_matrix
from mlw_plugins.runtime.budget import MIB
from mlw_plugins.scans.pool import Pool

MOST_DIMENSIONS = 4096
BYTES_PER_ENTRY = 112  # Of a matrix of second moments: the sums, and each side's copies and factor.

# In encoded units. An origin farther away would round the spread out of the second moments.
FARTHEST_ORIGIN = 1e4

_DEPENDENT = 1e-5  # A smaller Cholesky residual, as a share of the kernel's range, is rounding.
_MOST_OUTLIERS = 8  # So few rows, once split, could hardly be significant alone.
_OUTLIER_RADII = 2.0
_PULLED_IN = (
    "{n} of the rows lay far beyond all the others, and the Bures test pulled them in, since they could hide a drift."
)


@dataclass(frozen=True, eq=False)
class SliceSpace:
    """``features`` turns encoded rows into float64 ones, and ``basis``, if any, those into orthonormal coordinates."""

    features: Callable[[np.ndarray], np.ndarray]
    basis: np.ndarray | None = None
    unit: float = 1.0  # The length of one coordinate's unit for the user.


def outlier_radius(pool: Pool) -> float | None:
    """A few wild rows would draw the slice to themselves and hide a drift. They are found without the labels."""
    count = min(_MOST_OUTLIERS, 1 + len(pool) // 50) + 1
    lengths = np.sort(np.concatenate(list(pool.map(partial(_longest, count), "Outliers"))))[-count:]
    radius = lengths[0]
    n_outside = np.count_nonzero(lengths > _OUTLIER_RADII * radius)
    if not n_outside or not radius:
        return None
    pool.notes.warnings.append(note("outliers", _PULLED_IN, n=n_outside))
    return radius


def _pull_in(matrix: np.ndarray, radius: float) -> np.ndarray:
    """Rows that lie far beyond ``radius`` from the median row are moved in to that distance."""
    lengths, limit = _row_lengths(matrix), _OUTLIER_RADII * radius
    if lengths.max() <= limit:
        return matrix
    return matrix * np.where(lengths > limit, radius / np.maximum(lengths, limit), 1)[:, None]


def _longest(count: int, rows: Rows) -> np.ndarray:
    return np.sort(_row_lengths(rows.matrix))[-count:]


def _row_lengths(matrix: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64))


def median_row(encoder: Encoder) -> np.ndarray:
    """The encoded origin, in the user's geometry."""
    return encoder.restore(np.zeros((1, encoder.width), np.float32))[0]


def uncentred_offset(encoder: Encoder) -> np.ndarray:
    """What puts encoded rows back around the user's origin. Tables get a constant, or a mean shift could not show."""
    centre = median_row(encoder)
    offset = centre / max(encoder.unit, linalg.norm(centre) / FARTHEST_ORIGIN)
    return np.append(offset, 1.0) if encoder.scaled or isinstance(encoder.schema, TableSchema) else offset


def linear_features(encoder: Encoder, offset: np.ndarray, radius: float | None, matrix: np.ndarray) -> np.ndarray:
    deviations = encoder.restore(matrix if radius is None else _pull_in(matrix, radius))
    deviations -= median_row(encoder)
    features = np.tile(offset, (len(matrix), 1))
    features[:, : deviations.shape[1]] += deviations / encoder.unit
    return features


def linear_space(pool: Pool, offset: np.ndarray, radius: float | None = None) -> SliceSpace:
    """With more columns than rows, the best slice lies in the span of the rows, which is then searched instead."""
    encoder, dimensions = pool.source.encoder, min(len(offset), len(pool), MOST_DIMENSIONS)
    if (needed := BYTES_PER_ENTRY * dimensions**2) > (spare := pool.resources.budget.spare):
        raise input_error(
            f"Slicing in {dimensions:,} dimensions needs about {needed / MIB:,.0f} MiB, and the budget has "
            f"{spare / MIB:,.0f} MiB left.",
            "Reduce the columns, or give [[detect ]]a larger {memory_budget:name}.",
        )
    features = partial(linear_features, encoder, offset, radius)
    if dimensions == len(offset):
        return SliceSpace(features, None, encoder.unit)
    spanning = pool.sketch.matrix[:MOST_DIMENSIONS]
    if len(spanning) < len(pool):
        pool.notes.approximations.append(f"Bures slices were sought in the span of {len(spanning):,} random rows.")
    return SliceSpace(features, linalg.qr(features(spanning).T, mode="economic", overwrite_a=True)[0], encoder.unit)


def kernel_space(pool: Pool, training: Pool, kernel: Kernel, n_fourier_features: int | None) -> SliceSpace:
    """The kernel's space as the training rows span it, or as random features approximate it."""
    if n_fourier_features is None or not isinstance(kernel, RadialKernel):
        return _spanned_space(training.sketch.matrix, kernel)
    if not pool.exact:
        pool.notes.approximations.append(f"The kernel was replaced by {n_fourier_features:,} Fourier features.")
    return _fourier_space(kernel, pool.source.encoder.width, n_fourier_features, pool.rng("frequencies"))


def _spanned_space(rows: np.ndarray, kernel: Kernel) -> SliceSpace:
    """The span of the rows' kernel functions. A pivoted Cholesky factor leaves out those that add nothing."""
    gram = kernel_matrix(kernel, rows, rows)
    tolerance = max(_DEPENDENT * (1 - gram.mean()), 1e-13)
    factor, pivots, rank, _ = linalg.lapack.dpstrf(gram.T, tol=tolerance, overwrite_a=True)
    basis = linalg.solve_triangular(factor[:rank, :rank], np.eye(rank), check_finite=False)
    return SliceSpace(partial(kernel_matrix, kernel, rows[pivots[:rank] - 1]), basis)


def _fourier_space(kernel: RadialKernel, width: int, n_features: int, rng: np.random.Generator) -> SliceSpace:
    """A sine and a cosine for each random frequency, whose products average to the kernel (Rahimi and Recht)."""
    count = -(-n_features // 2)
    frequencies = rng.normal(size=(width, count)) / np.resize(kernel.sigmas, count)
    if kernel.name == "laplacian":  # Its spectrum is the multivariate Cauchy distribution.
        frequencies /= np.abs(rng.normal(size=count))
    return SliceSpace(partial(_fourier_features, frequencies.astype(np.float32)))


def _fourier_features(frequencies: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    angles = (matrix @ frequencies).astype(np.float64)
    return np.hstack([np.cos(angles), np.sin(angles)]) / np.sqrt(frequencies.shape[1])
