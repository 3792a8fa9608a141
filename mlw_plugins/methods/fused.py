"""The default test: several kinds of evidence, from one set of permutations, in one exact p-value."""

from dataclasses import dataclass

import numpy as np

from mlw_plugins.engine.balls import BallScan
from mlw_plugins.engine.candidates import choose_candidates
from mlw_plugins.engine.kernels import KernelFunction
from mlw_plugins.engine.pool import Pool
from mlw_plugins.engine.rules import scan_rules
from mlw_plugins.engine.sums import kernel_sums
from mlw_plugins.engine.views import sweep
from mlw_plugins.methods.base import Method, Outcome, Sigma, best_of, check_kernel, pool_kernel
from mlw_plugins.methods.mlw import largest_distances


@dataclass(frozen=True)
class Fused(Method):
    """Several landmark statistics, combined."""

    kernel: str | KernelFunction = "gaussian"
    sigma: Sigma = None

    name = "fused"

    def __post_init__(self) -> None:
        check_kernel(self, self.kernel, self.sigma)

    def test(self, pool: Pool) -> Outcome:
        kernel = pool_kernel(pool, self.kernel, self.sigma)
        candidates = choose_candidates(pool)
        _, mlw = largest_distances(pool, candidates.matrix, kernel, 2)
        balls = BallScan.joined(list(sweep(pool, candidates.matrix, lambda view: view.balls(), "Regions")))
        rules = scan_rules(pool)
        gaps = kernel_sums(pool, pool.sketch.matrix[:128], kernel).differences
        parts = {
            "mlw": mlw,
            "cluster": balls.records,
            "column": rules.single_records,
            "pair": rules.pair_records,
            "shift": np.sqrt((gaps**2).sum(axis=0)),
        }
        scaled = {name: (part - np.median(part)) / (np.std(part) or 1) for name, part in parts.items()}
        landmarks, scores = best_of(candidates, balls.evidence.max(axis=1))
        components = {name: float(part[0]) for name, part in scaled.items()}
        return Outcome(np.max(list(scaled.values()), axis=0), landmarks, scores, candidates, None, components, balls)
