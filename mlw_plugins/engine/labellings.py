"""The observed labelling and its permutations, packed 32 to a word."""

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
    n_current: np.ndarray  # For every bit, the spare ones too; it varies only when unequal blocks are permuted.

    @property
    def n_rows(self) -> int:
        return self.words.shape[1]

    @property
    def sizes(self) -> tuple[np.ndarray, np.ndarray]:
        """The number of reference rows and of current rows under each labelling."""
        n_current = self.n_current[: self.count].astype(np.int64)  # Products of sizes outgrow 32 bits.
        return self.n_rows - n_current, n_current

    @staticmethod
    def of(is_current: np.ndarray, words: np.ndarray, count: int) -> "Labellings":
        """From a scheme's random words, whose first labelling gives way to the observed one."""
        words[0] = words[0] & ~np.uint32(1) | is_current
        size = len(is_current)
        return Labellings(words, count, count_current(words, np.arange(size), np.array([size]))[0])


def unpack(words: np.ndarray, count: int) -> np.ndarray:
    """A float32 matrix of zeros and ones, with a row for each row and a column for each labelling."""
    as_bytes = np.ascontiguousarray(words.T).view(np.uint8)
    return np.unpackbits(as_bytes, axis=1, count=count, bitorder="little").astype(np.float32)


def draw_seeds(n_words: int, rng: np.random.Generator) -> np.ndarray:
    return rng.integers(2**64, size=(n_words, WORD), dtype=np.uint64)


@compiled
def choose_words(size: int, chosen: int, seeds: np.ndarray) -> np.ndarray:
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
