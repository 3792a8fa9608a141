"""Means of kernel values in each sample, under every labelling, from matrix products."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from mlw_plugins.compute.kernels import Kernel
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.permutation.labellings import Dense, Labellings
from mlw_plugins.runtime.workers import steps
from mlw_plugins.scans.pool import Pool

_ROUNDING = 1e-4  # A difference of fewer standard errors than this is float32 noise.


@dataclass(frozen=True, eq=False)
class KernelSums:
    """Sums of each centre's kernel values, over the current rows of each labelling and over all rows."""

    labellings: Labellings
    current: np.ndarray
    total: np.ndarray
    total_squares: np.ndarray
    current_squares: np.ndarray  # Empty unless asked for.
    products: np.ndarray  # Between centres, over all rows. Empty unless asked for.

    @property
    def differences(self) -> np.ndarray:
        """The current mean less the reference mean, by centre and labelling."""
        m, n = self.labellings.sizes
        gaps = self.current / n - (self.total[:, None] - self.current) / m
        noise = np.sqrt(self.total_squares[:, None] / (m * n))
        return np.where(np.abs(gaps) > _ROUNDING * noise, gaps, 0.0)

    @property
    def covariance(self) -> np.ndarray:
        """Between the centres' kernel values, with both samples pooled."""
        size = self.labellings.n_rows
        return (self.products - np.outer(self.total, self.total) / size) / size


def kernel_sums(
    pool: Pool, centres: np.ndarray, kernel: Kernel, *, squares: bool = False, products: bool = False
) -> KernelSums:
    # Taking out each centre's typical value keeps float32 sums of many rows accurate.
    typical = np.median(kernel.shifted_values(kernel.metric(pool.sketch.matrix[:65])(centres)), axis=1, keepdims=True)
    work = partial(_sum_block, centres, kernel, typical, pool.labellings.dense, squares, products)
    return KernelSums(pool.labellings, *pool.fold(work, "Kernel means"))


def batched_kernel_sums(
    pool: Pool, centres: np.ndarray, kernel: Kernel, *, squares: bool = False
) -> Iterator[tuple[slice, KernelSums]]:
    """The sums for any number of centres, a bounded batch at a time."""
    for span in steps(len(centres), int(np.clip(2**21 // pool.n_labellings, 32, 2048))):
        yield span, kernel_sums(pool, centres[span], kernel, squares=squares)


def label_sums(values: np.ndarray, words: np.ndarray, dense: Dense) -> np.ndarray:
    """Sums over each labelling's current rows, of ``values`` that have a column for each pooled row."""
    sums = np.zeros((len(values), dense.count))
    for part in steps(values.shape[1], _rows_at_once(dense.count)):
        sums += values[:, part] @ dense(words[:, part])
    return sums


def _rows_at_once(n_labellings: int) -> int:
    return 1024 if n_labellings <= 2048 else 256


def _sum_block(
    centres: np.ndarray,
    kernel: Kernel,
    typical: np.ndarray,
    dense: Dense,
    squares: bool,
    products: bool,
    rows: Rows,
    words: np.ndarray,
) -> tuple[np.ndarray, ...]:
    size, count = len(centres), dense.count
    current, total, total_squares = np.zeros((size, count)), np.zeros(size), np.zeros(size)
    current_squares, gram = np.zeros((size * squares, count)), np.zeros((size * products, size))
    for part in steps(len(rows), _rows_at_once(count)):
        values = kernel.shifted_values(kernel.metric(rows.matrix[part])(centres))
        values -= typical
        labels = dense(words[:, part])
        current += values @ labels
        total += values.sum(axis=1)
        total_squares += np.einsum("ij,ij->i", values, values)
        if products:
            gram += values @ values.T
        if squares:
            current_squares += np.square(values, out=values) @ labels
    return current, total, total_squares, current_squares, gram
