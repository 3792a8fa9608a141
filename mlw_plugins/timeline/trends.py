"""When a region's drift began and how it moves, from its share of each window."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

_STANDS_OUT = 2.0  # Standard errors.
_VISIBLE = 0.05  # Of the widest gap. With enough rows, a line that looks flat still moves significantly.
_RECENT = 3  # Windows.


class Share(NamedTuple):
    """Of ``n`` rows' membership of a region."""

    n: int
    mean: float
    variance: float

    @classmethod
    def of(cls, inside: np.ndarray) -> "Share":
        return cls(len(inside), float(inside.mean()), float(inside.var()))

    def moved(self, by: float) -> "Share":
        return self._replace(mean=self.mean + by)


def course(
    shares: Mapping[int, Share],
    usual: Share,
    found_in: Collection[int],
    drifted: Collection[int],
    reference_share: float,
    usual_range: tuple[float, float] | None,
) -> tuple[int, str]:
    """Return a `TrackedRegion`'s ``began`` and ``trend``.

    ``shares`` are by tested window, in order. ``usual`` is the reference's own, and ``reference_share`` is that at the
    mix of contexts for which ``usual_range`` holds.
    """
    tested, found = list(shares), shares[min(found_in)]
    widest = max(abs(share.mean - usual.mean) for share in shares.values())
    side, start = _direction(found, usual, widest), tested.index(min(found_in))
    while start and side and (at := tested[start - 1]) in drifted and _direction(shares[at], usual, widest) == side:
        start -= 1
    last = shares[tested[-1]].mean - usual.mean + reference_share
    if usual_range and tested[-1] not in found_in and usual_range[0] <= last <= usual_range[1]:
        return tested[start], "gone"
    return tested[start], _trend([shares[at] for at in tested[start:]], found, usual, widest)


def _trend(since_start: Sequence[Share], when_found: Share, usual: Share, widest: float) -> str:
    *earlier, last = since_start
    if not earlier:
        return "new"
    if not _direction(last, usual, widest) and _direction(last, when_found, widest):
        return "gone"

    def widening(before: Share) -> float:
        return float(np.sign(abs(last.mean - usual.mean) - abs(before.mean - usual.mean)))

    # A slow change needs several windows to show, and counts only if the last step carries it on.
    for before in (earlier[-1], _pooled(earlier[-_RECENT:])):
        is_moving = abs(last.mean - earlier[-1].mean) > _VISIBLE * widest / _RECENT
        if is_moving and _direction(last, before, widest) and widening(before) == widening(earlier[-1]) != 0:
            return "growing" if widening(before) > 0 else "fading"
    return "steady"


def _pooled(shares: Sequence[Share]) -> Share:
    sizes, means, variances = np.array(shares).T
    mean = np.average(means, weights=sizes)
    return Share(int(sizes.sum()), float(mean), float(np.average(variances + (means - mean) ** 2, weights=sizes)))


def _direction(share: Share, other: Share, widest: float) -> int:
    """The sign of the difference between two shares, or 0 if it is within chance or too small to see."""
    gap = share.mean - other.mean
    error = np.sqrt(_pooled([share, other]).variance * (1 / share.n + 1 / other.n))
    return int(np.sign(gap)) if abs(gap) > max(_STANDS_OUT * error, _VISIBLE * widest) else 0
