"""Statistics of the labels on a neighbour graph, under every labelling."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from mlw_plugins.compute.counting import count_current
from mlw_plugins.permutation.labellings import WORD
from mlw_plugins.runtime.workers import steps
from mlw_plugins.scans.graph import Graph
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.sums import label_sums

_STEPS = 4
_PROBES = 256
_WORDS_AT_ONCE = 4


class Smoothed(NamedTuple):
    agreement: np.ndarray  # By labelling: how often neighbours share a sample, beyond chance.
    peak: np.ndarray  # By labelling: the largest smoothed label, in standard deviations.
    observed: np.ndarray  # By node: the smoothed label, positive where current rows prevail.


def smooth_labels(pool: Pool, graph: Graph) -> Smoothed:
    labellings, (n_nodes, k) = pool.labellings, graph.neighbours.shape
    masses = np.bincount(graph.node_of_row, minlength=n_nodes)
    roots = np.sqrt(masses).astype(np.float32)[:, None]
    edges = np.ones(n_nodes * k, np.float32), graph.neighbours.ravel(), np.arange(0, n_nodes * k + 1, k)
    links = sparse.csr_matrix(edges, shape=(n_nodes, n_nodes))
    weights = (links + links.T + sparse.identity(n_nodes)) @ sparse.diags(masses.astype(np.float64))
    walk = (sparse.diags(1 / np.maximum(weights @ np.ones(n_nodes), 1)) @ weights).astype(np.float32).tocsr()
    order, cuts = np.argsort(graph.node_of_row, kind="stable"), np.cumsum(masses)

    def smooth(surpluses: np.ndarray) -> np.ndarray:
        values = surpluses / np.maximum(roots, 1)
        for _ in steps(_STEPS, 1):
            values = walk @ values
        return values - (masses / len(pool)).astype(np.float32) @ values

    # Nodes differ in how much they average over, so each is judged by its spread under pure noise.
    noise = pool.rng("probes").standard_normal((_PROBES // 64, n_nodes, 64), dtype=np.float32)
    variances = pool.resources.workers.map(
        lambda probes: np.square(smooth(probes)).mean(axis=1), list(noise), "Smoothing"
    )
    spreads = np.sqrt(np.mean(list(variances), axis=0))[:, None] + np.float32(1e-6)

    def measure(first_word: int) -> Smoothed:
        words = labellings.words[first_word : first_word + _WORDS_AT_ONCE]
        shares = labellings.n_current[first_word * WORD :][: len(words) * WORD] / len(pool)
        counts = np.diff(count_current(words, order, cuts), axis=0, prepend=0)
        surpluses = ((counts - masses[:, None] * shares) / np.sqrt(shares * (1 - shares))).astype(np.float32)
        surpluses /= np.maximum(roots, 1)
        agreement = np.einsum("ij,ij->j", surpluses, links @ surpluses, dtype=np.float64)
        agreement += (np.square(surpluses[masses > 1], dtype=np.float64) - 1).sum(axis=0) / 2
        smoothed = smooth(surpluses) / spreads
        return Smoothed(agreement, np.abs(smoothed).max(axis=0), smoothed[:, 0].copy())

    parts = list(pool.resources.workers.map(measure, range(0, len(labellings.words), _WORDS_AT_ONCE), "Smoothing"))
    agreement, peak, _ = (np.concatenate(values)[: labellings.count] for values in zip(*parts, strict=True))
    return Smoothed(agreement, peak, parts[0].observed)


def isolation(graph: Graph) -> np.ndarray:
    """Each row's distance to its last neighbour, standardised, on a scale that tames heavy tails."""
    reaches = np.sqrt(graph.squared_reaches.astype(np.float64))
    if not reaches.any():
        return reaches
    values = np.log1p(reaches / np.median(reaches[reaches > 0]))
    # Rows that are all equally isolated differ only by rounding, which must not be magnified.
    return (values - values.mean()) / values.std() if values.std() > 1e-3 else np.zeros(len(values))


def mean_gaps(pool: Pool, centred: np.ndarray) -> np.ndarray:
    """For values that sum to 0: the current mean less the reference mean, in standard errors, by labelling."""
    labellings, (m, n) = pool.labellings, pool.labellings.sizes
    sums = label_sums(centred[None].astype(np.float32), labellings.words, labellings.count)[0]
    return sums * np.sqrt(len(pool) / m / n)
