"""Finding the max-sliced Bures slices of a pool, and measuring a pool along them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlw_plugins.compute.bures_solvers import best_slice
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.methods.bures.spaces import SliceSpace
from mlw_plugins.permutation.labellings import Dense
from mlw_plugins.runtime.runners import LocalRunner
from mlw_plugins.runtime.workers import steps
from mlw_plugins.scans.pool import Pool

SIGNS = {"over": 1, "under": -1}  # Of the current root mean square less the reference's.

_TILE_ROWS = 1024
_ROUNDING = 1e-13  # Mean squares that differ by a smaller share are equal.


@dataclass(frozen=True, eq=False)
class Slices:
    """A column of weights on a space's features for each slice."""

    space: SliceSpace
    weights: np.ndarray

    def project(self, rows: Rows) -> np.ndarray:
        """Each row's coordinate along each slice, in the space's unit."""
        tiles = steps(len(rows), _TILE_ROWS)
        return np.concatenate([self.space.features(rows.matrix[tile]) @ self.weights for tile in tiles])


def find_slices(pool: Pool, space: SliceSpace, sides: Sequence[str], solver: str) -> Slices:
    """The best slice for each side, under the observed labelling."""
    width = (space.features(pool.sketch.matrix[:1]) if space.basis is None else space.basis).shape[1]
    moments = _with_fewer_threads(pool, 32 * width**2).fold(
        partial(_sum_products, space, pool.source.n_reference), "Second moments"
    )
    moments = [products / size for products, size in zip(moments, np.bincount(pool.is_current), strict=True)]

    def solve(side: str) -> np.ndarray:
        return best_slice(solver, *moments[:: -SIGNS[side]])

    weights = np.column_stack(list(pool.resources.workers.map(solve, sides, "Slices")))
    return Slices(
        SliceSpace(space.features, None, space.unit), weights if space.basis is None else space.basis @ weights
    )


def root_mean_square_gaps(pool: Pool, slices: Slices) -> np.ndarray:
    """Along each slice and under each labelling, the current root mean square less the reference's."""
    # Taking out a typical square keeps the sums accurate when the origin is far away.
    typical = np.median(slices.project(pool.sketch[:65]) ** 2, axis=0)
    current, total = pool.fold(partial(_sum_squares, slices, typical, pool.labellings.dense), "Testing")
    m, n = pool.labellings.sizes
    excesses = np.array([(total[:, None] - current) / m, current / n])
    squares = np.maximum(excesses + typical[:, None], 0)
    gaps = excesses[1] - excesses[0]
    distinct = np.abs(gaps) > _ROUNDING * (squares.sum(axis=0) + typical[:, None])
    return slices.space.unit * np.divide(gaps, np.sqrt(squares).sum(axis=0), out=np.zeros_like(gaps), where=distinct)


def _with_fewer_threads(pool: Pool, bytes_each: int) -> Pool:
    """Each thread holds matrices of second moments, which the budget's count of threads does not allow for."""
    resources = pool.resources
    n_jobs = max(1, resources.budget.for_rows // bytes_each)
    if n_jobs >= resources.workers.n_jobs or not resources.runner.is_local:
        return pool
    return replace(pool, resources=replace(resources, runner=LocalRunner(replace(resources.workers, n_jobs=n_jobs))))


def _sum_products(space: SliceSpace, n_reference: int, rows: Rows, words: np.ndarray) -> tuple[np.ndarray, ...]:
    sums: list[np.ndarray] = []
    for tile in steps(len(rows), _TILE_ROWS):
        features, is_current = space.features(rows.matrix[tile]), rows.ids[tile] >= n_reference
        coordinates = features if space.basis is None else features @ space.basis
        products = [part.T @ part for part in (coordinates[~is_current], coordinates[is_current])]
        sums = [np.add(a, b, out=a) for a, b in zip(sums, products, strict=True)] if sums else products
    return tuple(sums)


def _sum_squares(
    slices: Slices, typical: np.ndarray, dense: Dense, rows: Rows, words: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    squares = slices.project(rows) ** 2 - typical
    current = np.zeros((len(typical), dense.count))
    for tile in steps(len(rows), _TILE_ROWS):
        current += squares[tile].T @ dense(words[:, tile])
    return current, squares.sum(axis=0)
