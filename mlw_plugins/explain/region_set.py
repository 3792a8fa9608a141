"""Thousands of balls and rules, for a model to choose from."""

import numpy as np

from mlw_plugins.compute.rings import inner_grid, ring_edges
from mlw_plugins.compute.sorting import sort_rows
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.explain.regions import Ball, Region, Rule
from mlw_plugins.runtime.jit import compiled
from mlw_plugins.scans.candidates import choose_candidates
from mlw_plugins.scans.centres import map_sorted
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.rules import choose_rules


class RegionSet:
    """Each is held as the packed set of the studied rows in it."""

    def __init__(
        self,
        pool: Pool,
        study: Rows,
        n_centres: int | None,
        n_pairs: int | None = None,
        known: np.ndarray | None = None,
    ) -> None:
        """``known`` are the squared distances from the first centres, and get sorted."""
        self._centres = choose_candidates(pool.tested if pool.whole else pool).matrix[:n_centres]
        self._conditions, self._parts = choose_rules(pool)
        if n_pairs is not None:
            singles, pairs = np.split(self._parts, [len(self._conditions)])
            self._parts = np.concatenate([singles, pool.rng("pairs").permutation(pairs)[:n_pairs]])
        grid = inner_grid(len(study))
        grid = np.append(grid[:-1:2], grid[-1])

        def balls(span: slice, ascending: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            edges = ring_edges(ascending, grid)
            return edges, _ball_bits(ascending, order, edges)

        tiles = [] if known is None else [balls(slice(len(known)), known, sort_rows(known))]
        if len(others := self._centres[0 if known is None else len(known) :]):
            tiles += map_sorted(pool.resources.workers, others, study.matrix, balls, "Regions")
        edges, ball_bits = zip(*tiles, strict=True)
        self._edges, met = np.concatenate(edges), self._conditions.bits(study.readings)
        self.bits = np.concatenate([met[self._parts[:, 0]] & met[self._parts[:, 1]], *ball_bits])

    def region(self, index: int) -> Region:
        if index < len(self._parts):
            return Rule(self._conditions[np.unique(self._parts[index])])
        centre, ring = divmod(index - len(self._parts), self._edges.shape[1])
        return Ball(self._centres[centre].copy(), float(self._edges[centre, ring]))


@compiled
def _ball_bits(ascending: np.ndarray, order: np.ndarray, edges: np.ndarray) -> np.ndarray:
    bits = np.zeros((edges.size, (order.shape[1] + 63) // 64), np.uint64)
    for c in range(len(edges)):
        i = 0
        for r in range(edges.shape[1]):
            at = c * edges.shape[1] + r
            if edges[c, r] == np.inf:
                break
            for word in range(bits.shape[1] if r else 0):
                bits[at, word] = bits[at - 1, word]
            while ascending[c, i] <= edges[c, r]:
                bits[at, order[c, i] >> 6] |= np.uint64(1) << np.uint64(order[c, i] & 63)
                i += 1
    return bits
