"""Statistics of the labels on a neighbour graph, under every labelling."""

from typing import NamedTuple

import numpy as np

from mlw_plugins.compute.counting import count_current
from mlw_plugins.compute.links import Links
from mlw_plugins.compute.simd import aligned
from mlw_plugins.permutation.labellings import WORD, unpack
from mlw_plugins.runtime.workers import steps
from mlw_plugins.scans.graph import Graph
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.sums import label_sums

_STEPS = 4
_PROBES = 256
_WORDS_AT_ONCE = 2


class Smoothed(NamedTuple):
    agreement: np.ndarray  # By labelling: how often neighbours share a sample, beyond chance.
    peak: np.ndarray  # By labelling: the largest smoothed label, in standard deviations.
    observed: np.ndarray  # By node: the mean smoothed label around it, which peaks well inside a surplus.


class _Walk:
    """Averaging over each node and its neighbours, by their rows. It does not depend on the labels."""

    def __init__(self, pool: Pool, graph: Graph) -> None:
        n_nodes, k = graph.neighbours.shape
        masses, nodes = np.bincount(graph.node_of_row, minlength=n_nodes), np.arange(n_nodes)
        self.masses, self._shares = masses.astype(np.float32)[:, None], (masses / len(pool)).astype(np.float32)
        self.per_root = 1 / np.sqrt(np.maximum(self.masses, 1))
        self.order, self.cuts = np.argsort(graph.node_of_row, kind="stable"), np.cumsum(masses)
        starts, ends = nodes.repeat(k), graph.neighbours.ravel()
        self.links = Links.of(starts, ends, np.ones(len(ends)), n_nodes)
        starts, ends = np.concatenate([starts, ends, nodes]), np.concatenate([ends, starts, nodes])
        self._step = Links.of(starts, ends, masses[ends] / np.bincount(starts, masses[ends]).clip(1)[starts], n_nodes)

        # Nodes differ in how much they average over, so each is judged by its spread under pure noise.
        def variances(words: np.ndarray) -> np.ndarray:
            smoothed = self.smooth(2 * unpack(words, len(words) * WORD) - 1)
            return np.einsum("ij,ij->i", smoothed, smoothed) / _PROBES

        probes = pool.rng("probes").integers(2**32, size=(_PROBES // WORD // 2, 2, n_nodes), dtype=np.uint32)
        self.spreads = np.sqrt(sum(pool.resources.workers.map(variances, list(probes), "Smoothing")))[:, None] + 1e-6

    def smooth(self, surpluses: np.ndarray) -> np.ndarray:
        values = np.multiply(surpluses, self.per_root, out=aligned(surpluses.shape, np.float32))
        for _ in steps(_STEPS, 1):
            values = self._step.times(values)
        return values - self._shares @ values

    def around(self, values: np.ndarray) -> np.ndarray:
        """One more step, for the observed labelling."""
        return self._step.times(values[:, :WORD])[:, 0].copy()


def smooth_labels(pool: Pool, graph: Graph) -> Smoothed:
    labellings, walk = pool.labellings, pool.keep(graph, lambda: _Walk(pool, graph))
    shared, n_words = walk.masses[:, 0] > 1, len(labellings.n_current) // WORD
    excess: np.ndarray = np.zeros(1, np.float32)
    if chances := labellings.dense.chances:
        excess = np.bincount(graph.node_of_row, chances.offsets(labellings.words)[:, 0], len(shared))[:, None]

    def measure(first_word: int) -> Smoothed:
        words = labellings.words[first_word : min(first_word + _WORDS_AT_ONCE, n_words)]
        shares = (labellings.n_current[first_word * WORD :][: len(words) * WORD] / len(pool)).astype(np.float32)
        if pool.exact:
            surpluses = unpack(words, len(shares))
        else:
            surpluses = np.diff(count_current(words, walk.order, walk.cuts), axis=0, prepend=0).astype(np.float32)
        surpluses -= walk.masses * shares + excess
        surpluses *= walk.per_root / np.sqrt(shares * (1 - shares))
        agreement = (surpluses * walk.links.times(surpluses)).sum(axis=0, dtype=np.float64)
        agreement += (np.square(surpluses[shared], dtype=np.float64) - 1).sum(axis=0) / 2
        smoothed = walk.smooth(surpluses) / walk.spreads
        return Smoothed(
            agreement, np.abs(smoothed).max(axis=0), walk.around(smoothed) if not first_word else np.empty(0)
        )

    parts = list(pool.resources.workers.map(measure, range(0, n_words, _WORDS_AT_ONCE), "Smoothing"))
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
    sums = label_sums(centred[None].astype(np.float32), labellings.words, labellings.dense)[0]
    return sums * np.sqrt(len(pool) / m / n)
