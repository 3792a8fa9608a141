"""The pool as seen from a few centres: every row sorted by distance or, for large pools, counted in rings."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np

from mlw_plugins.compute import balls, transport
from mlw_plugins.compute.counting import count_rings
from mlw_plugins.compute.distances import TIE_RATIO, MirroredPoints
from mlw_plugins.compute.histograms import counted_wasserstein, local_wasserstein, make_cumulative
from mlw_plugins.compute.kernels import Distances, Kernel, euclidean
from mlw_plugins.compute.rings import add_ring_counts, full_grid, group_words, place_rings, ring_edges
from mlw_plugins.compute.sorting import sort_rows
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.permutation.labellings import WORD, Labellings
from mlw_plugins.runtime.budget import RING_TILE_BYTES
from mlw_plugins.runtime.workers import Workers, centre_steps, steps
from mlw_plugins.scans.pool import Pool

Result = TypeVar("Result")
Metric = Callable[[np.ndarray], Distances]

_TILE_CELLS = 2**19, 2**21  # Small tiles stay in cache, but only a large one repays reading wide rows.
_COUNTED_ROWS = 16_384  # Their label words stay in cache.


@dataclass(frozen=True, eq=False)
class SortedRows:
    span: slice  # Which of the centres these are.
    ascending: np.ndarray
    order: np.ndarray
    labellings: Labellings

    def wasserstein(self, kernel: Kernel, p: float, records: np.ndarray | None = None) -> np.ndarray:
        return transport.wasserstein(kernel.shifted_values(self.ascending), self.order, self.labellings, p, records)

    def quick_wasserstein(self, kernel: Kernel, records: np.ndarray) -> np.ndarray:
        """By centre and labelling. A distance that cannot reach its labelling's record may be 0."""
        return self.wasserstein(kernel, 2, records)

    def balls(self, records: np.ndarray | None = None) -> balls.BallScan:
        parts = centre_steps(len(self.order), self.labellings.n_rows * self.labellings.count)
        return balls.BallScan.joined(
            [balls.scan_sorted(self.ascending[p], self.order[p], self.labellings) for p in parts]
        )


class RingCounts(NamedTuple):
    inside: np.ndarray
    current: np.ndarray
    nearest: np.ndarray
    farthest: np.ndarray


@dataclass(frozen=True, eq=False)
class RingedRows:
    span: slice
    edges: np.ndarray
    counts: RingCounts
    labellings: Labellings

    def wasserstein(self, kernel: Kernel, p: float, records: np.ndarray | None = None) -> np.ndarray:
        """Each ring's rows are taken as spread evenly between its nearest and its farthest."""
        inside, current, (starts, ends) = self.counts.inside, self.current, self._ends(kernel)
        if self.labellings.chances:
            make_cumulative(inside, current := current.copy())
        return counted_wasserstein(starts, ends, inside, current, self.labellings.count, float(p))

    def quick_wasserstein(self, kernel: Kernel, records: np.ndarray) -> np.ndarray:
        starts, ends = self._ends(kernel)
        return local_wasserstein(starts, ends, self.counts.inside, self.current)[..., : self.labellings.count]

    @cached_property
    def current(self) -> np.ndarray:
        return self.labellings.centred_whole(self.counts.current, self.counts.inside)

    def _ends(self, kernel: Kernel) -> list[np.ndarray]:
        nearest, farthest = self.counts[2:]
        return [kernel.values(np.where(nearest <= farthest, end, 0).astype(np.float64)) for end in (nearest, farthest)]

    def balls(self, records: np.ndarray | None = None) -> balls.BallScan:
        return balls.scan_counted(self.edges, self.counts.inside, self.current, self.labellings, records)


Surroundings = SortedRows | RingedRows


