"""A nearest-neighbour graph: on every row of an exact pool, or on anchors that stand for a large one."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mlw_plugins.compute.kernels import euclidean
from mlw_plugins.compute.neighbours import nearest_anchors, nearest_others
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.runtime.workers import Workers
from mlw_plugins.scans.centres import Metric, map_distances
from mlw_plugins.scans.pool import Pool

_NEIGHBOURS = 10
_ANCHORS = 4096


@dataclass(frozen=True, eq=False)
class Graph:
    neighbours: np.ndarray  # For each node, its nearest others.
    node_of_row: np.ndarray  # In the pool's order.
    squared_reaches: np.ndarray  # For each row, how far away its last neighbour is.


def n_neighbours(n_nodes: int) -> int:
    return min(_NEIGHBOURS, max(1, n_nodes // 4))


def pool_graph(pool: Pool, metric: Metric = euclidean) -> Graph:
    """The graph on all rows of an exact pool, or else on anchors."""
    return pool.keep(("graph", metric), partial(_row_graph, pool, metric)) if pool.exact else anchor_graph(pool)


def _row_graph(pool: Pool, metric: Metric) -> Graph:
    neighbours, reaches = neighbour_graph(pool.resources.workers, pool.sketch.matrix, n_neighbours(len(pool)), metric)
    return Graph(neighbours, np.arange(len(pool)), reaches)


def anchor_graph(pool: Pool) -> Graph:
    """Some rows of the sketch are the nodes, and every row belongs to the nearest of them."""
    return pool.keep("anchors", partial(_anchor_graph, pool))


def _anchor_graph(pool: Pool) -> Graph:
    anchors = pool.sketch.matrix[:_ANCHORS]
    k = n_neighbours(len(anchors))
    nodes, reaches = zip(*pool.map(partial(_place_block, anchors, k), "Neighbours"), strict=True)
    parts = np.array_split(anchors, 4)
    nearest = pool.resources.workers.map(lambda part: nearest_anchors(anchors, part, k + 1)[0], parts, "Neighbours")
    return Graph(np.concatenate(list(nearest))[:, 1:], np.concatenate(nodes), np.concatenate(reaches))


def _place_block(anchors: np.ndarray, k: int, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    nearest, reaches = nearest_anchors(anchors, rows.matrix, k + 1)
    return nearest[:, 0].copy(), reaches


def neighbour_graph(
    workers: Workers, shuffled: np.ndarray, k: int, metric: Metric = euclidean
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's k nearest other rows, and the squared distance to the k-th."""
    k = min(k, len(shuffled) - 1)
    tiles = map_distances(
        workers, shuffled, shuffled, lambda span, squared: nearest_others(squared, span.start, k), "Neighbours", metric
    )
    neighbours, reaches = zip(*tiles, strict=True)
    return np.concatenate(neighbours), np.concatenate(reaches)
