"""Evidence from the distances between rows."""

from functools import partial

import numpy as np

from mlw_plugins.compute.topics import log_sum
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.methods.fused.inputs import Inputs
from mlw_plugins.methods.fused.registry import IN_RULE, Evidence, kind, standard_scores
from mlw_plugins.permutation.labellings import Dense
from mlw_plugins.scans.clumps import weigh_clumps
from mlw_plugins.scans.smoothing import isolation, mean_gaps
from mlw_plugins.scans.sums import label_sums

_PULL_IN = 2.0  # Times the median row's distance from the centre.


@kind("mlw", 1.0)
def _mlw(inputs: Inputs) -> Evidence:
    found = inputs.around_candidates
    return Evidence(found.largest, standard_scores(found.observed))


@kind("clump", 0.5)
def _clump(inputs: Inputs) -> Evidence | None:
    if not (clumps := inputs.around_candidates.clumps):
        return None
    chosen, priors, ratios = weigh_clumps(inputs.pool, clumps)
    evidence, scores = np.abs(ratios) + priors[:, None], np.zeros(len(inputs.candidates))
    best = np.argmax(evidence[:, 0])
    scores[chosen[best]] = IN_RULE
    return Evidence(log_sum(evidence, axis=0), scores)


@kind("shift", 2.0)  # The commonest drift.
def _shift(inputs: Inputs) -> Evidence:
    """The distance between the two means, after far rows are pulled in so that none can dominate."""
    pool = inputs.pool
    lengths = _lengths(pool.sketch.matrix)
    reach = _PULL_IN * float(np.median(lengths[lengths > 0])) if lengths.any() else 1.0
    current, total = pool.fold(partial(_sum_pulled_in, reach, pool.labellings.dense), "Means")
    m, n = pool.labellings.sizes
    return Evidence(np.linalg.norm(current - np.outer(total, n / len(pool)), axis=0) * np.sqrt(len(pool) / m / n))


def _sum_pulled_in(reach: float, dense: Dense, rows: Rows, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pulled = rows.matrix / np.maximum(1, _lengths(rows.matrix)[:, None] / np.float32(reach))
    return label_sums(pulled.T, words, dense), pulled.sum(axis=0, dtype=np.float64)


def _lengths(matrix: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", matrix, matrix))


@kind("density", 2.0)
def _density(inputs: Inputs) -> Evidence:
    isolated = isolation(inputs.graph)
    gaps = mean_gaps(inputs.pool, isolated)
    return Evidence(np.abs(gaps), np.sign(gaps[0]) * inputs.signs * isolated[inputs.places], inputs.is_wide)


@kind("neighbours", 1.5)
def _neighbours(inputs: Inputs) -> Evidence:
    return Evidence(inputs.smoothed.agreement)


@kind("share", 1.0)
def _share(inputs: Inputs) -> Evidence:
    nodes = inputs.graph.node_of_row[inputs.places]
    return Evidence(inputs.smoothed.peak, standard_scores(inputs.signs * inputs.smoothed.observed[nodes]))
