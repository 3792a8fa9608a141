"""Kernels, each a decreasing function of a squared distance, so that one sort serves them all."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from mlw_plugins.common.errors import InputError
from mlw_plugins.compute.distances import Points
from mlw_plugins.compute.simd import aligned
from mlw_plugins.runtime.jit import compiled

KernelFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]
Distances = Callable[[np.ndarray], np.ndarray]

KERNEL_NAMES = ("gaussian", "laplacian", "triangular")
FEW_ROWS, _SUBSAMPLE_ROWS = 1000, 512

# Rows are encoded at a scale near 1. Far above it, float32 cannot tell kernel values from 1.
_FLAT_SIGMA = 32.0


def euclidean(matrix: np.ndarray) -> Distances:
    """A function from centres to their squared distances to the rows of ``matrix``."""
    return Points(matrix).squared_from


@dataclass(frozen=True)
class RadialKernel:
    """The mean of one named kernel over one or more bandwidths, given in encoded units."""

    name: str
    sigmas: tuple[float, ...]

    metric = staticmethod(euclidean)

    def values(self, squared: np.ndarray) -> np.ndarray:
        """Kernel values, in the precision of ``squared``."""
        with np.errstate(over="ignore", under="ignore"):
            total = self._at(squared, self.sigmas[0])
            for sigma in self.sigmas[1:]:
                total += self._at(squared, sigma)
        return total if len(self.sigmas) == 1 else total / len(self.sigmas)

    def shifted_values(self, squared: np.ndarray) -> np.ndarray:
        """Float32 kernel values up to an added constant, which no two-sample statistic sees."""
        if min(self.sigmas) < _FLAT_SIGMA:
            return self.values(squared)
        return (self.values(squared.astype(np.float64)) - 1).astype(np.float32)

    def _at(self, squared: np.ndarray, sigma: float) -> np.ndarray:
        if self.name == "triangular":
            return np.maximum(1 - np.sqrt(squared) * (0.5 / sigma), 0)
        values, rate = (squared, 0.5 / sigma**2) if self.name == "gaussian" else (np.sqrt(squared), 1 / sigma)
        if values.dtype == np.float64:
            return np.exp(-rate * values)
        decayed = aligned(values.shape, np.float32)
        _decay(values.ravel(), np.float32(rate / np.log(2)), decayed.reshape(-1))
        return decayed


@compiled
def _decay(values: np.ndarray, rate: np.float32, decayed: np.ndarray) -> None:
    """2 to the power -rate * value, in one vectorised pass, to float32 accuracy."""
    for i in range(len(values)):
        exponent = max(-rate * values[i], np.float32(-80))  # Subnormal results would slow every later step.
        whole = np.int32(exponent - np.float32(0.5))
        rest = (exponent - np.float32(whole)) * np.float32(0.6931471805599453)
        series = np.float32(1 / 120) + rest * np.float32(1 / 720)
        series = np.float32(1 / 6) + rest * (np.float32(1 / 24) + rest * series)
        series = np.float32(1) + rest * (np.float32(1) + rest * (np.float32(0.5) + rest * series))
        decayed[i] = series * np.int32(np.int32(whole + 127) << 23).view(np.float32)


@dataclass(frozen=True)
class CustomKernel:
    """A user's function, normalised, and measured by the distance that it induces: 2 - 2k."""

    function: KernelFunction
    restore: Callable[[np.ndarray], np.ndarray]  # From encoded rows to those that the function expects.

    def metric(self, matrix: np.ndarray) -> Distances:
        rows = self.restore(matrix)
        return partial(self._squared, rows, self._norms(rows))

    def values(self, squared: np.ndarray) -> np.ndarray:
        return 1 - squared / 2

    shifted_values = values

    def _squared(self, rows: np.ndarray, norms: np.ndarray, centres: np.ndarray) -> np.ndarray:
        centres = self.restore(centres)
        values = self._call(centres, rows) / self._norms(centres)[:, None] / norms
        if np.abs(values).max() > 1.001:
            raise InputError("kernel(a, b) exceeds the root of k(a, a) k(b, b). Use a positive definite kernel.")
        return np.ascontiguousarray(np.maximum(2 - 2 * values, 0), dtype=np.float32)

    def _norms(self, rows: np.ndarray) -> np.ndarray:
        parts = [rows[start : start + 64] for start in range(0, len(rows), 64)]
        diagonal = np.concatenate([self._call(part, part).diagonal() for part in parts])
        if (diagonal <= 0).any():
            raise InputError("kernel(z, z) is not positive for every row. Use a kernel with k(z, z) > 0.")
        return np.sqrt(diagonal)

    def _call(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        values = np.asarray(self.function(a, b), dtype=np.float64)
        if values.shape != (len(a), len(b)):
            raise InputError(f"kernel(a, b) returned shape {values.shape}. Return a matrix of shape (len(a), len(b)).")
        if not np.isfinite(values).all():
            raise InputError("kernel(a, b) returned NaN or infinity. Return finite values for every pair of rows.")
        return values


Kernel = RadialKernel | CustomKernel


def distances_among_first(shuffled: np.ndarray) -> np.ndarray:
    """The squared distances among all of ``FEW_ROWS``, or among the first of more."""
    head = shuffled if len(shuffled) <= FEW_ROWS else shuffled[:_SUBSAMPLE_ROWS]
    return Points(head).squared_from(head)


def median_distance(shuffled: np.ndarray, squared: np.ndarray) -> float:
    """From `distances_among_first`: their median, or that of the non-zero ones if it is 0."""
    pairs = squared[~np.tri(len(squared), dtype=bool)]
    if 2 * np.count_nonzero(pairs) <= len(pairs):
        pairs = pairs[pairs > 0]
    if not len(pairs):  # The few rows that differ at all lie beyond the first ones.
        pairs = Points(shuffled).squared_from(shuffled[:1])[0]
        pairs = pairs[pairs > 0]
    return max(float(np.median(np.sqrt(pairs))), 1e-15) if len(pairs) else 1.0
