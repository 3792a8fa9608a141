"""Rows that may become landmarks, chosen without regard to sample."""

from functools import partial

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.notes import note
from mlw_plugins.compute.distances import squared_between
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.runtime.budget import MOST_HELD_CANDIDATES
from mlw_plugins.scans.graph import anchor_graph, neighbour_graph, pool_graph
from mlw_plugins.scans.pool import Pool

_COVER_NEIGHBOURS = 10
_FEWEST, _MOST_COVERING = 512, 768
_FAR_ROWS, _FAR_CANDIDATES, _FAR_NEIGHBOURS = 2048, 128, 4
_TIGHT_CANDIDATES, _TIGHT_NEIGHBOURS = 32, 3


def choose_candidates(pool: Pool, n_candidates: int | str | None = "auto") -> Rows:
    """A random few if a number is given; otherwise every row, or where rings are counted, rows that cover the pool."""
    if n_candidates is not None and not isinstance(n_candidates, str):
        if n_candidates > len(pool.sketch) and not pool.exact:
            cause = "{n_candidates=} is more than the {most} rows from which the linear form draws them."
            cure = "Ask for fewer, use 'auto', or set {approximate=False}."
            raise InputError(note("too-many", cause, cure, n_candidates=int(n_candidates), most=len(pool.sketch)))
        return pool.sketch[:n_candidates]
    if pool.exact and not (pool.ringed and len(pool) > _most_held(pool)):
        return pool.sketch
    return pool.keep("candidates", partial(_choose_from_graph if pool.exact else _cover_pool, pool))


def _most_held(pool: Pool) -> int:
    return MOST_HELD_CANDIDATES // (2 if pool.is_wide else 1)


def _choose_from_graph(pool: Pool) -> Rows:
    """The most isolated rows; those that are denser than all their neighbours; and then random ones.

    Any cluster whose rows are each other's neighbours has a densest row. A smaller one is isolated, if it is far.
    """
    graph, count = pool_graph(pool), _most_held(pool)
    by_density = np.argsort(graph.squared_reaches, kind="stable")
    ranks = np.argsort(by_density)
    peaks = by_density[(ranks < ranks[graph.neighbours].min(axis=1))[by_density]]
    peaks = peaks[np.sort(np.unique(pool.sketch.matrix[peaks].sum(axis=1), return_index=True)[1])][: count * 5 // 8]
    wanted = np.concatenate([by_density[-count // 8 :], peaks, np.arange(count)])
    return _noted(pool, pool.sketch[np.sort(pd.unique(wanted)[:count])])


def _cover_pool(pool: Pool) -> Rows:
    """A cover of the sketch, and a few of the most isolated rows: a cluster in a small batch can miss the sketch."""
    graph = neighbour_graph(pool.resources.workers, pool.sketch.matrix, _COVER_NEIGHBOURS)
    covering = np.union1d(_cover(pool.sketch, *graph)[:_MOST_COVERING], _tight_rows(pool.sketch, graph[0]))
    others = np.setdiff1d(np.arange(len(pool.sketch)), covering)[: max(0, _FEWEST - len(covering))]
    candidates, rng = pool.sketch[np.sort(np.concatenate([covering, others]))], pool.rng("far rows")
    remoteness = anchor_graph(pool).squared_reaches * rng.uniform(1, 1.01, len(pool))
    far = np.argpartition(-remoteness, min(_FAR_ROWS, len(pool) - 1))[:_FAR_ROWS]
    far = rng.permutation(np.sort(far[(remoteness[far] > 0) & ~np.isin(pool.ids[far], candidates.ids)]))
    if len(far) > 1:
        rows = pool.rows(pool.ids[far])
        covering = _cover(rows, *neighbour_graph(pool.resources.workers, rows.matrix, _FAR_NEIGHBOURS))
        # A cluster is dense, or at least remote, so half are chosen on each count.
        remotest = covering[np.argsort(-remoteness[far[covering]])]
        half = _FAR_CANDIDATES // 2
        candidates = Rows.joined([candidates, rows[np.union1d(covering[:half], remotest[:half])]])
    return _noted(pool, candidates)


def _noted(pool: Pool, candidates: Rows) -> Rows:
    if pool.tested is pool:  # The other's candidates only serve the row scores.
        text = f"Landmarks were sought among {len(candidates):,} candidates that cover the {len(pool):,} rows."
        pool.notes.approximations.append(text)
    return candidates


def _tight_rows(shuffled: Rows, neighbours: np.ndarray) -> np.ndarray:
    """Rows whose first few neighbours are much nearer than the last, as in a cluster too small for the cover."""
    squared = np.sort(squared_between(shuffled.matrix, shuffled.matrix, neighbours), axis=1)
    near = squared[:, min(_TIGHT_NEIGHBOURS, squared.shape[1]) - 1]
    return np.argsort((near + 1e-12) / (squared[:, -1] + 1e-12), kind="stable")[:_TIGHT_CANDIDATES]


def _cover(shuffled: Rows, neighbours: np.ndarray, reaches: np.ndarray) -> np.ndarray:
    """Rows such that every row is one of them or has one among its k nearest, the densest first.

    A cluster of more than k rows that are each other's neighbours therefore gets one.
    """
    # Where rows repeat, one copy stands for all of them.
    repeated = np.flatnonzero(reaches == 0)
    firsts = repeated[np.unique(shuffled.matrix[repeated], axis=0, return_index=True)[1]]
    chosen, by_density = set(firsts.tolist()), np.argsort(reaches, kind="stable")
    others = by_density[len(repeated) :]
    for row, own in zip(others.tolist(), neighbours[others].tolist(), strict=True):
        if chosen.isdisjoint(own):
            chosen.add(row)
    return by_density[np.isin(by_density, list(chosen))]