def map_centres(
    pool: Pool,
    centres: np.ndarray,
    measure: Callable[[Surroundings], Result],
    stage: str,
    metric: Metric = euclidean,
    *,
    are_candidates: bool = False,
    ringed: bool = False,
) -> Iterator[Result]:
    """Apply ``measure`` to the surroundings of each tile of ``centres``, in order and on all cores.

    The rings around the pool's usual candidates are kept for its later looks. ``ringed`` asks for rings in any pool.
    """
    labellings, workers = pool.labellings, pool.resources.workers
    if not pool.exact:
        return _map_streamed(pool, centres, measure, stage, metric)
    if not (pool.ringed or ringed):

        def sorted_rows(span: slice, ascending: np.ndarray, order: np.ndarray) -> Result:
            return measure(SortedRows(span, ascending, order, labellings))

        return map_sorted(workers, centres, pool.sketch.matrix, sorted_rows, stage, metric)

    def place_all() -> list[_HeldRings]:
        place = partial(_HeldRings.place, full_grid(len(pool)))
        return list(map_sorted(workers, centres, pool.sketch.matrix, place, "Rings", metric))

    tiles = pool.keep(("rings", metric), place_all) if are_candidates else place_all()
    step = max(4, RING_TILE_BYTES // (tiles[0].edges.shape[1] * len(labellings.words) * WORD * 4))
    parts = [(tile, part) for tile in tiles for part in steps(len(tile.edges), step)]
    return workers.map(lambda pair: measure(pair[0].counted(pair[1], labellings)), parts, stage)


@dataclass(frozen=True, eq=False)
class _HeldRings:
    """All that does not depend on the labels, for a tile of centres and rows in memory."""

    start: int
    order: np.ndarray
    edges: np.ndarray
    inside: np.ndarray
    nearest: np.ndarray
    farthest: np.ndarray

    @staticmethod
    def place(grid: np.ndarray, span: slice, ascending: np.ndarray, order: np.ndarray) -> "_HeldRings":
        (edges, inside), size = place_rings(ascending, grid), ascending.shape[1]
        firsts, centre = inside - np.diff(inside, prepend=0), np.arange(len(inside))[:, None]
        nearest = np.where(firsts < size, ascending[centre, firsts.clip(max=size - 1)], np.float32(np.inf))
        small = order.astype(np.min_scalar_type(size))
        return _HeldRings(span.start, small, edges, inside, nearest, ascending[centre, inside - 1])

    def counted(self, part: slice, labellings: Labellings) -> RingedRows:
        current = count_rings(labellings.words, self.order[part], self.inside[part])
        counts = RingCounts(self.inside[part], current, self.nearest[part], self.farthest[part])
        return RingedRows(slice(self.start + part.start, self.start + part.stop), self.edges[part], counts, labellings)


def _map_streamed(
    pool: Pool, centres: np.ndarray, measure: Callable[[Surroundings], Result], stage: str, metric: Metric
) -> Iterator[Result]:
    labellings = pool.labellings
    edges = _edges(pool, centres, metric)
    # The budget sets how many tiles of centres share a pass over the rows, but never a tile's shape.
    bytes_each = edges.shape[1] * len(labellings.words) * WORD * 4
    step = int(np.clip(RING_TILE_BYTES // bytes_each, 4, 128))
    batches = list(steps(len(centres), step * max(1, pool.resources.budget.for_counts // (step * bytes_each))))
    for number, batch in enumerate(batches, start=1):
        label = stage if len(batches) == 1 else f"{stage} ({number}/{len(batches)})"
        counts = pool.fold(partial(_count_rings, centres[batch], edges[batch], step, metric), label, _merge)
        tiles = [
            RingedRows(
                slice(batch.start + tile.start, batch.start + tile.stop),
                edges[batch][tile],
                RingCounts(*(part[tile] for part in counts)),
                labellings,
            )
            for tile in steps(len(counts.inside), min(step, 32))
        ]
        yield from pool.resources.workers.map(measure, tiles, label)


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
    cells = int(np.clip(2**15 * rows.shape[1], *_TILE_CELLS))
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


def _edges(pool: Pool, centres: np.ndarray, metric: Metric) -> np.ndarray:
    grid = full_grid(len(pool.sketch))

    def edges_of(span: slice, ascending: np.ndarray, order: np.ndarray) -> np.ndarray:
        # One more edge, just short of the nearest other row of the sketch, holds a cluster that the sketch missed.
        nearest = ascending[np.arange(len(ascending)), np.argmax(ascending > 0, axis=1)] / np.float32(TIE_RATIO)
        return np.sort(np.column_stack([nearest, ring_edges(ascending, grid)]), axis=1)

    return np.concatenate(
        list(map_sorted(pool.resources.workers, centres, pool.sketch.matrix, edges_of, "Rings", metric))
    )


def _count_rings(
    centres: np.ndarray, edges: np.ndarray, step: int, metric: Metric, rows: Rows, words: np.ndarray
) -> RingCounts:
    counts = RingCounts(
        np.zeros(edges.shape, np.int64),
        np.zeros((len(edges), len(words), edges.shape[1], WORD), np.int32),
        np.full(edges.shape, np.inf, np.float32),
        np.full(edges.shape, -np.inf, np.float32),
    )
    for part in steps(len(rows), _COUNTED_ROWS):
        measure_from, groups = metric(rows.matrix[part]), group_words(words[:, part])
        for tile in steps(len(centres), step):
            add_ring_counts(measure_from(centres[tile]), groups, edges[tile], *(total[tile] for total in counts))
    return counts


def _merge(a: RingCounts, b: RingCounts) -> RingCounts:
    extremes = np.minimum(a.nearest, b.nearest), np.maximum(a.farthest, b.farthest)
    return RingCounts(a.inside + b.inside, a.current + b.current, *extremes)
