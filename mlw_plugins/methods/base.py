"""What every method is given and must return."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

import numpy as np

from mlw_plugins.common.checks import check_choice, check_count, check_share, is_number
from mlw_plugins.common.errors import InputError
from mlw_plugins.common.notes import note
from mlw_plugins.compute.kernels import (
    KERNEL_NAMES,
    CustomKernel,
    Kernel,
    KernelFunction,
    RadialKernel,
)
from mlw_plugins.encoding.encoder import Encoder
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.permutation.schemes import Free, Scheme
from mlw_plugins.scans.distances import pool_bandwidth
from mlw_plugins.scans.pool import Pool

Sigma = float | tuple[float, ...] | None


@dataclass(frozen=True, eq=False)
class Outcome:
    statistics: np.ndarray  # One for each labelling; the first is the observed one.
    landmarks: Rows  # Best first.
    scores: np.ndarray
    candidates: Rows  # All the rows that could have been landmarks; region p-values are adjusted for them.
    directions: tuple[str, ...] | None = None  # Otherwise, each landmark's surroundings decide.
    components: dict[str, float] = field(default_factory=dict)
    refit: Callable[[slice], np.ndarray] | None = None  # Needed if a labelling's statistic depends on the others'.

    def among(self, labellings: slice) -> np.ndarray:
        """The statistics that these labellings would have if no others had been run."""
        return self.refit(labellings) if self.refit else self.statistics[labellings]


class Method(ABC):
    """A two-sample test. Subclasses are frozen dataclasses of plain values."""

    name: ClassVar[str]
    counts_rings: ClassVar[bool] = False  # By default, even where the rows are few enough to be dealt one by one.

    @abstractmethod
    def test(self, pool: Pool) -> Outcome:
        """Compute the statistic under every labelling of the pool, or of its test part."""

    @property
    def needs_every_candidate(self) -> bool:
        """Whether every row is tried as a landmark, which rules out the linear form."""
        return getattr(self, "n_candidates", "auto") is None

    def scheme(self, sizes: tuple[int, int], grouped: Scheme | None) -> Scheme:
        """How labels move, in the test and in the search for regions alike."""
        return grouped or Free()

    def check_size(self, n_rows: int, memory_budget: int) -> None:  # noqa: B027
        """Refuse, before any work, a number of pooled rows that these settings cannot handle."""


def check_kernel(method: Method, kernel: str | KernelFunction, sigma: object) -> None:
    """Also stores ``sigma`` as a plain float or tuple, so that the method stays hashable and storable."""
    if not callable(kernel):
        check_choice("kernel", kernel, KERNEL_NAMES)
    if sigma is None:
        return
    if callable(kernel):
        raise InputError(
            "sigma has no effect on a callable kernel. Leave it out, and set the bandwidth in the function."
        )
    values = np.ravel(np.asarray(sigma, dtype=object)).tolist()
    if not values or not all(is_number(value) and value > 0 for value in values):
        raise InputError(
            f"sigma is {sigma!r}. Use a positive number, several to average, or None for the median distance."
        )
    object.__setattr__(method, "sigma", float(values[0]) if len(values) == 1 else tuple(map(float, values)))


def check_order(p: float) -> None:
    if not is_number(p) or p < 1:
        raise InputError(f"p is {p!r}, and a Wasserstein distance needs a finite p of at least 1. Try 1 or 2.")


def check_search(split: float | None, n_candidates: int | str | None) -> None:
    if split is not None:
        check_share("split", split)
    check_count("n_candidates", n_candidates, also=("auto", None))


def pool_kernel(pool: Pool, kernel: str | KernelFunction, sigma: Sigma) -> Kernel:
    return pool.keep("kernel", lambda: make_kernel(kernel, sigma, pool.source.encoder, partial(pool_bandwidth, pool)))


def best_of(candidates: Rows, scores: np.ndarray, count: int = 1) -> tuple[Rows, np.ndarray]:
    """The highest-scoring candidates. They are in random order, so a tie goes to neither sample."""
    best = np.argsort(-scores, kind="stable")[:count]
    return candidates[best], scores[best]


def make_kernel(
    kernel: str | KernelFunction, sigma: float | tuple[float, ...] | None, encoder: Encoder, median: Callable[[], float]
) -> Kernel:
    """Turn a method's ``kernel`` and ``sigma``, in the user's units, into a kernel on encoded rows."""
    if callable(kernel):
        return CustomKernel(kernel, encoder.restore)
    if sigma is None:
        return RadialKernel(kernel, (median(),))
    sigmas = np.atleast_1d(sigma) / encoder.unit
    if sigmas.min() < 1e-6 or sigmas.max() > 1e6:
        cause = "{sigma}{given} is out of all proportion to rows that lie about {unit:.3g} apart,"
        cure = "Give sigma in the data's units, or leave it out to use the median distance."
        raise InputError(note("bad-value", cause + " so no drift could be seen.", cure, given=sigma, unit=encoder.unit))
    return RadialKernel(kernel, tuple(sigmas.tolist()))
