"""The mean embedding test on one landmark."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mlw_plugins.common.checks import check_choice
from mlw_plugins.common.errors import InputError
from mlw_plugins.common.notes import note
from mlw_plugins.compute.kernels import Distances, Kernel, KernelFunction
from mlw_plugins.methods.base import Method, Outcome, Sigma, best_of, check_kernel, check_search, pool_kernel
from mlw_plugins.permutation.labellings import unpack
from mlw_plugins.permutation.schemes import Pairs, Scheme
from mlw_plugins.runtime.workers import steps
from mlw_plugins.scans.candidates import choose_candidates
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.sums import batched_kernel_sums

# Samples that are each constant have no variance, and the statistic must stay finite.
_LEAST_VARIANCE = 1e-5
_PAIRS_AT_ONCE = 4096


@dataclass(frozen=True)
class ME1(Method):
    """The candidate row whose kernel values have the largest squared t statistic between the samples.

    With ``paired=True`` it is equation 1 of the paper named in `MLW`, which credits Liu and others (2020).

    Parameters
    ----------
    split
        The share of rows on which the landmark is chosen. By default the search is repeated in
        every permutation.
    paired
        Pair the i-th rows of two samples of equal size, as the paper does, and permute within pairs.
        By default the statistic is Welch's, which takes any sizes and ignores row order.
    kernel, sigma, n_candidates
        As for `MLW`.
    """

    split: float | None = None
    paired: bool = False
    kernel: str | KernelFunction = "gaussian"
    sigma: Sigma = None
    n_candidates: int | str | None = "auto"

    name = "me1"

    def __post_init__(self) -> None:
        check_choice("paired", self.paired, (False, True))
        check_kernel(self, self.kernel, self.sigma)
        check_search(self.split, self.n_candidates)

    def scheme(self, sizes: tuple[int, int], grouped: Scheme | None) -> Scheme:
        if not self.paired:
            return super().scheme(sizes, grouped)
        if grouped or sizes[0] != sizes[1]:
            cause = "[[ME1(]]{paired=True}[[)]] needs equal sizes, and no groups or contexts. The samples have "
            cause += "{n} and {m} rows."
            raise InputError(note("unpaired", cause, "Use {paired=False}.", n=sizes[0], m=sizes[1]))
        return Pairs(sizes[0])

    def test(self, pool: Pool) -> Outcome:
        kernel = pool_kernel(pool, self.kernel, self.sigma)
        search = _search_paired if self.paired else _search_welch
        training, held_out = (pool, None) if self.split is None else pool.split(self.split)
        candidates = choose_candidates(training, self.n_candidates)
        observed, statistics = search(training, candidates.matrix, kernel)
        landmarks, scores = best_of(candidates, observed)
        if held_out is not None:
            _, statistics = search(held_out, landmarks.matrix, kernel)
        return Outcome(statistics, landmarks, scores, candidates)


def _search_welch(pool: Pool, centres: np.ndarray, kernel: Kernel) -> tuple[np.ndarray, np.ndarray]:
    """Each centre's observed statistic, and each labelling's largest."""
    m, n = pool.labellings.sizes
    observed, largest = np.empty(len(centres)), np.zeros(pool.n_labellings)
    for span, sums in batched_kernel_sums(pool, centres, kernel, squares=True):
        total, squares = sums.total[:, None], sums.total_squares[:, None]
        variance = _variance_of_mean(sums.current, sums.current_squares, n)
        variance += _variance_of_mean(total - sums.current, squares - sums.current_squares, m)
        statistics = _ratio(sums.differences**2, variance, squares / (m * n))
        observed[span], largest = statistics[:, 0], np.maximum(largest, statistics.max(axis=0))
    return observed, largest


def _search_paired(pool: Pool, centres: np.ndarray, kernel: Kernel) -> tuple[np.ndarray, np.ndarray]:
    """Like ``_search_welch``. A swap within a pair flips the sign of its difference, and leaves its square."""
    firsts = np.flatnonzero(~pool.is_current)
    firsts = firsts[np.argsort(pool.ids[firsts])]
    sums, squares = np.zeros((len(centres), pool.n_labellings)), np.zeros((len(centres), 1))
    tiles = [centres[span] for span in steps(len(centres), 256)]
    for span in steps(len(firsts), _PAIRS_AT_ONCE):
        ids = pool.ids[firsts[span]]
        measure_from = kernel.metric(pool.rows(np.append(ids, ids + pool.source.n_reference)).matrix)
        signs = 1 - 2 * unpack(pool.labellings.words[:, firsts[span]], pool.n_labellings)
        results = pool.resources.workers.map(partial(_sum_pairs, kernel, measure_from, signs), tiles, "Pairs")
        part_sums, part_squares = map(np.concatenate, zip(*results, strict=True))
        sums, squares = sums + part_sums, squares + part_squares
    size = np.array(len(firsts))
    statistics = _ratio((sums / size) ** 2, _variance_of_mean(sums, squares, size), squares / size**2)
    return statistics[:, 0], statistics.max(axis=0)


def _sum_pairs(
    kernel: Kernel, measure_from: Distances, signs: np.ndarray, centres: np.ndarray
) -> tuple[np.ndarray, ...]:
    gaps = np.subtract(*np.hsplit(kernel.shifted_values(measure_from(centres)), 2))
    return gaps @ signs, np.square(gaps).sum(axis=1, keepdims=True)


def _variance_of_mean(sums: np.ndarray, squares: np.ndarray, size: np.ndarray) -> np.ndarray:
    return (squares - sums**2 / size) / (size * np.maximum(size - 1, 1))


def _ratio(squared_gaps: np.ndarray, variances: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return squared_gaps / np.maximum(variances, _LEAST_VARIANCE * scales + 1e-300)
