"""An e-value for a stream, from bets on each new row's rank among the earlier ones.

A *witness* is a function of a row. If the rows that it ranks are exchangeable, and played no part in choosing it,
then each row's rank among those before it, with ties broken at random, is uniform and independent of the earlier
ranks (Vovk, Gammerman and Shafer, Algorithmic Learning in a Random World). This holds for a reference of any size,
because every row joins the counts once it has been ranked. So fair bets on the ranks make a martingale, and by Ville's
inequality a stake of s ever grows beyond 1 / alpha with a chance of at most s * alpha.

The stakes add up to 1 over witnesses, bets and start times. The e-value is the wealth of the richest witness, and not
the sum over witnesses: one witness's ranks say something of another's next rank, so that sum is no martingale.

*Fixed* witnesses are the local features. *Learnt* ones point from the reference to the latest rows in the landmarks'
span. Each is ranked among the held-out reference rows and the rows that follow it, and then gives way to a newer one.

The test stops at its alarm, and the e-value stays. Were it to go on, a lasting change would come to look usual.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from mlw_plugins.methods.online.features import LIMIT, LIMIT_IN_SPREADS
from mlw_plugins.permutation.labellings import mix
from mlw_plugins.runtime.jit import compiled, inner
from mlw_plugins.storage import checks

N_BINS = 32  # A witness's values are counted in bins, which bounds the memory and only adds ties.
N_LEVELS = 256  # Of a rank.
N_BETS = 16
LESSONS = 16, 64, 256  # The numbers of latest rows from which witnesses are learnt, each afresh after half as many.
N_OVERLAPPING = 8  # Witnesses of one lesson that bet at once.
N_LEARNT = len(LESSONS) * N_OVERLAPPING
LEARNT_STAKE = 0.5
_PATIENCE = 300.0  # Rows that get much the same stake. Later ones get less, roughly as 1 / time.
_MOST_HELD_OUT = 2000  # For learnt witnesses, each of which must score them all.
_LARGEST_WEIGHT = 2047  # A score's sum then fits 32 bits.


class Witnesses(NamedTuple):
    """What the reference fixes."""

    alpha: float
    key: int  # For breaking ties.
    stakes: np.ndarray  # Of each fixed witness.
    counts: np.ndarray  # For each fixed witness, the held-out rows in each bin or below it.
    held_out: np.ndarray  # The joint features of rows that chose nothing.
    variances: np.ndarray  # Of the joint features, among the rows that did.

    @property
    def threshold(self) -> float:
        return 1 / self.alpha

    def threshold_at(self, time: int) -> float:
        return 1 / self.alpha

    def facts(self, n_local: int, n_joint: int) -> checks.Facts:
        yield "alpha", 0 < self.alpha < 1 and math.isfinite(1 / self.alpha) and 0 <= self.key < 2**62
        yield "stakes", checks.is_array(self.stakes, np.float64, n_local) and (abs(self.stakes - 0.5) <= 0.5).all()
        yield "counts", _are_counts(self.counts, n_local)
        yield "held_out", checks.is_array(self.held_out, np.int16, min(self.counts[0, -1], _MOST_HELD_OUT), n_joint)
        yield "variances", checks.is_array(self.variances, np.float64, n_joint) and (self.variances >= 0).all()


def fit_witnesses(
    rng: np.random.Generator, alpha: float, training: np.ndarray, held_out: np.ndarray, n_local: int, n_kernel: int
) -> Witnesses:
    """Both samples are features. The ``held_out`` rows must have had no say in what those are."""
    sizes = np.array([n_kernel, n_local - n_kernel])  # Or a single column would be lost among the landmarks.
    stakes = np.repeat((1 - LEARNT_STAKE) / 2 / sizes, sizes)
    counts = np.zeros((n_local, N_BINS), np.int64)
    _count(held_out, counts)
    joint, variances = held_out[:_MOST_HELD_OUT, n_local:].copy(), training[:, n_local:].var(axis=0)
    return Witnesses(alpha, int(rng.integers(2**62)), stakes, counts, joint, variances)


@cache
def payoffs() -> np.ndarray:
    """What each bet multiplies its wealth by, at each level of the rank. Every column has the mean 1."""
    ranks = np.linspace(0, 1, N_LEVELS + 1)
    scores = ndtri(ranks)

    def resized_tail(size: float, share: float) -> np.ndarray:
        return np.interp(ranks, [0, 1 - size, 1], [0, 1 - share, 1])

    # Each alternative is the distribution function that the rank would have after a change.
    upward = [ndtr(scores - shift) for shift in (0.15, 0.35, 0.8, 1.8)]
    upward += [resized_tail(1 / 256, 0.04), resized_tail(1 / 32, 0.25), resized_tail(1 / 8, 0.02)]
    alternatives = [*upward, *(1 - each[::-1] for each in upward), ndtr(scores / 1.5), ndtr(scores * 1.5)]
    return np.ascontiguousarray(N_LEVELS * np.diff(alternatives).T)


class Bets:
    """The state of the bets on one stream. Fixed witnesses come first, and then the learnt ones."""

    def __init__(self, witnesses: Witnesses, state: dict[str, Any] | None = None) -> None:
        self._witnesses, (n_local, n_joint) = witnesses, (len(witnesses.stakes), len(witnesses.variances))
        state = state or {
            "counts": np.vstack([witnesses.counts, np.zeros((N_LEARNT, N_BINS), np.int64)]),
            "wealth": np.zeros((n_local + N_LEARNT, N_BETS)),
            "weights": np.zeros((N_LEARNT, n_joint), np.int16),
            "gains": np.zeros(N_LEARNT),
            "e_value": 0.0,
        }
        self._state = {name: np.array(state[name], order="C") for name in ("counts", "wealth", "weights", "gains")}
        self._e_value = state["e_value"]
        fixed = witnesses.stakes, witnesses.held_out, witnesses.variances, payoffs()
        self._arrays = *fixed, *self._state.values(), np.empty(n_local + N_LEARNT, np.int64), np.empty(n_joint)

    def take(self, features: np.ndarray, n_new: int, time: int) -> np.ndarray:
        """The e-value after each of the last ``n_new`` rows, which follow ``time`` earlier ones."""
        if self._e_value > (threshold := self._witnesses.threshold):
            return np.full(n_new, self._e_value)
        e_values = np.empty(n_new)
        self._e_value = _bet(features, time, self._witnesses.key, threshold, e_values, *self._arrays)
        return e_values

    def get_state(self) -> dict[str, Any]:
        return {name: array.copy() for name, array in self._state.items()} | {"e_value": self._e_value}

    def facts(self) -> checks.Facts:
        (counts, wealth, weights, gains), witnesses = self._state.values(), self._witnesses
        yield "counts", _are_counts(counts, n := len(witnesses.stakes) + N_LEARNT)
        yield "wealth", checks.is_array(wealth, np.float64, n, N_BETS) and ((wealth >= 0) & (wealth < 1e30)).all()
        yield "weights", checks.is_array(weights, np.int16, N_LEARNT, len(witnesses.variances))
        yield "e_value", type(self._e_value) is float and 0 <= self._e_value < math.inf
        yield "gains", checks.is_array(gains, np.float64, N_LEARNT)


def _are_counts(counts: np.ndarray, n_witnesses: int) -> bool:
    is_sound = checks.is_array(counts, np.int64, n_witnesses, N_BINS) and ((counts >= 0) & (counts < 2**62)).all()
    return bool(is_sound and (np.diff(counts) >= 0).all())


@inner
def _unspent(time: int) -> float:
    """The share of a stake that is kept for changes after ``time`` rows. It falls slowly, so late ones cost little."""
    return math.log(_PATIENCE) / math.log(time + _PATIENCE)


@inner
def _bin(value: float) -> int:
    """A constant feature, which is 0, lies in the middle of a bin."""
    return int(min(max(value * (N_BINS / 2 / LIMIT) + (N_BINS / 2 + 0.5), 0.0), N_BINS - 1.0))


@inner
def _score(weights: np.ndarray, joint: np.ndarray) -> np.int32:
    """In whole numbers, so that equal rows tie wherever they are scored."""
    total = np.int32(0)
    for k in range(len(weights)):
        total = np.int32(total + np.int32(weights[k]) * np.int32(joint[k]))
    return total


@inner
def _tally(counts: np.ndarray, k: int, place: int) -> None:
    own = counts[k]
    for above in range(len(own)):  # A loop of fixed length would be unrolled, and then not vectorised.
        own[above] += above >= place


@inner
def _settle(wealth: np.ndarray, stake: float, payoff: np.ndarray) -> float:
    total = 0.0
    for bet in range(len(wealth)):
        wealth[bet] = after = (wealth[bet] + stake) * payoff[bet]
        total += after
    return total


@compiled
def _count(features: np.ndarray, counts: np.ndarray) -> None:
    for i in range(len(features)):
        for k in range(len(counts)):
            _tally(counts, k, _bin(float(features[i, k])))


@inner
def _count_scores(joint: np.ndarray, weights: np.ndarray, gain: float, counts: np.ndarray) -> None:
    for place in range(N_BINS):
        counts[place] = 0
    for i in range(len(joint)):
        counts[_bin(gain * float(_score(weights, joint[i])))] += 1
    for place in range(1, N_BINS):
        counts[place] += counts[place - 1]


@inner
def _learn(latest: np.ndarray, variances: np.ndarray, sums: np.ndarray, weights: np.ndarray) -> float:
    """Point the weights at the mean of these rows' joint features, and return the gain that standardises a score."""
    first = latest.shape[1] - len(weights)
    for k in range(len(sums)):
        sums[k] = 0
    for i in range(len(latest)):
        joint = latest[i, first:]
        for k in range(len(sums)):
            sums[k] += joint[k]
    largest, variance = 1.0, 1.0
    for k in range(len(sums)):
        largest = max(largest, abs(sums[k]))
    for k in range(len(sums)):
        weights[k] = np.rint(sums[k] / largest * _LARGEST_WEIGHT)
        variance += variances[k] * float(weights[k]) ** 2
    return LIMIT / LIMIT_IN_SPREADS / math.sqrt(variance)


