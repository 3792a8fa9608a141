"""Rows that may become landmarks, chosen without regard to sample."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mlw_plugins.data.rows import Rows
from mlw_plugins.engine.neighbours import nearest_anchors, neighbour_graph
from mlw_plugins.engine.pool import Pool
from mlw_plugins.errors import InputError

_COVER_NEIGHBOURS = 10
_FEWEST_ANCHORS, _MOST_ANCHORS = 768, 1536
_FAR_ROWS, _FAR_CANDIDATES, _FAR_NEIGHBOURS = 2048, 128, 4


@dataclass(frozen=True, eq=False)
class Cells:
    """Anchors, and the nearest one to each row of the pool."""

    anchors: Rows
    of_row: np.ndarray
    squared: np.ndarray


def choose_candidates(pool: Pool, n_candidates: int | str | None = "auto") -> Rows:
    """A random few if a number is given; otherwise every row of an exact pool, or a cover of a large one."""
    if n_candidates is not None and not isinstance(n_candidates, str):
        if n_candidates > len(pool.sketch) and not pool.exact:
            raise InputError(
                f"n_candidates={n_candidates} is more than the {len(pool.sketch)} rows from which the linear form "
                "draws them. Ask for fewer, use 'auto', or set approximate=False."
            )
        return pool.sketch[:n_candidates]
    return pool.sketch if pool.exact else pool.remember("cover", partial(_cover_pool, pool))


def cells(pool: Pool) -> Cells:
    return pool.remember("cells", partial(_find_cells, pool))


def _find_cells(pool: Pool) -> Cells:
    covering = _cover(pool, pool.sketch, _COVER_NEIGHBOURS)[:_MOST_ANCHORS]
    others = np.setdiff1d(np.arange(len(pool.sketch)), covering)[: max(0, _FEWEST_ANCHORS - len(covering))]
    anchors = pool.sketch[np.sort(np.concatenate([covering, others]))]
    of_row, squared = zip(*pool.map(partial(_assign, anchors.matrix), "Placing rows"), strict=True)
    return Cells(anchors, np.concatenate(of_row), np.concatenate(squared))


def _assign(anchors: np.ndarray, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    return nearest_anchors(anchors, rows.matrix)


def _cover_pool(pool: Pool) -> Rows:
    """The anchors, and a few of the rows farthest from them: a cluster in a small batch can miss the sketch."""
    found, rng = cells(pool), pool.rng("far rows")
    remoteness = found.squared * rng.uniform(1, 1.01, len(pool))
    far = np.argpartition(-remoteness, min(_FAR_ROWS, len(pool) - 1))[:_FAR_ROWS]
    far = rng.permutation(np.sort(far[remoteness[far] > 0]))
    candidates = found.anchors
    if len(far) > 1:
        rows = pool.rows(pool.ids[far])
        covering = _cover(pool, rows, _FAR_NEIGHBOURS)
        # A cluster is dense, or at least remote, so half are chosen on each count.
        remotest = covering[np.argsort(-remoteness[far[covering]])]
        half = _FAR_CANDIDATES // 2
        candidates = candidates.followed_by(rows[np.union1d(covering[:half], remotest[:half])])
    pool.run.approximations.append(
        f"Landmarks were sought among {len(candidates):,} candidates that cover the {len(pool):,} rows."
    )
    return candidates


def _cover(pool: Pool, shuffled: Rows, k: int) -> np.ndarray:
    """Rows such that every row is one of them or has one among its k nearest, the densest first.

    A cluster of more than k rows that are each other's neighbours therefore gets one.
    """
    neighbours, reaches = neighbour_graph(pool.run.workers, shuffled.matrix, k)
    # Where rows repeat, one copy stands for all of them.
    repeated = np.flatnonzero(reaches == 0)
    firsts = repeated[np.unique(shuffled.matrix[repeated], axis=0, return_index=True)[1]]
    chosen = np.zeros(len(shuffled), dtype=bool)
    chosen[firsts] = True
    by_density = np.argsort(reaches, kind="stable")
    for row in by_density[len(repeated) :]:
        chosen[row] = not chosen[neighbours[row]].any()
    return by_density[chosen[by_density]]
