"""The maximum mean discrepancy test, as a baseline."""

from dataclasses import dataclass

import numpy as np

from mlw_plugins.common.checks import check_count
from mlw_plugins.compute.kernels import Kernel, KernelFunction
from mlw_plugins.methods.base import Method, Outcome, Sigma, best_of, check_kernel, pool_kernel
from mlw_plugins.methods.nystroem import kernel_matrix, principal_axes
from mlw_plugins.scans.candidates import choose_candidates
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.sums import batched_kernel_sums


@dataclass(frozen=True)
class MMD(Method):
    """Maximum mean discrepancy: the distance between the two samples' mean kernel embeddings.

    The statistic is the plug-in estimate of the distance, not its square. The landmarks are the rows
    at which the witness, the difference of the two kernel means, is largest in size.

    The statistic is equation 5 of Gretton and others, "A Kernel Two-Sample Test" (JMLR, 2012).

    Parameters
    ----------
    kernel, sigma
        As for `MLW`.
    n_landmarks
        How many witness rows are returned.
    """

    kernel: str | KernelFunction = "gaussian"
    sigma: Sigma = None
    n_landmarks: int = 5

    name = "mmd"

    def __post_init__(self) -> None:
        check_kernel(self, self.kernel, self.sigma)
        check_count("n_landmarks", self.n_landmarks)

    def test(self, pool: Pool) -> Outcome:
        kernel = pool_kernel(pool, self.kernel, self.sigma)
        candidates = choose_candidates(pool)
        witness, squared = _exact(pool, kernel) if pool.exact else _nystroem(pool, candidates.matrix, kernel)
        witness = witness[pool.places(candidates.ids)] if pool.exact else witness
        landmarks, scores = best_of(candidates, np.abs(witness), self.n_landmarks)
        return Outcome(np.sqrt(np.maximum(squared, 0)), landmarks, scores, candidates)


def _exact(pool: Pool, kernel: Kernel) -> tuple[np.ndarray, np.ndarray]:
    """The observed witness at each row, and the squared distance, which is the difference of its two means."""
    (m, n), words = pool.labellings.sizes, pool.labellings.words
    witness, squared = np.empty(len(pool)), np.zeros(pool.n_labellings)
    for span, sums in batched_kernel_sums(pool, pool.sketch.matrix, kernel):
        gaps = sums.differences
        witness[span] = gaps[:, 0]
        squared += np.sum((pool.labellings.dense(words[:, span]) * (1 / n + 1 / m) - 1 / m) * gaps, axis=0)
    return witness, squared


def _nystroem(pool: Pool, centres: np.ndarray, kernel: Kernel) -> tuple[np.ndarray, np.ndarray]:
    """The same, with the difference of the embeddings projected on the span of the centres."""
    gaps = np.concatenate([sums.differences for _, sums in batched_kernel_sums(pool, centres, kernel)])
    values, vectors = principal_axes(kernel_matrix(kernel, centres, centres))
    pool.notes.approximations.append("MMD was projected on the candidates' kernel functions (the Nyström method).")
    return gaps[:, 0], (1 / values) @ (vectors.T @ gaps) ** 2
