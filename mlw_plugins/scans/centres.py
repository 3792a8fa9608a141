"""The pool as seen from a few centres: every row sorted by distance or, for large pools, counted in rings."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from mlw_plugins.compute import balls, transport
from mlw_plugins.compute.counting import count_rings, group_words
from mlw_plugins.compute.distances import TIE_RATIO
from mlw_plugins.compute.histograms import counted_wasserstein, local_wasserstein, make_cumulative
from mlw_plugins.compute.kernels import Kernel, euclidean
from mlw_plugins.compute.rings import Rings, fill_rings, full_grid, inner_grid, place_rings
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.permutation.labellings import WORD, Labellings
from mlw_plugins.runtime.budget import RING_TILE_BYTES
from mlw_plugins.runtime.workers import steps
from mlw_plugins.scans.distances import Metric, map_distances, map_sketch, map_sorted
from mlw_plugins.scans.pool import Pool

Result = TypeVar("Result")

_COUNTED_ROWS, _COUNTED_CENTRES = 16_384, 32  # Their label words and distances stay in cache.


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
        labellings, rings = self.labellings, place_rings(self.ascending, inner_grid(self.labellings.n_rows))
        groups, scans = group_words(labellings.words), []
        for part in steps(len(self.order), _counted_at_once(rings.edges, labellings)):
            current = count_rings(groups, len(labellings.words), self.order[part], rings.inside[part])
            scans.append(balls.scan_counted(rings.edges[part], rings.inside[part], current, labellings, records))
        return balls.BallScan.joined(scans)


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

    tiles = candidate_rings(pool, centres, metric) if are_candidates else _held_rings(pool, centres, metric)
    groups = group_words(labellings.words)

    def counted(tile: tuple[slice, Rings]) -> list[Result]:
        (span, rings), results = tile, []
        for part in steps(len(rings.edges), _counted_at_once(rings.edges, labellings)):
            counts = _counted(Rings(*(each[part] for each in rings)), groups, len(labellings.words))
            own = slice(span.start + part.start, span.start + part.stop)
            results.append(measure(RingedRows(own, rings.edges[part], counts, labellings)))
        return results

    return chain.from_iterable(workers.map(counted, tiles, stage))


def candidate_rings(pool: Pool, candidates: np.ndarray, metric: Metric = euclidean) -> list[tuple[slice, Rings]]:
    """The rings around an exact pool's usual candidates, tile by tile. They serve every look, and the explanation."""
    return pool.keep(("rings", metric), partial(_held_rings, pool, candidates, metric))


def _held_rings(pool: Pool, centres: np.ndarray, metric: Metric) -> list[tuple[slice, Rings]]:
    grid, small = full_grid(len(pool)), np.min_scalar_type(len(pool))

    def place(span: slice, squared: np.ndarray) -> tuple[slice, Rings]:
        rings = place_rings(squared, grid)
        return span, rings._replace(order=rings.order.astype(small))

    return list(map_sketch(pool, centres, place, "Rings", metric))


def _counted_at_once(edges: np.ndarray, labellings: Labellings, most: int = 4 * _COUNTED_CENTRES) -> int:
    """The centres whose counts make a tile."""
    return int(np.clip(RING_TILE_BYTES // (edges.shape[1] * len(labellings.words) * WORD * 4), 4, most))


def _map_streamed(
    pool: Pool, centres: np.ndarray, measure: Callable[[Surroundings], Result], stage: str, metric: Metric
) -> Iterator[Result]:
    labellings = pool.labellings
    edges = _edges(pool, centres, metric)
    # The budget sets how many tiles of centres share a pass over the rows, but never a tile's shape.
    bytes_each = edges.shape[1] * len(labellings.words) * WORD * 4
    step = _counted_at_once(edges, labellings, _COUNTED_CENTRES * (4 if pool.is_wide else 1))
    batches = list(steps(len(centres), step * max(1, pool.resources.budget.for_counts // (step * bytes_each))))
    for number, batch in enumerate(batches, start=1):
        label = stage if len(batches) == 1 else f"{stage} ({number}/{len(batches)})"
        counts = pool.fold(partial(_count_rings, centres[batch], edges[batch], step, metric), label, _merge_tiles)
        spans = (slice(batch.start + own.start, batch.start + own.stop) for own in steps(len(edges[batch]), step))
        tiles = [RingedRows(span, edges[span], own, labellings) for span, own in zip(spans, counts, strict=True)]
        yield from pool.resources.workers.map(measure, tiles, label)


def _edges(pool: Pool, centres: np.ndarray, metric: Metric) -> np.ndarray:
    grid = full_grid(len(pool.sketch))

    def edges_of(span: slice, squared: np.ndarray) -> np.ndarray:
        # One more edge, just short of the nearest other row of the sketch, holds a cluster that the sketch missed.
        nearest = np.nan_to_num(squared.min(axis=1, where=squared > 0, initial=np.inf), posinf=0)
        return np.sort(np.column_stack([nearest / np.float32(TIE_RATIO), place_rings(squared, grid).edges]), axis=1)

    tiles = map_distances(pool.resources.workers, centres, pool.sketch.matrix, edges_of, "Rings", metric)
    return np.concatenate(list(tiles))


def _count_rings(
    centres: np.ndarray, edges: np.ndarray, step: int, metric: Metric, rows: Rows, words: np.ndarray
) -> list[RingCounts]:
    parts = [(metric(rows.matrix[part]), group_words(words[:, part])) for part in steps(len(rows), _COUNTED_ROWS)]
    counts = []
    for tile in steps(len(centres), step):
        rings = ((fill_rings(measure_from(centres[tile]), edges[tile]), groups) for measure_from, groups in parts)
        counts.append(reduce(_merge, (_counted(own, groups, len(words)) for own, groups in rings)))
    return counts


def _counted(rings: Rings, groups: np.ndarray, n_words: int) -> RingCounts:
    current = count_rings(groups, n_words, rings.order, rings.inside)
    return RingCounts(rings.inside, current, rings.nearest, rings.farthest)


def _merge_tiles(a: list[RingCounts], b: list[RingCounts]) -> list[RingCounts]:
    return list(map(_merge, a, b))


def _merge(a: RingCounts, b: RingCounts) -> RingCounts:
    extremes = np.minimum(a.nearest, b.nearest), np.maximum(a.farthest, b.farthest)
    return RingCounts(a.inside + b.inside, a.current + b.current, *extremes)
