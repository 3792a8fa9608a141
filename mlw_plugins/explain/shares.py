"""A region's share of each sample, and the gap that it proves."""

from collections.abc import Sequence

import numpy as np

from mlw_plugins.compute.balls import OVER
from mlw_plugins.explain.regions import Located, unpack_rows
from mlw_plugins.scans.pool import Pool


def sample_shares(pool: Pool, bits: np.ndarray) -> tuple[float, float]:
    """Of the reference and of the current data."""
    return pool.shares(unpack_rows(bits, len(pool)))


def surplus(pool: Pool, bits: np.ndarray) -> float:
    """The current share less the reference's."""
    reference, current = sample_shares(pool, bits)
    return current - reference


def is_borne_out(pool: Pool, found: Located) -> bool:
    """Whether the shares that will be shown agree with the evidence, which may have been weighed otherwise."""
    return surplus(pool, found.bits) * (1 if found.side == OVER else -1) > 0


def widest_gap(pool: Pool, findings: Sequence[Located]) -> float:
    """Total variation is at least the gap in any set: a finding, or all those of one direction."""
    sets = [finding.bits for finding in findings]
    sides = {finding.side for finding in findings}
    sets += [np.bitwise_or.reduce([f.bits for f in findings if f.side == side]) for side in sides]
    return max((abs(surplus(pool, bits)) for bits in sets), default=0.0)
