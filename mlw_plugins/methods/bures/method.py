"""The max-sliced Bures test."""

from dataclasses import dataclass

import numpy as np

from mlw_plugins.common.checks import check_choice, check_count, check_share
from mlw_plugins.common.errors import InputError, input_error
from mlw_plugins.compute.bures_solvers import SOLVERS
from mlw_plugins.compute.kernels import KernelFunction
from mlw_plugins.methods.base import Method, Outcome, Sigma, check_kernel, pool_kernel
from mlw_plugins.methods.bures.slices import SIGNS, find_slices, root_mean_square_gaps
from mlw_plugins.methods.bures.spaces import (
    BYTES_PER_ENTRY,
    MOST_DIMENSIONS,
    kernel_space,
    linear_space,
    outlier_radius,
    uncentred_offset,
)
from mlw_plugins.runtime.budget import MIB
from mlw_plugins.scans.candidates import choose_candidates
from mlw_plugins.scans.pool import Pool

_MOST_KERNEL_ROWS = 8192  # The sketch holds all of these, even in the linear form.


@dataclass(frozen=True)
class MaxSlicedBures(Method):
    """The direction along which the two samples' root mean squares differ most.

    With uncentred second moments rho, one side's slice is the unit w that maximises
    ``sqrt(w' rho_current w) - sqrt(w' rho_reference w)``, and the other's the reverse. Slices are found
    on one part of the rows, and the statistic is the larger difference on the rest. The landmarks are
    the rows with the largest witness, ``<row, w>`` squared.

    This is D_MSB and Algorithm 1 of the poster by Brockmeier, Claros-Olivares, Emigh and Sanchez Giraldo,
    "Identifying the Instances Associated with Distribution Shifts using the Max-Sliced Bures Divergence".

    Parameters
    ----------
    kernel
        None slices the rows themselves, and sees only changes in their second moments about the origin.
        "gaussian", "laplacian" or a function ``k(a, b)`` slices in that kernel's space.
    n_fourier_features
        Approximate a named kernel by this many random features. The exact form takes 8,192 pooled rows at most.
    side
        "over" seeks what the current data has more of, "under" what it lacks, and "both" either.
    split
        The share of rows on which slices are found.
    sigma
        As for `MLW`.
    n_landmarks
        How many witness rows are returned for each side.
    solver
        "line_search" finds the global maximum; "gradient" is faster in high dimension, where "auto" uses it.
    """

    kernel: str | KernelFunction | None = None
    n_fourier_features: int | None = None
    side: str = "both"
    split: float = 0.5
    sigma: Sigma = None
    n_landmarks: int = 5
    solver: str = "auto"

    name = "bures"

    def __post_init__(self) -> None:
        check_count("n_fourier_features", self.n_fourier_features, also=(None,))
        check_choice("side", self.side, ("both", *SIGNS))
        check_share("split", self.split)
        check_count("n_landmarks", self.n_landmarks)
        check_choice("solver", self.solver, SOLVERS)
        if not callable(self.kernel):
            # The triangular kernel is not positive definite, so it has no space to slice.
            check_choice("kernel", self.kernel, (None, "gaussian", "laplacian"))
        if self.kernel is not None:
            check_kernel(self, self.kernel, self.sigma)
        elif self.sigma is not None:
            raise input_error("sigma has no effect without a kernel.", "Add {kernel='gaussian'}, or leave sigma out.")
        if self.n_fourier_features is not None and not isinstance(self.kernel, str):
            cure = "Use {kernel='gaussian'} or 'laplacian'."
            raise input_error("n_fourier_features approximates a named kernel.", cure)
        if (self.n_fourier_features or 0) > MOST_DIMENSIONS:
            raise InputError(f"n_fourier_features is {self.n_fourier_features:,}. Use at most {MOST_DIMENSIONS:,}.")

    @property
    def sides(self) -> tuple[str, ...]:
        """The sides that are sought."""
        return tuple(SIGNS) if self.side == "both" else (self.side,)

    def check_size(self, n_rows: int, memory_budget: int) -> None:
        check_kernel_size(self, n_rows, self.split, memory_budget)

    def test(self, pool: Pool) -> Outcome:
        training, held_out = pool.split(self.split)
        if self.kernel is None:
            space = linear_space(training, uncentred_offset(pool.source.encoder), outlier_radius(pool))
        else:
            space = kernel_space(pool, training, pool_kernel(pool, self.kernel, self.sigma), self.n_fourier_features)
        slices = find_slices(training.matched, space, self.sides, self.solver)
        gaps = root_mean_square_gaps(held_out, slices) * [[SIGNS[side]] for side in self.sides]

        candidates = choose_candidates(pool)
        sizes = space.unit * np.abs(slices.project(candidates))
        is_current = candidates.ids >= pool.source.n_reference
        found: dict[int, tuple[float, str]] = {}
        for k in np.argsort(-gaps[:, 0], kind="stable"):
            # The weaker side has nothing to show unless the held-out rows bear it out.
            if not found or gaps[k, 0] > 0:
                in_surplus = is_current == (self.sides[k] == "over")
                rows = np.flatnonzero(in_surplus | ~in_surplus.any())
                for row in rows[np.argsort(-sizes[rows, k], kind="stable")[: self.n_landmarks]]:
                    found.setdefault(row, (sizes[row, k], self.sides[k]))
        scores, directions = zip(*found.values(), strict=True)
        return Outcome(gaps.max(axis=0), candidates[np.array(list(found))], np.array(scores), candidates, directions)


def check_kernel_size(method: MaxSlicedBures, n_rows: int, training_share: float, memory_budget: int) -> None:
    if method.kernel is None:
        return
    most_rows = min(_MOST_KERNEL_ROWS, int(MOST_DIMENSIONS / training_share))
    if method.n_fourier_features is None and n_rows > most_rows:
        raise input_error(
            f"The exact kernel form of max-sliced Bures takes at most {most_rows:,} pooled rows, and there are "
            f"{n_rows:,}.",
            "Set n_fourier_features, to 512 for example, with {kernel='gaussian'} or 'laplacian'.",
        )
    needed = BYTES_PER_ENTRY * (method.n_fourier_features or training_share * n_rows) ** 2
    if needed > memory_budget:
        raise input_error(
            f"Max-sliced Bures with these settings needs about {needed / MIB:,.0f} MiB, and the budget is "
            f"{memory_budget / MIB:,.0f} MiB.",
            "Raise {memory_budget:name}, or set a smaller n_fourier_features.",
        )
