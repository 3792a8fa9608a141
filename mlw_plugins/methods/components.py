"""The kinds of evidence that `Fused` combines."""

from dataclasses import dataclass

import numpy as np

from mlw_plugins.data.rows import Rows
from mlw_plugins.engine.graph import Graph, anchor_graph, n_neighbours
from mlw_plugins.engine.kernels import Kernel
from mlw_plugins.engine.neighbours import nearest_others
from mlw_plugins.engine.pool import Pool
from mlw_plugins.engine.rules import scan_rules
from mlw_plugins.engine.smoothing import isolation, mean_gaps, smooth_labels
from mlw_plugins.engine.sums import kernel_sums
from mlw_plugins.engine.survey import survey
from mlw_plugins.engine.views import SortedView, View

_WHITENED_LANDMARKS = 128
_RIDGES = {"shift": 1e-2, "shape": 1e-4}  # Of the largest variance.
_IN_RULE = 8.0  # Lying in the best rule outweighs any likely standard score.


@dataclass(frozen=True, eq=False)
class Component:
    statistics: np.ndarray  # By labelling.
    guide: np.ndarray | None = None  # By candidate, if the evidence has a place: higher is more likely in it.


def gather(pool: Pool, candidates: Rows, kernel: Kernel) -> dict[str, Component]:
    signs = np.where(candidates.ids >= pool.run.n_reference, 1, -1)
    distances, graph = _landmark_distances(pool, candidates, kernel)
    return (
        distances
        | _whitened_means(pool, kernel)
        | _on_graph(pool, graph, candidates, signs)
        | _rules(pool, candidates, signs)
    )


def _standard_scores(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)


def _landmark_distances(pool: Pool, candidates: Rows, kernel: Kernel) -> tuple[dict[str, Component], Graph]:
    """MLW at two bandwidths, and the neighbour graph, which an exact pool reads off the same sorted distances."""
    kernels = {"mlw": kernel, "cluster": kernel.scaled(0.5)}
    records, k = {name: np.zeros(pool.n_labellings) for name in kernels}, n_neighbours(len(pool))

    def measure(view: View) -> list[np.ndarray]:
        distances = [view.wasserstein(kernels[name], 2, records[name]) for name in kernels]
        found = [
            np.column_stack([part[:, 0] for part in distances]),
            np.array([[part.max(axis=0) for part in distances]]),
        ]
        if isinstance(view, SortedView):
            found += [nearest_others(view.ascending, view.order, view.span.start, k), view.ascending[:, k].copy()]
        return found

    tiles = survey(pool, candidates.matrix, measure, kernel.ruler)
    observed, largest, *nearest = map(np.concatenate, zip(*tiles, strict=True))
    graph = Graph(nearest[0], np.arange(len(pool)), nearest[1]) if pool.exact else anchor_graph(pool)
    named = zip(kernels, largest.max(axis=0), observed.T, strict=True)
    return {name: Component(statistics, _standard_scores(seen)) for name, statistics, seen in named}, graph


def _whitened_means(pool: Pool, kernel: Kernel) -> dict[str, Component]:
    """Hotelling's statistic on random landmarks. A smaller ridge lets subtler functions of the rows count."""
    sums = kernel_sums(pool, pool.sketch.matrix[:_WHITENED_LANDMARKS], kernel, products=True)
    variances, vectors = np.linalg.eigh(sums.covariance)
    (m, n), variances = pool.labellings.sizes, variances.clip(0)
    squares = (vectors.T @ sums.differences) ** 2 * (m / len(pool) * n)
    return {
        name: Component(np.sqrt(1 / (variances + ridge * variances[-1] + 1e-30) @ squares))
        for name, ridge in _RIDGES.items()
    }


def _on_graph(pool: Pool, graph: Graph, candidates: Rows, signs: np.ndarray) -> dict[str, Component]:
    if not np.ptp(pool.sketch.matrix, axis=0).any():  # Among equal rows the graph is pure noise.
        return dict.fromkeys(("density", "neighbours", "share"), Component(np.zeros(pool.n_labellings), 0.0 * signs))
    places = np.arange(len(pool)) if pool.exact else candidates.ids
    isolated, smoothed = isolation(graph), smooth_labels(pool, graph)
    gaps = mean_gaps(pool, isolated)
    return {
        "density": Component(np.abs(gaps), np.sign(gaps[0]) * signs * isolated[places]),
        "neighbours": Component(smoothed.agreement),
        "share": Component(smoothed.peak, _standard_scores(signs * smoothed.observed[graph.node_of_row[places]])),
    }


def _rules(pool: Pool, candidates: Rows, signs: np.ndarray) -> dict[str, Component]:
    scan = scan_rules(pool)
    single = scan.parts[:, 0] == scan.parts[:, 1]
    components = {}
    for name, chosen, records in (("column", single, scan.single_records), ("pair", ~single, scan.pair_records)):
        guide = np.zeros(len(candidates))
        if chosen.any():
            best = np.argmax(np.abs(scan.evidence) * chosen)
            inside = scan.conditions[scan.parts[best]].met_by(candidates.readings)
            guide = _IN_RULE * (inside & (signs * scan.evidence[best] > 0))
        components[name] = Component(records, guide)
    return components
