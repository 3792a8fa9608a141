"""The observed labelling and its permutations, packed 32 to a word."""

import zlib
from dataclasses import dataclass

import numpy as np

from mlw_plugins.runtime.jit import compiled, inner

WORD = 32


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
        n_current = np.zeros((len(words), WORD), np.int32)
        _count_bits(words, n_current)
        return Labellings(words, count, n_current.ravel())


@compiled
def _count_bits(words: np.ndarray, counts: np.ndarray) -> None:
    for w in range(len(words)):
        for word in words[w]:
            for bit in range(counts.shape[1]):
                counts[w, bit] += word >> bit & 1


def unpack(words: np.ndarray, count: int) -> np.ndarray:
    """A float32 matrix of zeros and ones, with a row for each row and a column for each labelling."""
    as_bytes = np.ascontiguousarray(words.T).view(np.uint8)
    return np.unpackbits(as_bytes, axis=1, count=count, bitorder="little").astype(np.float32)


def draw_seeds(n_words: int, rng: np.random.Generator) -> np.ndarray:
    return rng.integers(2**64, size=(n_words, WORD), dtype=np.uint64)


def choose_words(size: int, chosen: int, seeds: np.ndarray) -> np.ndarray:
    """Selection sampling: each bit picks ``chosen`` of ``size`` places, all subsets equally likely."""
    words = np.empty((len(seeds), size), np.uint32)
    _choose_all(seeds, np.full(seeds.shape, chosen, np.uint64), words)
    return words


@compiled
def _choose_all(seeds: np.ndarray, all_wanted: np.ndarray, words: np.ndarray) -> None:
    for w in range(len(seeds)):
        wanted, size = all_wanted[w], words.shape[1]
        for i in range(size):
            step, left, word = np.uint64(i) * np.uint64(0x9E3779B97F4A7C15), np.uint64(size - i), np.uint64(0)
            for bit in range(seeds.shape[1]):
                take = np.uint64((mix(seeds[w, bit] + step) >> np.uint64(32)) * left >> np.uint64(32) < wanted[bit])
                wanted[bit] -= take
                word |= take << np.uint64(bit)
            words[w, i] = word


@inner
def mix(state: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser: 64 well-scrambled bits for any 64."""
    state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return state ^ state >> np.uint64(31)


def random_stream(seed: int, purpose: str) -> np.random.Generator:
    """Each purpose has random numbers of its own, so that one step's draws never shift another's."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])
