"""Distances from centres to rows in memory, tile by tile and on all cores."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

import numpy as np

from mlw_plugins.compute.distances import MirroredPoints, count_numbers
from mlw_plugins.compute.kernels import FEW_ROWS, Distances, distances_among_first, euclidean, median_distance
from mlw_plugins.compute.sorting import sort_rows
from mlw_plugins.runtime.workers import Workers, steps
from mlw_plugins.scans.pool import Pool

Result = TypeVar("Result")
Metric = Callable[[np.ndarray], Distances]

_TILE_CELLS = 2**19, 2**21  # Small tiles stay in cache, but only a large one repays reading wide rows.


def map_sorted(
    workers: Workers,
    centres: np.ndarray,
    rows: np.ndarray,
    use: Callable[[slice, np.ndarray, np.ndarray], Result],
    stage: str,
    metric: Metric = euclidean,
) -> Iterator[Result]:
    """``use(span, ascending squared distances, order)`` for each tile of centres, on rows held in memory."""
    return map_distances(
        workers, centres, rows, lambda span, squared: use(span, squared, sort_rows(squared)), stage, metric
    )


def map_distances(
    workers: Workers,
    centres: np.ndarray,
    rows: np.ndarray,
    use: Callable[[slice, np.ndarray], Result],
    stage: str,
    metric: Metric = euclidean,
) -> Iterator[Result]:
    """``use(span, squared distances)`` for each tile of centres, on rows held in memory."""
    cells = int(np.clip(2**13 * count_numbers(rows[:256]), *_TILE_CELLS))
    tiles = list(steps(len(centres), min(256, max(1, cells // len(rows)), max(32, -(-len(centres) // 4)))))
    measure_tile = _tile_distances(centres, rows, tiles, metric)
    return workers.map(lambda span: use(span, measure_tile(span)), tiles, stage)


def _tile_distances(
    centres: np.ndarray, rows: np.ndarray, tiles: list[slice], metric: Metric
) -> Callable[[slice], np.ndarray]:
    if centres is rows and metric is euclidean:
        return MirroredPoints(rows, tiles).squared_from_tile
    measure_from = metric(rows)
    return lambda span: measure_from(centres[span])


def map_sketch(
    pool: Pool, centres: np.ndarray, use: Callable[[slice, np.ndarray], Result], stage: str, metric: Metric
) -> Iterator[Result]:
    """`map_distances` to the sketch's rows. If those are few, the distances among them are taken only once."""
    if centres is pool.sketch.matrix and metric is euclidean and len(centres) <= FEW_ROWS:
        squared, tiles = _head_distances(pool), list(steps(len(centres), FEW_ROWS // 2))
        return pool.resources.workers.map(lambda span: use(span, squared[span]), tiles, stage)
    return map_distances(pool.resources.workers, centres, pool.sketch.matrix, use, stage, metric)


def _head_distances(pool: Pool) -> np.ndarray:
    return pool.keep("head distances", partial(distances_among_first, pool.sketch.matrix))


def pool_bandwidth(pool: Pool) -> float:
    return pool.keep("bandwidth", lambda: median_distance(pool.sketch.matrix, _head_distances(pool)))
