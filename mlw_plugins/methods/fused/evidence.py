"""The kinds of evidence that `Fused` combines."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from mlw_plugins.compute.balls import OVER
from mlw_plugins.compute.distances import squared_to
from mlw_plugins.compute.kernels import Kernel
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.permutation.labellings import Dense
from mlw_plugins.scans.centres import Surroundings
from mlw_plugins.scans.graph import Graph, pool_graph
from mlw_plugins.scans.levels import scan_levels
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.rules import scan_rules
from mlw_plugins.scans.segments import scan_segments
from mlw_plugins.scans.shared_balls import map_candidates
from mlw_plugins.scans.smoothing import Smoothed, isolation, mean_gaps, smooth_labels
from mlw_plugins.scans.sums import kernel_sums, label_sums
from mlw_plugins.scans.topics import scan_topics

_WHITENED_LANDMARKS = 128
_RIDGE = 1e-4  # Of the largest variance.
_PULL_IN = 2.0  # Times the median row's distance from the centre.
_IN_RULE = 8.0  # Lying in the best rule outweighs any likely standard score.


@dataclass(frozen=True, eq=False)
class Evidence:
    statistics: np.ndarray  # By labelling.
    candidate_scores: np.ndarray | None = None  # If the evidence has a place: higher is more likely in it.


@dataclass(frozen=True, eq=False)
class Inputs:
    """What the kinds of evidence are computed from. Work that several share is done once."""

    pool: Pool
    candidates: Rows
    kernel: Kernel

    @cached_property
    def signs(self) -> np.ndarray:
        return np.where(self.candidates.ids >= self.pool.source.n_reference, 1, -1)

    @cached_property
    def transport(self) -> list[Evidence]:
        """MLW at two bandwidths."""
        kernels, records = (self.kernel, self.kernel.scaled(0.5)), np.zeros((2, self.pool.n_labellings))

        def measure(around: Surroundings) -> tuple[np.ndarray, np.ndarray]:
            distances = around.quick_wasserstein(kernels, records)
            return distances[:, :, 0].T.copy(), distances.max(axis=1)[None]

        tiles = map_candidates(self.pool, self.candidates.matrix, measure, self.kernel.metric)
        observed, largest = map(np.concatenate, zip(*tiles, strict=True))
        return [Evidence(largest[:, at].max(axis=0), _standard_scores(observed[:, at])) for at in range(2)]

    @property
    def graph(self) -> Graph:
        return pool_graph(self.pool, self.kernel.metric)

    @cached_property
    def smoothed(self) -> Smoothed:
        graph, rows = self.graph, self.pool.sketch.matrix
        if (rows[1] == rows[0]).all() and (rows == rows[0]).all():  # Among equal rows the graph is pure noise.
            zeros = np.zeros(self.pool.n_labellings)
            return Smoothed(zeros, zeros, np.zeros(len(graph.neighbours)))
        return smooth_labels(self.pool, graph)

    @property
    def places(self) -> np.ndarray:
        """The candidates' places in the pool."""
        return self.pool.places(self.candidates.ids)


Compute = Callable[[Inputs], Evidence | None]  # None where the kind does not apply to the data.


class Kind(NamedTuple):
    weight: float
    compute: Compute


KINDS: dict[str, Kind] = {}


def kind(name: str, weight: float) -> Callable[[Compute], Kind]:
    """Register a kind of evidence. Its name is a key of ``DriftResult.components``."""
    return lambda compute: KINDS.setdefault(name, Kind(weight, compute))


def gather(pool: Pool, candidates: Rows, kernel: Kernel) -> dict[str, Evidence]:
    inputs = Inputs(pool, candidates, kernel)
    return {name: found for name, each in KINDS.items() if (found := each.compute(inputs))}


def _standard_scores(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)


@kind("mlw", 0.5)  # The two bandwidths split one vote.
def _mlw(inputs: Inputs) -> Evidence:
    return inputs.transport[0]


@kind("narrow_mlw", 0.5)
def _narrow_mlw(inputs: Inputs) -> Evidence:
    return inputs.transport[1]


@kind("shift", 3.0)  # The commonest drift.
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


@kind("shape", 1.0)
def _shape(inputs: Inputs) -> Evidence:
    """Hotelling's statistic on random landmarks. Whitening lets subtle functions of the rows count."""
    pool = inputs.pool
    sums = kernel_sums(pool, pool.sketch.matrix[:_WHITENED_LANDMARKS], inputs.kernel, products=True)
    variances, vectors = np.linalg.eigh(sums.covariance)
    (m, n), variances = pool.labellings.sizes, variances.clip(0)
    squares = (vectors.T @ sums.differences) ** 2 * (m / len(pool) * n)
    return Evidence(np.sqrt(1 / (variances + _RIDGE * variances[-1] + 1e-30) @ squares))


