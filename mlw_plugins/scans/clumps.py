"""Small clusters that are far tighter than their surroundings. They are chosen without regard to sample."""

from typing import NamedTuple

import numpy as np

from mlw_plugins.compute.likelihood import entropy_table, labelled_log_ratios
from mlw_plugins.permutation.labellings import WORD
from mlw_plugins.scans.centres import RingedRows
from mlw_plugins.scans.pool import Pool

_FEWEST_ROWS, _MOST_ROWS, _MOST_SHARE = 6, 48, 0.005  # The larger limit applies. Other evidence sees bigger clusters.
_SURROUNDINGS = 3  # Times the clump's rows.
_TIED = 0.01  # Of the surroundings' squared radius, so that equal rows are not infinitely tight.
_CLUMPS = 16


class Clumps(NamedTuple):
    """The tightest ball around each centre."""

    tightness: np.ndarray
    inside: np.ndarray
    current: np.ndarray  # By centre and bit.


def tightest_balls(around: RingedRows) -> Clumps:
    """Tightness is how much farther out the ball must reach to hold three times its rows.

    It is weighed by the log of the rows, so that a whole cluster comes before its core.
    """
    inside, size, centres = around.counts.inside, around.labellings.n_rows, np.arange(len(around.edges))
    radii = np.maximum.accumulate(around.counts.farthest.clip(0), axis=1)
    n_rings = max(1, int(np.count_nonzero(inside <= max(_MOST_ROWS, _MOST_SHARE * size), axis=1).max()))
    own = inside[:, :n_rings]
    wider = np.argmax(inside[:, None] >= np.minimum(_SURROUNDINGS * own, size)[..., None], axis=2)
    outer = np.take_along_axis(radii, wider, 1) + np.float32(1e-30)
    growth = np.log(np.take_along_axis(inside, wider, 1) / own.clip(1)).clip(1)
    is_small = (own >= _FEWEST_ROWS) & (own <= max(_MOST_ROWS, _MOST_SHARE * size))
    tightness = -np.log(radii[:, :n_rings] / outer + _TIED) / growth * np.log(own.clip(1)) * is_small
    ring = np.argmax(tightness, axis=1)
    current = around.current[centres, :, ring].reshape(len(centres), around.current.shape[1] * WORD)
    return Clumps(tightness[centres, ring], own[centres, ring], current)


def weigh_clumps(pool: Pool, clumps: Clumps) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The tightest centres, their log prior weights, and their signed log likelihood ratios by labelling.

    Among thousands of balls, some hold one sample by chance. Among these few, hardly any do.
    """
    chosen, labellings = np.argsort(-clumps.tightness, kind="stable")[:_CLUMPS], pool.labellings
    counts = clumps.inside[chosen], clumps.current[chosen, : labellings.count]
    ratios = labelled_log_ratios(*counts, len(pool), labellings.sizes[1], entropy_table(len(pool)))
    return chosen, -np.log1p(np.arange(len(chosen))), ratios
