"""What was usual for each token, and the evidence that a window lies beyond it."""

from typing import NamedTuple

import numpy as np

from mlw_plugins.runtime.jit import compiled

UNIT = np.pi / 2 / 65_535  # Of the 16-bit integers in which past shares are kept.
N_SUMS = 5  # Too many, too few, many small changes, new tokens, and tokens that are gone.
# The constants of this package were chosen on the tables that docs/history.md lists for it.
_NEAR_WIDTHS, _NEAR_ERRORS = 0.5, 2.0  # A window further than this from all others stands alone.
_SPREAD = 0.4  # A token's own spread, as a part of its usual range.
_SMALL_ERRORS = 2.0
LEAST_ERROR = 0.005  # That of 10,000 rows. In a large window, less than about a thousandth of the rows is no news.


class Beyond(NamedTuple):
    """By set of rows. ``evidence`` is negative for too few, and the range leaves out windows that stand alone."""

    evidence: np.ndarray
    low: np.ndarray
    high: np.ndarray
    excess: np.ndarray  # The window's share outside that range.


def beyond_usual(before: np.ndarray, sizes: np.ndarray, now: np.ndarray, size: float) -> Beyond:
    """For any sets of rows, from their shares by past window and set, and in a window of ``size`` rows."""
    past, value = (np.arcsin(np.sqrt(shares.clip(0, 1)))[None] for shares in (before, now))
    errors, error = 0.5 / np.sqrt(sizes[None].astype(np.float64)), np.array([0.5 / np.sqrt(size)])
    bounds, signed = np.empty((2, 1, len(now)), np.float32), np.empty((1, len(now)), np.float32)
    work, value = np.empty((6, len(now)), np.int32), np.ascontiguousarray(value, np.float32)
    packed = np.ascontiguousarray(np.rint(past / UNIT), np.uint16)
    usual_bounds(packed, errors, np.maximum(error, np.median(errors)), bounds, np.empty(1), work)
    weigh_tokens(value, value, bounds, error**2 + LEAST_ERROR**2, signed, np.empty((1, N_SUMS)))
    signed = np.where(
        value == 0, np.minimum(signed, -(bounds[0].clip(0) ** 2) / (error**2 + LEAST_ERROR**2) / 2), signed
    )
    slack = 2 * errors.T + UNIT
    is_usual = (past[0] >= bounds[0] - slack) & (past[0] <= bounds[1] + slack)
    usual = np.where(is_usual, before, np.median(before, axis=0)).clip(0, 1)
    low, high = usual.min(axis=0), usual.max(axis=0)
    return Beyond(signed[0].astype(np.float64), low, high, np.maximum(now - high, low - now).clip(0, 1))


@compiled
def usual_bounds(
    past: np.ndarray, errors: np.ndarray, now: np.ndarray, bounds: np.ndarray, widest: np.ndarray, work: np.ndarray
) -> None:
    """Each token's least and greatest past value; and for each member, the widest range beyond sampling error.

    ``past`` is by member, window and token, and ``errors`` by member and window; an infinite one marks no window.
    One extreme window is set aside if it stands alone, and two from 28 windows on. A window smaller than the present
    one and than most, whose errors are ``now``, is drawn in by its greater sampling error.
    """
    h1, h2, h3, l1, l2, l3 = work[0], work[1], work[2], work[3], work[4], work[5]
    for member in range(len(past)):
        count, variance = 0, 0.0
        for error in errors[member]:
            if error < np.inf:
                count, variance = count + 1, variance + min(error, 2 * now[member]) ** 2
        for t in range(past.shape[2]):
            h1[t] = h2[t] = h3[t] = -(2**20)
            l1[t] = l2[t] = l3[t] = 2**20
        for window in range(past.shape[1]):
            if errors[member, window] < np.inf:
                shift = np.int32(_SMALL_ERRORS * max(0.0, errors[member, window] - now[member]) / UNIT)
                values = past[member, window]
                for t in range(len(values)):
                    high, low = np.int32(np.int32(values[t]) - shift), np.int32(np.int32(values[t]) + shift)
                    h3[t], h2[t], h1[t] = max(h3[t], min(h2[t], high)), max(h2[t], min(h1[t], high)), max(h1[t], high)
                    l3[t], l2[t], l1[t] = min(l3[t], max(l2[t], low)), min(l2[t], max(l1[t], low)), min(l1[t], low)
        depth = 0 if count < 5 else 1 if count < 28 else 2
        error, width = np.sqrt(variance / max(count, 1)), 0.0
        for t in range(past.shape[2]):
            high, low = work[depth, t] * UNIT, work[3 + depth, t] * UNIT
            near = _NEAR_WIDTHS * max(0.0, high - low) + _NEAR_ERRORS * error
            width = max(width, high - low)
            high, low = min(h1[t] * UNIT, high + near), max(l1[t] * UNIT, low - near)
            bounds[0, member, t] = min(low, max(0.0, (low + high) / 2))
            bounds[1, member, t] = max(high, (low + high) / 2 if high > 0 else 0.0)
        widest[member] = max(0.0, width - 4 * error)


@compiled
def weigh_tokens(
    least: np.ndarray, most: np.ndarray, bounds: np.ndarray, variances: np.ndarray, signed: np.ndarray, sums: np.ndarray
) -> None:
    """Half the square of each token's distance beyond its bounds, in spreads; and each member's sums of those.

    The window's value lies from ``least`` to ``most``. ``signed`` is negative for too few.
    """
    for member in range(len(least)):
        over = under = summed = new = gone = 0.0
        variance = variances[member]
        for t in range(least.shape[1]):
            low, high, evidence = bounds[0, member, t], bounds[1, member, t], 0.0
            own = (_SPREAD * (high - low)) ** 2
            if least[member, t] > high + UNIT:
                evidence = (least[member, t] - high) ** 2 / (variance + own) / 2
                new += evidence * (high == 0)
            elif most[member, t] < low - UNIT:  # To be gone altogether says more than to be scarce.
                evidence = -((low - most[member, t]) ** 2) / (variance + own / (4 if most[member, t] == 0 else 1)) / 2
                gone = max(gone, (most[member, t] == 0) * low**2 / variance / 2)
            signed[member, t] = evidence
            over, under, summed = max(over, evidence), max(under, -evidence), summed + abs(evidence)
        own_sums = sums[member]
        own_sums[0], own_sums[1], own_sums[2], own_sums[3], own_sums[4] = over, under, summed, new, gone