@kind("density", 1.0)
def _density(inputs: Inputs) -> Evidence:
    isolated = isolation(inputs.graph)
    gaps = mean_gaps(inputs.pool, isolated)
    return Evidence(np.abs(gaps), np.sign(gaps[0]) * inputs.signs * isolated[inputs.places])


@kind("neighbours", 1.0)
def _neighbours(inputs: Inputs) -> Evidence:
    return Evidence(inputs.smoothed.agreement)


@kind("share", 1.0)
def _share(inputs: Inputs) -> Evidence:
    nodes = inputs.graph.node_of_row[inputs.places]
    return Evidence(inputs.smoothed.peak, _standard_scores(inputs.signs * inputs.smoothed.observed[nodes]))


@kind("column", 1.0)
def _column(inputs: Inputs) -> Evidence:
    return _best_rule(inputs, is_pair=False)


@kind("pair", 0.5)
def _pair(inputs: Inputs) -> Evidence:
    return _best_rule(inputs, is_pair=True)


def _best_rule(inputs: Inputs, is_pair: bool) -> Evidence:
    scan, scores = scan_rules(inputs.pool), np.zeros(len(inputs.candidates))
    if (chosen := (scan.parts[:, 0] != scan.parts[:, 1]) == is_pair).any():
        best = np.argmax(np.abs(scan.evidence) * chosen)
        inside = scan.conditions[scan.parts[best]].met_by(inputs.candidates.readings)
        scores = _IN_RULE * (inside & (inputs.signs * scan.evidence[best] > 0))
    return Evidence(scan.pair_records if is_pair else scan.single_records, scores)


@kind("levels", 1.0)
def _levels(inputs: Inputs) -> Evidence | None:
    """The largest standardised chi-square among the columns with many levels."""
    if not (scans := scan_levels(inputs.pool)):
        return None
    scores = np.array([scan.chi_squares / scan.spread for scan in scans])
    best = scans[np.argmax(scores[:, 0])]
    at = np.searchsorted(best.readings, np.nan_to_num(inputs.candidates.readings[:, best.column], nan=-1))
    surpluses = (best.n_current - best.sizes * inputs.pool.is_current.mean())[at] / np.sqrt(best.sizes[at])
    return Evidence(scores.max(axis=0), _standard_scores(inputs.signs * surpluses))


@kind("topic", 30.0)  # The other kinds see far less among texts or images.
def _topic(inputs: Inputs) -> Evidence | None:
    """Where only text, images or an embedding is compared: a group of alike rows that one sample has more of."""
    return _topics(inputs) if inputs.pool.source.encoder.is_only_vectors else None


@kind("column_topic", 0.5)
def _column_topic(inputs: Inputs) -> Evidence | None:
    """The same beside other columns, where it must not take their weight."""
    encoder = inputs.pool.source.encoder
    return _topics(inputs) if encoder.vector_blocks and not encoder.is_only_vectors else None


def _topics(inputs: Inputs) -> Evidence:
    scans = scan_topics(inputs.pool)
    best = max(scans, key=lambda scan: scan.strengths.max())
    centre, side = np.unravel_index(np.argmax(best.strengths), best.strengths.shape)
    squared = squared_to(best.centres[centre], best.smoother.of(inputs.candidates))
    is_inside = (squared <= best.balls.squared_radii[centre, side]) & ((inputs.signs > 0) == (side == OVER))
    statistics = np.logaddexp.reduce([scan.statistics for scan in scans], axis=0)
    return Evidence(statistics, _IN_RULE * is_inside * (2 - squared / max(squared[is_inside].max(initial=0), 1e-9)))


@kind("within", 3.0)
def _within(inputs: Inputs) -> Evidence | None:
    """With contexts, the columns' ranks within them. Distances would mostly tell the contexts apart."""
    return Evidence(scan_segments(inputs.pool).overall) if inputs.pool.design.contexts else None


@kind("segment", 5.0)  # No other kind sees one small segment.
def _segment(inputs: Inputs) -> Evidence | None:
    """The same in the one segment where it is strongest."""
    if not (contexts := inputs.pool.design.contexts) or len((scan := scan_segments(inputs.pool)).codes) < 2:
        return None
    is_inside = contexts.segments[inputs.candidates.ids] == scan.codes[np.argmax(scan.statistics[:, 0])]
    return Evidence(scan.statistics.max(axis=0), _IN_RULE * is_inside)
