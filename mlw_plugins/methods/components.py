"""The kinds of evidence that `Fused` combines."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mlw_plugins.data.rows import Rows
from mlw_plugins.engine.graph import Graph, anchor_graph, n_neighbours
from mlw_plugins.engine.kernels import Kernel
from mlw_plugins.engine.levels import scan_levels
from mlw_plugins.engine.neighbours import nearest_others
from mlw_plugins.engine.pool import Pool
from mlw_plugins.engine.rules import scan_rules
from mlw_plugins.engine.smoothing import isolation, mean_gaps, smooth_labels
from mlw_plugins.engine.sums import kernel_sums, label_sums
from mlw_plugins.engine.survey import survey
from mlw_plugins.engine.views import SortedView, View

_WHITENED_LANDMARKS = 128
_RIDGE = 1e-4  # Of the largest variance.
_PULL_IN = 2.0  # Times the median row's distance from the centre.
_IN_RULE = 8.0  # Lying in the best rule outweighs any likely standard score.


@dataclass(frozen=True, eq=False)
class Component:
    statistics: np.ndarray  # By labelling.
    guide: np.ndarray | None = None  # By candidate, if the evidence has a place: higher is more likely in it.


def gather(pool: Pool, candidates: Rows, kernel: Kernel) -> dict[str, Component]:
    signs = np.where(candidates.ids >= pool.run.n_reference, 1, -1)
    distances, graph = _landmark_distances(pool, candidates, kernel)
    means = {"shift": _shift(pool), "shape": _shape(pool, kernel)}
    columns = _rules(pool, candidates, signs) | _levels(pool, candidates, signs)
    return distances | means | _on_graph(pool, graph, candidates, signs) | columns


def _standard_scores(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)


def _landmark_distances(pool: Pool, candidates: Rows, kernel: Kernel) -> tuple[dict[str, Component], Graph]:
    """MLW at two bandwidths, and the neighbour graph, which an exact pool reads off the same sorted distances."""
    kernels = {"mlw": kernel, "narrow_mlw": kernel.scaled(0.5)}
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


def _shift(pool: Pool) -> Component:
    """The distance between the two means, after far rows are pulled in so that none can dominate."""
    lengths = np.linalg.norm(pool.sketch.matrix, axis=1)
    reach = _PULL_IN * float(np.median(lengths[lengths > 0])) if lengths.any() else 1.0
    current, total = pool.fold(partial(_sum_pulled_in, reach, pool.n_labellings), "Means")
    m, n = pool.labellings.sizes
    return Component(np.linalg.norm(current - np.outer(total, n / len(pool)), axis=0) * np.sqrt(len(pool) / m / n))


def _sum_pulled_in(reach: float, count: int, rows: Rows, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pulled = rows.matrix / np.maximum(1, np.linalg.norm(rows.matrix, axis=1, keepdims=True) / np.float32(reach))
    return label_sums(pulled.T, words, count), pulled.sum(axis=0, dtype=np.float64)


def _shape(pool: Pool, kernel: Kernel) -> Component:
    """Hotelling's statistic on random landmarks. Whitening lets subtle functions of the rows count."""
    sums = kernel_sums(pool, pool.sketch.matrix[:_WHITENED_LANDMARKS], kernel, products=True)
    variances, vectors = np.linalg.eigh(sums.covariance)
    (m, n), variances = pool.labellings.sizes, variances.clip(0)
    squares = (vectors.T @ sums.differences) ** 2 * (m / len(pool) * n)
    return Component(np.sqrt(1 / (variances + _RIDGE * variances[-1] + 1e-30) @ squares))


def _on_graph(pool: Pool, graph: Graph, candidates: Rows, signs: np.ndarray) -> dict[str, Component]:
    if not np.ptp(pool.sketch.matrix, axis=0).any():  # Among equal rows the graph is pure noise.
        return dict.fromkeys(("density", "neighbours", "share"), Component(np.zeros(pool.n_labellings), 0.0 * signs))
    places = np.arange(len(pool)) if pool.exact else np.searchsorted(pool.ids, candidates.ids)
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


def _levels(pool: Pool, candidates: Rows, signs: np.ndarray) -> dict[str, Component]:
    """The largest standardised chi-square among the columns with many levels, if there are any."""
    if not (scans := scan_levels(pool)):
        return {}
    scores = np.array([scan.chi_squares / scan.spread for scan in scans])
    best = scans[np.argmax(scores[:, 0])]
    at = np.searchsorted(best.readings, np.nan_to_num(candidates.readings[:, best.column], nan=-1))
    surpluses = (best.n_current - best.sizes * pool.is_current.mean())[at] / np.sqrt(best.sizes[at])
    return {"levels": Component(scores.max(axis=0), _standard_scores(signs * surpluses))}
