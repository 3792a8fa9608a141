"""Shrinking a ball that spans separate clusters to the nearest one, since each deserves a finding."""

import numpy as np

from mlw_plugins.compute.balls import OVER
from mlw_plugins.compute.likelihood import entropy_table, signed_log_ratios
from mlw_plugins.scans.pool import Pool


def first_cluster(
    pool: Pool, squared: np.ndarray, squared_radius: float, side: int, bar: float, unrelated: float = np.inf
) -> float:
    """The new squared radius, from the ``squared`` distances of the pool's sketch. The cluster must exceed ``bar``.

    Rows beyond the squared distance ``unrelated`` are another cluster, whether or not a clear gap shows it.
    """
    is_current = pool.sketch.ids >= pool.source.n_reference
    inside = np.flatnonzero(squared <= squared_radius)
    inside = inside[np.argsort(squared[inside])]
    distances, ranks = np.sqrt(squared[inside].astype(np.float64)), np.arange(1, len(inside))
    with np.errstate(divide="ignore", invalid="ignore"):
        jumps = np.log(distances[1:] / distances[:-1])
    # On a line, chance alone makes a jump of j at rank r with probability exp(-j r).
    clear = np.isfinite(jumps) & (jumps > 0.2) & (jumps * ranks > 9) & (ranks > 0.15 * len(inside))
    if len(ranks) and squared[inside[-1]] > unrelated:
        gaps = np.diff(distances) * (distances[:-1] ** 2 <= unrelated) * (distances[1:] ** 2 > unrelated / 2)
        clear[np.argmax(gaps)] |= gaps.max() > 0
    size, n_current = len(is_current), int(is_current.sum())
    inner = signed_log_ratios(ranks, np.cumsum(is_current[inside[:-1]]), size, n_current, entropy_table(size))
    # Evidence grows with the rows, but a sketch's may be luck, so it is scaled up cautiously.
    clear &= (1 if side == OVER else -1) * inner * np.sqrt(len(pool) / size) > bar
    if not clear.any():
        return squared_radius
    at = int(np.argmax(clear))
    return float(distances[at : at + 2].mean() ** 2)
