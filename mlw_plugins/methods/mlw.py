"""The max landmark Wasserstein test."""

from dataclasses import dataclass

import numpy as np

from mlw_plugins.compute.kernels import Kernel, KernelFunction
from mlw_plugins.methods.base import (
    Method,
    Outcome,
    Sigma,
    best_of,
    check_kernel,
    check_order,
    check_search,
    pool_kernel,
)
from mlw_plugins.scans.candidates import choose_candidates
from mlw_plugins.scans.centres import Surroundings, map_centres
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.shared_balls import map_candidates


@dataclass(frozen=True)
class MLW(Method):
    """Max landmark Wasserstein: the row from which the two samples look most different.

    For a candidate row z, take the one-dimensional Wasserstein distance between the kernel values
    k(x, z) of the reference and k(y, z) of the current data. The statistic is the largest of these,
    and its z is the landmark. That row is a viewpoint, and need not lie in the drift.

    These are equations 2 and 4 of "Finding Landmarks of Covariate Shift with the Max-Sliced Kernel Wasserstein
    Distance" (anonymous, under review), with the maximum taken over the samples' rows.

    Parameters
    ----------
    p
        The order of the Wasserstein distance, at least 1.
    kernel
        "gaussian", "laplacian", "triangular", or a function ``k(a, b)`` of two matrices of rows.
    sigma
        The bandwidth, or several whose kernels are averaged. By default, the median pooled distance.
    split
        The share of rows on which the landmark is chosen; the rest are tested. By default the
        search is repeated in every permutation, which is slower and more powerful.
    n_candidates
        How many random rows are tried. None tries all; "auto" does too, unless the samples are large.
    """

    p: float = 2
    kernel: str | KernelFunction = "gaussian"
    sigma: Sigma = None
    split: float | None = None
    n_candidates: int | str | None = "auto"

    name = "mlw"

    def __post_init__(self) -> None:
        check_order(self.p)
        check_kernel(self, self.kernel, self.sigma)
        check_search(self.split, self.n_candidates)

    def test(self, pool: Pool) -> Outcome:
        kernel = pool_kernel(pool, self.kernel, self.sigma)
        training, held_out = (pool, None) if self.split is None else pool.split(self.split)
        candidates = choose_candidates(training, self.n_candidates)
        observed, statistics = largest_distances(training, candidates.matrix, kernel, self.p)
        landmarks, scores = best_of(candidates, observed)
        if held_out is not None:
            statistics = landmark_distances(held_out, landmarks.matrix, kernel, self.p)[0]
        return Outcome(statistics, landmarks, scores, candidates)


def largest_distances(pool: Pool, centres: np.ndarray, kernel: Kernel, p: float) -> tuple[np.ndarray, np.ndarray]:
    """Each centre's observed distance, and each labelling's largest."""
    records = np.zeros(pool.n_labellings)

    def measure(around: Surroundings) -> tuple[np.ndarray, np.ndarray]:
        distances = around.wasserstein(kernel, p, records)
        return distances[:, 0].copy(), distances.max(axis=0)

    observed, largest = zip(*map_candidates(pool, centres, measure, kernel.metric), strict=True)
    return np.concatenate(observed), np.max(largest, axis=0)


def landmark_distances(pool: Pool, centres: np.ndarray, kernel: Kernel, p: float) -> np.ndarray:
    """The distance for each of a few centres under each labelling."""
    return np.concatenate(
        list(map_centres(pool, centres, lambda around: around.wasserstein(kernel, p), "Testing", kernel.metric))
    )
