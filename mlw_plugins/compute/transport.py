"""One-dimensional Wasserstein distances under every labelling, from values sorted once."""

from functools import lru_cache

import numpy as np

from mlw_plugins.compute import simd
from mlw_plugins.compute.counting import group_words
from mlw_plugins.compute.simd import (
    AVX2,
    AVX512,
    BAND,
    GROUP,
    SHUFFLES,
    aligned,
    deal_avx2,
    deal_avx512,
    fill_curves,
    tally,
    weigh_leads,
)
from mlw_plugins.permutation.labellings import WORD, Labellings
from mlw_plugins.runtime.jit import compiled, inner
from mlw_plugins.runtime.workers import centre_steps

# Above this order, the p-th powers in the float32 bound could underflow.
_LARGEST_BOUNDED_P = 4.0
_RING_WIDTH = 0.6  # In standard deviations of F - G. Narrower rings skip more, and cost more to bound.


def wasserstein(
    values: np.ndarray, order: np.ndarray, labellings: Labellings, p: float, records: np.ndarray | None = None
) -> np.ndarray:
    """The Wasserstein-p distance between the two samples' values, for each row and labelling.

    ``values`` is descending along each row, and ``order`` names the pooled row behind each value.
    If only each labelling's largest distance matters, pass the largest so far as ``records``. It is
    updated, and a distance that provably falls short of it is skipped and returned as 0. The observed
    labelling is never skipped.
    """
    prune = records is not None and p <= _LARGEST_BOUNDED_P and labellings.count > 1
    distances = np.zeros((len(values), labellings.count))
    size = labellings.n_rows
    cuts = _bound_cuts(size, int(labellings.n_current[0])) if prune else np.array([0, size])
    # Other threads share the records. A stale one only skips less, so the maxima never change.
    best = np.zeros(labellings.count) if records is None else records.copy()
    words, n_current, path = labellings.words, labellings.n_current, simd.best_path()
    buffers = _buffers(labellings, len(cuts))
    shared = words, group_words(words), n_current, float(p), cuts, prune, best, path, SHUFFLES, buffers
    for part in centre_steps(len(values), size * labellings.count):
        _deal_all(values[part], order[part], *shared, distances[part])
    if records is not None:
        np.maximum(records, best, out=records)
    return distances


