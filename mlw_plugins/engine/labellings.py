"""The observed labelling and its permutations, packed 32 to a word."""

import math
from dataclasses import dataclass

import numpy as np

from mlw_plugins.engine.distances import mix
from mlw_plugins.engine.simd import WORD, tally
from mlw_plugins.jit import compiled


@dataclass(frozen=True)
class Labellings:
    """Bit ``b`` of ``words[w, row]`` says whether labelling ``32 w + b`` calls the row current.

    Labelling 0 is the observed one. The last word is filled with spare permutations.
    """

    words: np.ndarray
    count: int
    n_current: np.ndarray  # For every bit, the spare ones too; it varies only when groups are permuted.

    @property
    def n_rows(self) -> int:
        return self.words.shape[1]

    @property
    def sizes(self) -> tuple[np.ndarray, np.ndarray]:
        """The number of reference rows and of current rows under each labelling."""
        n_current = self.n_current[: self.count].astype(np.int64)  # Products of sizes outgrow 32 bits.
        return self.n_rows - n_current, n_current


def draw_labellings(
    is_current: np.ndarray, groups: np.ndarray | None, count: int, rng: np.random.Generator
) -> Labellings:
    """Draw ``count - 1`` permutations of the rows or, if given, of whole groups.

    A group in one sample moves whole; a group in both swaps its two parts, or does not.
    """
    n_words = -(-count // WORD)
    seeds = rng.integers(2**64, size=(n_words, WORD), dtype=np.uint64)
    if groups is None:
        words = _choose(len(is_current), int(is_current.sum()), seeds)
    else:
        groups, in_reference, in_current = _membership(is_current, groups)
        shared = in_reference & in_current
        of_group = rng.integers(2**32, size=(n_words, len(shared)), dtype=np.uint32)
        of_group[:, ~shared] = _choose(int((~shared).sum()), int((~in_reference).sum()), seeds)
        words = of_group.take(groups, axis=1)
        words[:, shared[groups] & is_current] ^= np.uint32(2**32 - 1)
    words[0] = words[0] & ~np.uint32(1) | is_current
    return Labellings(words, count, count_current(words, np.arange(len(is_current)), np.array([len(is_current)]))[0])


def smallest_p_value(is_current: np.ndarray, groups: np.ndarray | None) -> float:
    """The chance that a permutation repeats the observed labelling or its mirror image."""
    if groups is None:
        n_shared, n_current = 0, int(is_current.sum())
        n_reference = len(is_current) - n_current
    else:
        _, in_reference, in_current = _membership(is_current, groups)
        n_shared = int((in_reference & in_current).sum())
        n_reference, n_current = int((~in_current).sum()), int((~in_reference).sum())
    log_ways = math.lgamma(n_reference + n_current + 1) - math.lgamma(n_reference + 1) - math.lgamma(n_current + 1)
    return (2 if n_reference == n_current else 1) * math.exp(-log_ways - n_shared * math.log(2))


def unpack(words: np.ndarray, count: int) -> np.ndarray:
    """A float32 matrix of zeros and ones, with a row for each row and a column for each labelling."""
    as_bytes = np.ascontiguousarray(words.T).view(np.uint8)
    return np.unpackbits(as_bytes, axis=1, count=count, bitorder="little").astype(np.float32)


def _membership(is_current: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    _, groups = np.unique(groups, return_inverse=True)
    current_rows = np.bincount(groups, weights=is_current)
    return groups, current_rows < np.bincount(groups), current_rows > 0


@compiled
def _choose(size: int, chosen: int, seeds: np.ndarray) -> np.ndarray:
    """Selection sampling: each bit picks ``chosen`` of ``size`` places, all subsets equally likely."""
    words = np.empty((len(seeds), size), np.uint32)
    wanted = np.empty(seeds.shape[1], np.uint64)
    for w in range(len(seeds)):
        wanted[:] = chosen
        for i in range(size):
            step, left, word = np.uint64(i) * np.uint64(0x9E3779B97F4A7C15), np.uint64(size - i), np.uint64(0)
            for bit in range(seeds.shape[1]):
                take = np.uint64((mix(seeds[w, bit] + step) >> np.uint64(32)) * left >> np.uint64(32) < wanted[bit])
                wanted[bit] -= take
                word |= take << np.uint64(bit)
            words[w, i] = word
    return words


def count_current(words: np.ndarray, order: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """For each cut and labelling, the number of current rows among that many of ``order``."""
    counts = _tally_all(words, order.astype(np.int32), cuts.astype(np.int64))
    return counts.transpose(1, 0, 2).reshape(len(cuts), -1).copy()


@compiled
def _tally_all(words: np.ndarray, order: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    counts, gathered = np.empty((len(words), len(cuts), WORD), np.int32), np.empty(len(order), np.uint32)
    for w in range(len(words)):
        tally(words[w], order, cuts, len(cuts), gathered, counts[w])
    return counts
