"""The default test: several kinds of evidence, from one set of permutations, in one exact p-value."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from mlw_plugins.compute.kernels import KernelFunction
from mlw_plugins.methods.base import Method, Outcome, Sigma, best_of, check_kernel, pool_kernel
from mlw_plugins.methods.fused.evidence import gather
from mlw_plugins.methods.fused.registry import KINDS, Evidence
from mlw_plugins.scans.candidates import choose_candidates
from mlw_plugins.scans.pool import Pool

_TEMPERATURE = 1.5  # At 0 only the strongest evidence would count; higher lets weaker kinds add up.
_CERTAIN = 30.0  # Beyond this, surprises are extrapolated too far to say which is the greater.
_VAGUE = 6.0  # The surprise that a vague place forfeits in the vote.
_STANDING_VOTES = {"share": 0.5, "subgroup": 0.25}


@dataclass(frozen=True)
class Fused(Method):
    """Some twenty kinds of evidence, MLW among them, in one exact test with nothing to tune.

    Each kind's statistic is turned into a surprise, about -log p but unbounded, from its own values
    over the permutations. The test's statistic is a soft maximum of the surprises. The landmark is
    the row to which the strongest kinds point.

    Parameters
    ----------
    kernel, sigma
        The base kernel, as for `MLW`.
    """

    kernel: str | KernelFunction = "gaussian"
    sigma: Sigma = None

    name = "fused"
    counts_rings = True

    def __post_init__(self) -> None:
        check_kernel(self, self.kernel, self.sigma)

    def test(self, pool: Pool) -> Outcome:
        candidates = choose_candidates(pool)
        components = gather(pool, candidates, pool_kernel(pool, self.kernel, self.sigma))
        surprises = {name: surprise(found.statistics) for name, found in components.items()}
        observed = dict(
            sorted(((name, float(values[0])) for name, values in surprises.items()), key=lambda item: -item[1])
        )
        landmarks, scores = best_of(candidates, _candidate_scores(components, observed))
        if not pool.exact:
            pool.notes.approximations.append("Neighbours were sought among random anchor rows, not among all rows.")

        def refit(labellings: slice) -> np.ndarray:
            return self.combine({name: surprise(found.statistics[labellings]) for name, found in components.items()})

        return Outcome(self.combine(surprises), landmarks, scores, candidates, components=observed, refit=refit)

    def combine(self, surprises: Mapping[str, np.ndarray]) -> np.ndarray:
        """The weighted soft maximum of the surprises, by labelling."""
        weights = np.array([[KINDS[name].weight] for name in surprises])
        stacked = np.array(list(surprises.values())) / _TEMPERATURE + np.log(weights / weights.sum())
        return _TEMPERATURE * np.logaddexp.reduce(stacked, axis=0)


def surprise(statistics: np.ndarray) -> np.ndarray:
    """-log of each value's upper tail under a gamma law with the values' mean, spread and skewness.

    The fit treats all labellings alike, which keeps the level exact. It leaves out the largest value,
    so that overwhelming evidence cannot inflate its own yardstick.
    """
    rest = np.sort(statistics.astype(np.float64))[:-1]
    spread = max(rest.std(), 0.01 * abs(rest.mean()), 1e-6 * np.abs(statistics).max())
    if not spread:
        return np.zeros(len(statistics))
    skewness = np.clip(np.mean(((rest - rest.mean()) / spread) ** 3), 0.05, 2)
    scores = (statistics - rest.mean()) / spread
    # The Wilson-Hilferty transform makes a gamma variable normal.
    return -special.log_ndtr(-6 / skewness * (np.cbrt(1 + skewness * scores / 2) - 1) - skewness / 6)


def _candidate_scores(components: Mapping[str, Evidence], observed: Mapping[str, float]) -> np.ndarray:
    """Each kind counts by its evidence. Two always count, since MLW's row may be a mere viewpoint."""
    scores = {name: found.candidate_scores for name, found in components.items() if found.candidate_scores is not None}
    votes = special.softmax(
        [(min(observed[name], _CERTAIN) - _VAGUE * components[name].is_vague) / 2 for name in scores]
    )
    return (votes + [_STANDING_VOTES.get(name, 0) for name in scores]) @ np.array(list(scores.values()))
