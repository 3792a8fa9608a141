"""One set of distances from the candidates, shared between a method and the search for regions."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from mlw_plugins.compute.balls import BallScan
from mlw_plugins.compute.kernels import euclidean
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.scans.candidates import choose_candidates
from mlw_plugins.scans.centres import Surroundings, map_centres
from mlw_plugins.scans.distances import Metric
from mlw_plugins.scans.pool import Pool

Result = TypeVar("Result")


def map_candidates(
    pool: Pool, centres: np.ndarray, measure: Callable[[Surroundings], Result], metric: Metric
) -> list[Result]:
    """Like `map_centres`, but where the explanation will need the same distances, its balls are scanned on the way."""
    usual = pool.name == "all" and (pool.explained or pool.ringed)
    usual = usual and np.array_equal(centres, choose_candidates(pool).matrix)
    run = partial(map_centres, pool, centres, stage="Landmarks", metric=metric, are_candidates=usual)
    if not (usual and pool.explained and metric is euclidean):
        return list(run(measure))
    records = np.zeros(len(pool.labellings.n_current))
    results, scans = zip(*run(lambda around: (measure(around), around.balls(records))), strict=True)
    pool.remember("balls", lambda: BallScan.joined(scans))
    return list(results)


def scan_balls(pool: Pool, centres: Rows) -> BallScan:
    return BallScan.joined(list(map_centres(pool, centres.matrix, lambda around: around.balls(), "Regions")))


def candidate_balls(pool: Pool) -> BallScan:
    """The balls around the usual candidates."""
    return pool.remember("balls", lambda: scan_balls(pool, choose_candidates(pool)))
