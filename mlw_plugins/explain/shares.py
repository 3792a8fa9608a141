"""A region's share of each sample and of each window, and the gap that it proves."""

from collections.abc import Sequence

import numpy as np

from mlw_plugins.compute.balls import OVER
from mlw_plugins.explain.regions import Located, unpack_rows
from mlw_plugins.scans.pool import Pool


def sample_shares(pool: Pool, bits: np.ndarray) -> tuple[float, float]:
    """Of the reference and of the current data."""
    return pool.shares(unpack_rows(bits, len(pool)))


def usual_range(pool: Pool, bits: np.ndarray) -> tuple[float, float] | None:
    """The least and the greatest share of a reference window. With contexts, as if each had the current mix."""
    if pool.windows is None:
        return None
    inside, windows = unpack_rows(bits, len(pool)), pool.windows.codes[pool.ids]
    if pool.design.contexts is None:
        shares = (np.bincount(windows, inside) / np.bincount(windows))[1:]
    else:
        strata, before = pool.strata[windows > 0], windows > 0
        rates = np.bincount(strata, inside[before]) / np.bincount(strata).clip(1)
        surpluses = np.bincount(windows[before], inside[before] - rates[strata])[1:] / np.bincount(windows)[1:]
        shares = (pool.shares(inside)[0] + surpluses).clip(0, 1)
    return float(shares.min()), float(shares.max())


def surplus(pool: Pool, bits: np.ndarray) -> float:
    """The current share less the reference's, or less the nearest that is usual."""
    reference, current = sample_shares(pool, bits)
    return current - float(np.clip(current, *(usual_range(pool, bits) or (reference, reference))))


def is_borne_out(pool: Pool, found: Located) -> bool:
    """Whether the shares that will be shown agree with the evidence, which may have been weighed otherwise."""
    return surplus(pool, found.bits) * (1 if found.side == OVER else -1) > 0


def widest_gap(pool: Pool, findings: Sequence[Located]) -> float:
    """Total variation is at least the gap in any set: a finding, or all those of one direction."""
    sets = [finding.bits for finding in findings]
    sides = {finding.side for finding in findings}
    sets += [np.bitwise_or.reduce([f.bits for f in findings if f.side == side]) for side in sides]
    return max((abs(surplus(pool, bits)) for bits in sets), default=0.0)