@compiled
def _bet(
    features: np.ndarray,
    time: int,
    key: int,
    threshold: float,
    e_values: np.ndarray,
    stakes: np.ndarray,
    held_out: np.ndarray,
    variances: np.ndarray,
    table: np.ndarray,
    counts: np.ndarray,
    wealth: np.ndarray,
    weights: np.ndarray,
    gains: np.ndarray,
    places: np.ndarray,
    sums: np.ndarray,
) -> float:
    """Fill ``e_values``, and return the last. ``places`` and ``sums`` are room to work in, so nothing is allocated."""
    n_local, richest = len(stakes), 0.0
    for i in range(len(e_values)):
        end, time = len(features) - len(e_values) + i + 1, time + 1
        row = features[end - 1]
        for k in range(n_local):
            places[k] = _bin(float(row[k]))
        for k in range(N_LEARNT):
            places[n_local + k] = _bin(gains[k] * float(_score(weights[k], row[n_local:])))

        draw = (mix(np.uint64(key) + np.uint64(time) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(11)) / 2.0**53
        # The slope of _unspent, which is less than its fall and does not cancel.
        fresh, richest = _unspent(time) / ((time + _PATIENCE) * math.log(time + _PATIENCE) * N_BETS), 0.0
        for k in range(len(counts)):
            place = np.uint64(places[k])
            below = counts[k, place - np.uint64(1)] if place else 0
            rank = (below + draw * (counts[k, place] - below + 1)) / (counts[k, N_BINS - 1] + 1)
            level = np.uint64(min(int(rank * N_LEVELS), N_LEVELS - 1))
            richest = max(richest, _settle(wealth[k], fresh * stakes[k] if k < n_local else 0.0, table[level]))
        e_values[i] = richest
        if richest > threshold:
            for later in range(i, len(e_values)):
                e_values[later] = richest
            break
        for k in range(len(counts)):
            _tally(counts, k, places[k])

        for lesson in range(len(LESSONS)):
            step = LESSONS[lesson] // 2
            if time % step:
                continue
            k = lesson * N_OVERLAPPING + time // step % N_OVERLAPPING
            gains[k] = _learn(features[max(0, end - 2 * step) : end], variances, sums, weights[k])
            _count_scores(held_out, weights[k], gains[k], counts[n_local + k])
            stake = LEARNT_STAKE / len(LESSONS) * (_unspent(time - step) - _unspent(time))
            for bet in range(N_BETS):
                wealth[n_local + k, bet] = stake / N_BETS
    return richest
