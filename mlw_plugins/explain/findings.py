"""From many overlapping significant regions to a few that each say something new."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlw_plugins.explain.regions import Ball, Region, count_among, evidence_among

MOST_FINDINGS = 10
_MOST_BALLS_IN_A_RULE = 4


class Peeled(NamedTuple):
    index: int
    evidence: float  # Positive where current rows are over-represented.


def peel(
    regions: Sequence[Region], bits: np.ndarray, everyone: np.ndarray, is_current: np.ndarray, bar: float
) -> list[Peeled]:
    """Take the strongest region, set its rows aside, and repeat while anything exceeds ``bar``.

    Setting rows aside matters: a surplus in one place is a shortfall everywhere else, which would
    otherwise be reported as a second drift.
    """
    overall = evidence_among(bits, everyone, is_current)
    is_ball = np.array([isinstance(region, Ball) for region in regions])
    left = everyone.copy()
    found: list[Peeled] = []
    while len(found) < MOST_FINDINGS:
        strength = _strength(bits, left, is_current, overall)
        best = int(np.argmax(strength))
        if strength[best] <= bar:
            break
        picks = [best] if is_ball[best] else _balls_behind(best, bits, left, is_current, overall, is_ball, bar)
        for pick in picks:
            evidence = np.sign(overall[pick]) * _strength(bits, left, is_current, overall)[pick]
            if not any(
                evidence * earlier.evidence > 0 and _overlap(bits, pick, earlier.index) > 0.5 for earlier in found
            ):
                found.append(Peeled(pick, float(evidence)))
            left &= ~bits[pick]
    return sorted(found, key=lambda peeled: -abs(peeled.evidence))[:MOST_FINDINGS]


def _strength(bits: np.ndarray, left: np.ndarray, is_current: np.ndarray, overall: np.ndarray) -> np.ndarray:
    """A region must stand out the same way among all rows and among those left, and gets the weaker score."""
    return np.minimum(np.sign(overall) * evidence_among(bits, left, is_current), np.abs(overall))


def _overlap(bits: np.ndarray, a: int, b: int) -> float:
    """The share of the smaller region that lies in the other."""
    sizes_a, shared = count_among(bits[[a]], bits[a], bits[b])
    sizes_b, _ = count_among(bits[[b]], bits[b], bits[b])
    return float(shared[0] / min(sizes_a[0], sizes_b[0]))


def _balls_behind(
    rule: int,
    bits: np.ndarray,
    left: np.ndarray,
    is_current: np.ndarray,
    overall: np.ndarray,
    is_ball: np.ndarray,
    bar: float,
) -> list[int]:
    """Separate balls that account for a rule, or else the rule. Unrelated clusters can share a column's tail."""
    needed = 0.9 * _strength(bits, left, is_current, overall)[rule]
    usable, picks = is_ball & (overall * overall[rule] > 0), []
    while usable.any() and len(picks) < _MOST_BALLS_IN_A_RULE:
        whole = _strength(bits, left, is_current, overall)
        within = np.where(usable, np.minimum(whole, _strength(bits & bits[rule], left, is_current, overall)), 0)
        pick = int(np.argmax(within))
        if within[pick] <= 0 or whole[pick] <= bar:
            break
        picks.append(pick)
        if (needed := needed - whole[pick]) <= 0:
            return picks
        left = left & ~bits[pick]
        usable &= ~(bits & bits[pick]).any(axis=1)
    return [rule]
