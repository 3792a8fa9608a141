"""A nearest-neighbour graph: on every row of an exact pool, or on anchors that stand for a large one."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from mlw_plugins.compute.distances import squared_between
from mlw_plugins.compute.kernels import euclidean
from mlw_plugins.compute.neighbours import nearest_anchors, nearest_others
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.runtime.workers import Workers
from mlw_plugins.scans.distances import Metric, map_distances, map_sketch
from mlw_plugins.scans.pool import Pool

_NEIGHBOURS = 10
_ANCHORS = 2048
_SHORTLISTED_ROWS, _AXES = 1024, 48


@dataclass(frozen=True, eq=False)
class Graph:
    neighbours: np.ndarray  # For each node, its nearest others, in no order.
    node_of_row: np.ndarray  # In the pool's order.
    squared_reaches: np.ndarray  # For each row, how far away its last neighbour is.


def n_neighbours(n_nodes: int) -> int:
    return min(_NEIGHBOURS, max(1, n_nodes // 4))


def pool_graph(pool: Pool, metric: Metric = euclidean) -> Graph:
    """The graph on all rows of an exact pool, or else on anchors."""
    return pool.keep(("graph", metric), partial(_row_graph, pool, metric)) if pool.exact else anchor_graph(pool)


def _row_graph(pool: Pool, metric: Metric) -> Graph:
    workers, rows, k = pool.resources.workers, pool.sketch.matrix, n_neighbours(len(pool))
    if pool.is_wide and pool.ringed and metric is euclidean and len(pool) > _SHORTLISTED_ROWS:
        pool.notes.approximations.append(f"Neighbours were shortlisted along the rows' {_AXES} main axes.")
        neighbours, reaches = _shortlisted_graph(workers, rows, k, pool.rng("axes"))
    else:
        neighbours, reaches = _joined(map_sketch(pool, rows, partial(_nearest, k), "Neighbours", metric))
    return Graph(neighbours, np.arange(len(pool)), reaches)


def main_axes(shuffled: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Orthonormal rows that roughly span the directions in which the rows vary most."""
    head = shuffled[:512] - shuffled[:512].mean(axis=0)
    head /= np.linalg.norm(head, axis=1, keepdims=True) + np.float32(1e-30)  # No wild row may set the axes.
    axes = rng.standard_normal((_AXES, head.shape[1]), dtype=np.float32)
    for _ in range(2):
        axes = np.linalg.qr(head.T @ (head @ axes.T))[0].T
    return axes


def _shortlisted_graph(
    workers: Workers, shuffled: np.ndarray, k: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The k nearest among each row's 2k nearest in a projection. A tight cluster stays tight in any."""
    projected = shuffled @ main_axes(shuffled, rng).T

    def choose(span: slice, squared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shortlist = nearest_others(squared, span.start, 2 * k)[0]
        true = squared_between(shuffled[span], shuffled, shortlist)
        return np.take_along_axis(shortlist, np.argsort(true, kind="stable")[:, :k], 1), np.sort(true)[:, k - 1]

    return _joined(map_distances(workers, projected, projected, choose, "Neighbours"))


def anchor_graph(pool: Pool) -> Graph:
    """Some rows of the sketch are the nodes, and every row belongs to the nearest of them."""
    return pool.keep("anchors", partial(_anchor_graph, pool))


def _anchor_graph(pool: Pool) -> Graph:
    anchors = pool.sketch.matrix[:_ANCHORS]
    k = n_neighbours(len(anchors))
    nodes, reaches = zip(*pool.map(partial(_place_block, anchors, k), "Neighbours"), strict=True)
    neighbours = neighbour_graph(pool.resources.workers, anchors, k)[0]
    return Graph(neighbours, np.concatenate(nodes), np.concatenate(reaches))


def _place_block(anchors: np.ndarray, k: int, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    return nearest_anchors(anchors, rows.matrix, k + 1)


def neighbour_graph(workers: Workers, shuffled: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's k nearest other rows, and the squared distance to the k-th."""
    return _joined(map_distances(workers, shuffled, shuffled, partial(_nearest, k), "Neighbours"))


def _nearest(k: int, span: slice, squared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return nearest_others(squared, span.start, min(k, squared.shape[1] - 1))


def _joined(tiles: Iterator[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    neighbours, reaches = zip(*tiles, strict=True)
    return np.concatenate(neighbours), np.concatenate(reaches)
