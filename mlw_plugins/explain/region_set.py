"""Thousands of balls and rules, for a model to choose from."""

from collections.abc import Iterator

import numpy as np

from mlw_plugins.compute.rings import Rings, inner_grid, place_rings
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.explain.regions import Ball, Region, Rule
from mlw_plugins.runtime.jit import compiled
from mlw_plugins.scans.candidates import choose_candidates
from mlw_plugins.scans.centres import candidate_rings
from mlw_plugins.scans.distances import map_distances
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.rules import choose_rules

_Balls = tuple[np.ndarray, np.ndarray]  # Their edges by centre, and each one's packed rows.
_WIDEST = 0.6  # Of the rows. A larger ball is better told by what lies outside it.


class RegionSet:
    """Each is held as the packed set of the studied rows in it."""

    def __init__(self, pool: Pool, study: Rows, n_centres: int | None, n_pairs: int | None = None) -> None:
        candidates = choose_candidates(pool.tested if pool.whole else pool).matrix
        self._centres = candidates[:n_centres]
        self._conditions, self._parts = choose_rules(pool)
        if n_pairs is not None:
            singles, pairs = np.split(self._parts, [len(self._conditions)])
            self._parts = np.concatenate([singles, pool.rng("pairs").permutation(pairs)[:n_pairs]])
        has_rings = pool.exact and pool.ringed and pool.tested is pool
        tiles = (
            _tested_balls(pool, candidates, n_centres, study) if has_rings else _new_balls(pool, self._centres, study)
        )
        edges, ball_bits = zip(*tiles, strict=True)
        self._edges, met = np.concatenate(edges), self._conditions.bits_of(study)
        self.bits = np.concatenate([met[self._parts[:, 0]] & met[self._parts[:, 1]], *ball_bits])

    def region(self, index: int) -> Region:
        if index < len(self._parts):
            return Rule(self._conditions[np.unique(self._parts[index])])
        centre, ring = divmod(index - len(self._parts), self._edges.shape[1])
        return Ball(self._centres[centre].copy(), float(self._edges[centre, ring]))


def _tested_balls(pool: Pool, candidates: np.ndarray, n_centres: int | None, study: Rows) -> Iterator[_Balls]:
    """From the rings that the test has placed, which are twice as fine as a model needs."""
    places, stop = np.full(len(pool), -1, np.int32), n_centres or len(candidates)
    places[pool.places(study.ids)] = np.arange(len(study))
    tiles = [
        Rings(*(each[: stop - span.start] for each in rings))
        for span, rings in candidate_rings(pool, candidates)
        if span.start < stop
    ]
    return pool.resources.workers.map(lambda rings: _balls(rings, places, len(study), 2), tiles, "Regions")


def _new_balls(pool: Pool, centres: np.ndarray, study: Rows) -> Iterator[_Balls]:
    grid, places = inner_grid(len(study)), np.arange(len(study), dtype=np.int32)
    grid = np.append(grid[:-1:2], grid[-1])

    def place(span: slice, squared: np.ndarray) -> _Balls:
        return _balls(place_rings(squared, grid), places, len(study), 1)

    return map_distances(pool.resources.workers, centres, study.matrix, place, "Regions")


def _balls(rings: Rings, places: np.ndarray, size: int, step: int) -> _Balls:
    """Every ``step``-th ball, by the rows' ``places`` among those that are studied."""
    edges, inside = rings.edges[:, :-1:step], rings.inside[:, :-1:step]
    inside = np.where(np.isfinite(edges) & (inside <= _WIDEST * len(places)), inside, 0)
    bits = np.zeros((*edges.shape, -(-size // 64)), np.uint64)
    _set_bits(rings.order.astype(np.int32, copy=False), inside, places, bits)
    return edges, bits.reshape(edges.size, bits.shape[2])


@compiled
def _set_bits(orders: np.ndarray, inside: np.ndarray, places: np.ndarray, bits: np.ndarray) -> None:
    for c in range(len(orders)):
        start, order = 0, orders[c]
        for r in range(inside.shape[1]):
            own = bits[c, r]
            if r > 0 and inside[c, r] > 0:
                for word in range(len(own)):
                    own[word] = bits[c, r - 1, word]
            for i in range(start, inside[c, r]):
                place = np.int64(places[np.uint32(order[np.uint64(i)])])
                if place >= 0:
                    own[np.uint64(place >> 6)] |= np.uint64(1) << np.uint64(place & 63)
            start = inside[c, r]
