"""The observed labelling and its permutations, packed 32 to a word."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from mlw_plugins.permutation.centring import SharedChances
from mlw_plugins.runtime.jit import compiled, inner

WORD = 32


@dataclass(frozen=True)
class Labellings:
    """Bit ``b`` of ``words[w, row]`` says whether labelling ``32 w + b`` calls the row current.

    Labelling 0 is the observed one. The last word of labellings is filled with spare permutations. With contexts,
    the words of the ``chances`` follow, and counts and sums must be centred.
    """

    words: np.ndarray
    count: int
    n_current: np.ndarray  # For every bit, the spare ones too; it varies only when unequal blocks are permuted.
    chances: SharedChances | None = None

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
        return Labellings(words, count, count_bits(words))

    def followed_by(self, chances: SharedChances, words: np.ndarray) -> "Labellings":
        return replace(self, words=np.concatenate([self.words, words]), chances=chances)

    @property
    def dense(self) -> "Dense":
        return Dense(self.count, self.chances)

    def centred(self, current: np.ndarray, inside: np.ndarray) -> np.ndarray:
        """For each labelling, the current rows in sets of ``inside`` rows, less what a changed mix adds.

        The last axis of ``current`` is the bits of all the words.
        """
        counts = current[..., : self.count]
        return counts if self.chances is None else counts - self.chances.excess(current, inside)[..., : self.count]

    def centred_whole(self, current: np.ndarray, inside: np.ndarray) -> np.ndarray:
        """The same as whole numbers, for compiled code: by set, word, ring and bit, the spare ones too."""
        if self.chances is None:
            return current
        return self.chances.counts(current, inside, self.n_rows, self.n_current)


@dataclass(frozen=True)
class Dense:
    """Turns any rows' words into a float32 matrix of centred labels, by row and labelling."""

    count: int
    chances: SharedChances | None

    def __call__(self, words: np.ndarray) -> np.ndarray:
        labels = unpack(words, self.count)
        return labels if self.chances is None else np.subtract(labels, self.chances.offsets(words), out=labels)


def count_bits(words: np.ndarray) -> np.ndarray:
    """For each bit of each word, the rows in which it is set."""
    counts = np.zeros((len(words), WORD), np.int32)
    _count_bits(words, counts)
    return counts.ravel()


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
        own, wanted, size = seeds[w], all_wanted[w], words.shape[1]
        for i in range(size):
            words[w, i] = _draw_word(own, i, size - i, wanted)


def choose_within(strata: np.ndarray, is_current: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The same in each stratum, which keeps its number of current rows."""
    sizes = np.bincount(strata)
    wanted, words = np.bincount(strata, is_current).astype(np.uint64), np.empty((len(seeds), len(strata)), np.uint32)
    _choose_within(seeds, np.argsort(strata, kind="stable"), sizes, wanted, np.empty(WORD, np.uint64), words)
    return words


@compiled
def _choose_within(
    seeds: np.ndarray, order: np.ndarray, sizes: np.ndarray, totals: np.ndarray, wanted: np.ndarray, words: np.ndarray
) -> None:
    for w in range(len(seeds)):
        i = 0
        for stratum in range(len(sizes)):
            wanted[:] = totals[stratum]
            for left in range(sizes[stratum], 0, -1):
                words[w, order[i]] = _draw_word(seeds[w], i, left, wanted)
                i += 1


@inner
def _draw_word(seeds: np.ndarray, place: int, left: int, wanted: np.ndarray) -> np.uint64:
    step, word = np.uint64(place) * np.uint64(0x9E3779B97F4A7C15), np.uint64(0)
    for bit in range(len(seeds)):
        take = np.uint64((mix(seeds[bit] + step) >> np.uint64(32)) * np.uint64(left) >> np.uint64(32) < wanted[bit])
        wanted[bit] -= take
        word |= take << np.uint64(bit)
    return word


@inner
def mix(state: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser: 64 well-scrambled bits for any 64."""
    state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return state ^ state >> np.uint64(31)


def random_stream(seed: int, purpose: str) -> np.random.Generator:
    """Each purpose has random numbers of its own, so that one step's draws never shift another's."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])
