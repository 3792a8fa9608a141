"""The test on multiple max landmarks."""

from dataclasses import dataclass

import numpy as np

from mlw_plugins.common.checks import check_choice, check_count, check_share
from mlw_plugins.compute.kernels import Kernel, KernelFunction
from mlw_plugins.methods.base import Method, Outcome, Sigma, check_kernel, check_order, check_search, pool_kernel
from mlw_plugins.methods.mlw import landmark_distances, largest_distances
from mlw_plugins.scans.candidates import choose_candidates
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.sums import KernelSums, kernel_sums

_RIDGE = 0.01  # Of the mean variance, as in the paper.
_DEPENDENT = 1e-5  # A smaller Cholesky residual is rounding: the row adds nothing to those chosen.


@dataclass(frozen=True)
class MMLW(Method):
    """Several landmarks, chosen greedily on one part of the rows and tested on the other.

    Each step adds the candidate with the largest sum of its landmark Wasserstein distance and the
    log determinant of the landmarks' kernel matrix, which keeps them apart. That is equation 6 of the
    paper named in `MLW`.

    Parameters
    ----------
    n_landmarks
        A number, "knee" for the knee of the cumulative distances, or "power" for the count with the
        best asymptotic power of the mean embedding test. Data with few distinct rows may give fewer.
    max_landmarks
        The most that "knee" and "power" consider.
    statistic
        "wasserstein" sums the landmarks' distances. "me" is the mean embedding statistic: Hotelling's
        T squared on their kernel values, with a ridge.
    split
        The share of rows on which landmarks are chosen.
    p, kernel, sigma, n_candidates
        As for `MLW`.
    """

    n_landmarks: int | str = "power"
    max_landmarks: int = 20
    statistic: str = "wasserstein"
    split: float = 0.5
    p: float = 2
    kernel: str | KernelFunction = "gaussian"
    sigma: Sigma = None
    n_candidates: int | str | None = "auto"

    name = "mmlw"

    def __post_init__(self) -> None:
        check_count("n_landmarks", self.n_landmarks, also=("knee", "power"))
        check_count("max_landmarks", self.max_landmarks)
        check_choice("statistic", self.statistic, ("wasserstein", "me"))
        check_share("split", self.split)
        check_order(self.p)
        check_kernel(self, self.kernel, self.sigma)
        check_search(self.split, self.n_candidates)

    def test(self, pool: Pool) -> Outcome:
        kernel = pool_kernel(pool, self.kernel, self.sigma)
        training, held_out = pool.split(self.split)
        candidates = choose_candidates(training, self.n_candidates)
        distances, _ = largest_distances(training, candidates.matrix, kernel, self.p)
        most = self.max_landmarks if isinstance(self.n_landmarks, str) else self.n_landmarks
        chosen = choose_greedily(candidates.matrix, distances, kernel, most)
        if self.n_landmarks == "knee":
            chosen = chosen[: count_by_knee(distances[chosen])]
        elif self.n_landmarks == "power":
            sums = kernel_sums(training, candidates.matrix[chosen], kernel, products=True)
            chosen = chosen[: count_by_power(sums, pool.design.alpha)]

        landmarks = candidates[chosen]
        if self.statistic == "me":
            statistics = hotelling(kernel_sums(held_out, landmarks.matrix, kernel, products=True), len(landmarks))
        else:
            statistics = landmark_distances(held_out, landmarks.matrix, kernel, self.p).sum(axis=0)
        return Outcome(statistics, landmarks, distances[chosen], candidates)


def choose_greedily(candidates: np.ndarray, distances: np.ndarray, kernel: Kernel, most: int) -> np.ndarray:
    """A candidate raises the log determinant by the log of its residual in an incremental Cholesky factor."""
    measure_from = kernel.metric(candidates)
    factor, residuals = np.empty((0, len(candidates))), np.ones(len(candidates))
    chosen: list[int] = []
    while len(chosen) < most and residuals.max() > _DEPENDENT:
        usable = np.flatnonzero(residuals > _DEPENDENT)
        best = usable[np.argmax(distances[usable] + np.log(residuals[usable]))]
        values = kernel.values(measure_from(candidates[best : best + 1])[0].astype(np.float64))
        factor = np.vstack([factor, (values - factor[:, best] @ factor) / np.sqrt(residuals[best])])
        residuals -= factor[-1] ** 2
        chosen.append(best)
    return np.array(chosen)


def count_by_knee(distances: np.ndarray) -> int:
    """The count at the Kneedle knee of the cumulative distances. With no knee, no landmark is redundant."""
    if len(distances) < 3 or not distances[1:].any():
        return len(distances) if distances.all() else 1
    from kneed import KneeLocator

    counts = np.arange(1, len(distances) + 1)
    knee = KneeLocator(counts, np.cumsum(distances), curve="concave", direction="increasing").knee
    return len(distances) if knee is None else int(knee)


def count_by_power(sums: KernelSums, alpha: float) -> int:
    """The count whose statistic, taken as the noncentrality of a chi-square, promises the most power."""
    from scipy import special

    counts = np.arange(1, len(sums.total) + 1)
    statistics = np.array([hotelling(sums, count)[0] for count in counts])
    # Comparing the chances of a miss still tells counts apart when every power rounds to 1.
    return int(counts[np.argmin(special.chndtr(special.chdtri(counts, alpha), counts, statistics.clip(0, 1e3)))])


def hotelling(sums: KernelSums, count: int) -> np.ndarray:
    """Hotelling's T squared on the first ``count`` landmarks, under each labelling.

    The within-sample covariance is the pooled one less a rank-one term, so one solve serves all.
    """
    covariance, gaps = sums.covariance[:count, :count], sums.differences[:count]
    ridge = _RIDGE * np.trace(covariance) / count
    if ridge <= 0:
        return np.zeros(gaps.shape[1])
    m, n = sums.labellings.sizes
    pooled = np.sum(gaps * np.linalg.solve(covariance + ridge * np.eye(count), gaps), axis=0) * m * n / (m + n) ** 2
    return (m + n) * pooled / (1 - pooled)
