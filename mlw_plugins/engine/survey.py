"""One set of distances from the candidates, shared between a method and the search for regions."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from mlw_plugins.data.rows import Rows
from mlw_plugins.engine.balls import BallScan
from mlw_plugins.engine.candidates import choose_candidates
from mlw_plugins.engine.kernels import euclidean_ruler
from mlw_plugins.engine.pool import Pool
from mlw_plugins.engine.views import MakeRuler, View, sweep

Result = TypeVar("Result")


def survey(pool: Pool, centres: np.ndarray, measure: Callable[[View], Result], ruler: MakeRuler) -> list[Result]:
    """Like `sweep`, but where the explanation will need the same views, its balls are scanned on the way."""
    shared = pool.run.explain and pool.name == "all" and ruler is euclidean_ruler
    if not (shared and np.array_equal(centres, choose_candidates(pool).matrix)):
        return list(sweep(pool, centres, measure, "Landmarks", ruler))
    results, scans = zip(*sweep(pool, centres, lambda view: (measure(view), view.balls()), "Landmarks"), strict=True)
    pool.remember("balls", lambda: BallScan.joined(scans))
    return list(results)


def scan_balls(pool: Pool, centres: Rows) -> BallScan:
    return BallScan.joined(list(sweep(pool, centres.matrix, lambda view: view.balls(), "Regions")))


def candidate_balls(pool: Pool) -> BallScan:
    """The balls around the usual candidates."""
    return pool.remember("balls", lambda: scan_balls(pool, choose_candidates(pool)))
