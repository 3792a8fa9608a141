"""Kernel values in float64, and the axes of the Nyström method, which MMD uses in batches and online."""

import numpy as np

from mlw_plugins.compute.kernels import Kernel

_RANK_TOLERANCE = 1e-6  # Of the largest eigenvalue.


def kernel_matrix(kernel: Kernel, centres: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return the kernel's values, with a row for each of ``matrix`` and a column for each centre."""
    return kernel.values(kernel.metric(centres)(matrix).astype(np.float64))


def principal_axes(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a kernel matrix's eigenvalues and eigenvectors, without those that are only rounding."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > _RANK_TOLERANCE * values[-1]
    return values[kept], vectors[:, kept]