def _buffers(labellings: Labellings, n_cuts: int) -> tuple[np.ndarray, ...]:
    """Working space for `_deal_all`. Allocating it there would add seconds to the compilation."""
    size, n_current = labellings.n_rows, labellings.n_current.reshape(-1, WORD)
    scales = (1 / np.stack([n_current, size - n_current], axis=1)).astype(np.float32)
    gathered, partners = aligned((size,), np.uint32), np.empty(size, np.uint32)
    reference, current, shares = lists = aligned((3, (size // AVX512 + 2) * AVX512), np.float32)
    lists[:] = 0
    first, second = curves = aligned((2, n_cuts + BAND, WORD), np.float32)
    curves[:] = 1
    counts, bounds = aligned((len(labellings.words), n_cuts, WORD), np.int32), np.empty(WORD, np.float32)
    edges, weights = np.ones(n_cuts + BAND), np.zeros((n_cuts - 1, BAND), np.float32)
    return scales, gathered, partners, reference, current, shares, first, second, counts, bounds, edges, weights


@lru_cache(maxsize=4)
def _bound_cuts(size: int, n_current: int) -> np.ndarray:
    """Ranks at which labels are counted: close together in the tails, where the values are sparse."""
    noise = size * (1 / n_current + 1 / (size - n_current)) ** 0.5
    half = [0]
    while half[-1] < size // 2:
        share = half[-1] / size
        half.append(half[-1] + max(1, round(_RING_WIDTH * noise * (share * (1 - share)) ** 0.5)))
    return np.array(sorted({*half[:-1], size // 2, *(size - cut for cut in half[:-1])}))


@compiled
def _deal_all(
    values: np.ndarray,
    order: np.ndarray,
    words: np.ndarray,
    groups: np.ndarray,
    n_current: np.ndarray,
    p: float,
    cuts: np.ndarray,
    prune: bool,
    best: np.ndarray,
    path: int,
    shuffles: np.ndarray,
    buffers: tuple[np.ndarray, ...],
    distances: np.ndarray,
) -> None:
    scales, gathered, partners, reference, current, shares, first, second, counts, bounds, edges, weights = buffers
    size, count, planned = values.shape[1], distances.shape[1], -1
    for c in range(len(values)):
        row = values[c]
        span = np.float64(row[0]) - row[size - 1]
        if span <= 0:
            continue
        if prune:
            _bound_weights(row, cuts, p, edges, weights)
            for g in range(len(groups)):
                tally(groups[g], order[c], cuts, len(cuts), counts[g * GROUP :])
        for w in range(len(words)):
            lanes = min(WORD, count - w * WORD)
            bounded = is_gathered = False
            if prune:
                fill_curves(counts[w], cuts, len(cuts), scales[w], first, second)
                for r in range(len(cuts) if w == 0 else 0):  # Under drift, the observed lead would outlast the band.
                    first[r, 0], second[r, 0] = first[r, 1], second[r, 1]
                bounded = weigh_leads(first, second, weights, len(weights), bounds)
            for bit in range(lanes):
                labelling = w * WORD + bit
                if bounded and labelling and bounds[bit] < 0.999 * _power(best[labelling] / span, p):
                    continue
                if not is_gathered:
                    own, places, is_gathered = words[w], order[c], True
                    for i in range(size):
                        gathered[i] = own[np.uint32(places[i])]
                n_set = _deal(row, gathered, bit, path, shuffles, reference, current)
                many, few = (current, reference) if 2 * n_set > size else (reference, current)
                n_few = min(n_set, size - n_set)
                if n_few != planned:
                    _plan(size - n_few, n_few, partners, shares)
                    planned = n_few
                distance = _cost(many, size - n_few, few, n_few, partners, shares, p, np.float32(1 / span)) * span
                distances[c, labelling], best[labelling] = distance, max(best[labelling], distance)


@inner
def _bound_weights(row: np.ndarray, cuts: np.ndarray, p: float, edges: np.ndarray, weights: np.ndarray) -> None:
    """Weights that bound the p-th power of the distance from the distribution functions F and G at the cuts.

    The mass moved from below s to above t is max(F(s) - G(t), G(s) - F(t), 0), and the cost is its
    integral over s < t against the second derivative of |t - s|^p. Within a pair of rings that mass
    is largest at the inner corner, and the pair's weight is the integral of the rest.
    """
    scale = 1 / (np.float64(row[0]) - row[len(row) - 1])
    for r in range(len(cuts)):
        edges[r] = (np.float64(row[0]) - row[max(cuts[r] - 1, 0)]) * scale
    for a in range(len(weights)):
        low, high = edges[a], edges[a + 1]
        before = weights[a, 0] = _power(high - low, p)
        if p == 2:
            for k in range(1, weights.shape[1]):
                weights[a, k] = 2 * (high - low) * (edges[np.uint64(a + k + 1)] - edges[np.uint64(a + k)])
        elif p != 1:
            for k in range(1, weights.shape[1]):
                after = _power(edges[a + k + 1] - low, p) - _power(edges[a + k + 1] - high, p)
                weights[a, k], before = after - before, after


@inner
def _power(value: float, p: float) -> float:
    if p == 2:
        return value * value
    if p == 1:
        return value
    return value * value * value if p == 3 else abs(value) ** p


@inner
def _deal(
    values: np.ndarray,
    words: np.ndarray,
    bit: int,
    path: int,
    shuffles: np.ndarray,
    clear: np.ndarray,
    set_: np.ndarray,
) -> int:
    """Split sorted values into two sorted lists by one label bit, and return how many had it set."""
    done = n_set = 0
    if path == AVX512:
        done = len(values) // AVX512 * AVX512
        n_set = deal_avx512(values, words, bit, done, shuffles, clear, set_)
    elif path == AVX2:
        done = len(values) // AVX2 * AVX2
        n_set = deal_avx2(values, words, bit, done, shuffles, clear, set_)
    for i in range(done, len(values)):
        # Writing to both lists and advancing one cursor avoids a branch that cannot be predicted.
        set_[np.uint64(n_set)] = clear[np.uint64(i - n_set)] = values[np.uint64(i)]
        n_set += words[np.uint64(i)] >> bit & 1
    return n_set


@inner
def _plan(n_many: int, n_few: int, partners: np.ndarray, shares: np.ndarray) -> None:
    """Each value of the larger sample sends ``shares`` to its partner and the rest to the next one."""
    partner, room = 0, n_many
    for i in range(n_many):
        partners[i], shares[i] = partner, min(room, n_few) / n_few
        room -= n_few
        if room <= 0:
            partner, room = partner + 1, room + n_many


@inner
def _cost(
    many: np.ndarray,
    n_many: int,
    few: np.ndarray,
    n_few: int,
    partners: np.ndarray,
    shares: np.ndarray,
    p: float,
    scale: np.float32,
) -> float:
    """The distance between two sorted lists, times ``scale``."""
    few[n_few] = few[n_few - 1]
    one, total = np.float32(1), np.float32(0)
    if n_many == n_few and p == 2:
        for i in range(n_many):
            step = (many[i] - few[i]) * scale
            total += step * step
    elif n_many == n_few and p == 1:
        for i in range(n_many):
            total += abs(many[i] - few[i]) * scale
    elif p == 2:
        for i in range(n_many):
            near, far = (many[i] - few[partners[i]]) * scale, (many[i] - few[partners[i] + np.uint32(1)]) * scale
            total += shares[i] * near * near + (one - shares[i]) * far * far
    else:
        return _general_cost(many, n_many, few, partners, shares, p) * float(scale)
    mean = float(total) / n_many
    return mean**0.5 if p == 2 else mean


@inner
def _general_cost(
    many: np.ndarray, n_many: int, few: np.ndarray, partners: np.ndarray, shares: np.ndarray, p: float
) -> float:
    """Any order. Steps are measured against the longest, so that a high power cannot underflow."""
    longest = total = 0.0
    for i in range(n_many):
        longest = max(longest, abs(many[i] - few[partners[i]]))
        if shares[i] < 1:
            longest = max(longest, abs(many[i] - few[partners[i] + 1]))
    if longest == 0:
        return 0.0
    scale = 1 / longest
    for i in range(n_many):
        total += shares[i] * _power(abs(many[i] - few[partners[i]]) * scale, p)
        if shares[i] < 1:
            total += (1 - shares[i]) * _power(abs(many[i] - few[partners[i] + 1]) * scale, p)
    return longest * (total / n_many) ** (1 / p)
