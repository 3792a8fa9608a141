"""The tokens of one column's cells. Each view of a cell gives it one token, and token 0 is a gap in every view."""

import numpy as np

from mlw_plugins.runtime.jit import compiled, inner

N_RANGES, N_DIGITS, N_SIGNS = 256, 15, 5
N_LENGTHS, N_SHAPES, N_ALPHABETS = 64, 128, 129
NEGATIVE, ZERO, POSITIVE, NOT_A_NUMBER = range(1, N_SIGNS)
EXACT_LENGTHS = 40
DECIMALS = np.arange(-4, 8)  # That digits tokens 2, 3, … stand for. Token 1 is zero, and the last has more decimals.
_POWERS = 10.0**DECIMALS
_OCTAVE_BITS = 23  # The bits of a float32 below its exponent. Its bits as an integer are nearly its logarithm.
_ONE = 127 << _OCTAVE_BITS


@inner
def mixed(bits: np.uint64) -> np.uint64:
    """The last step of SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inner
def _bucket(bits: np.uint64, count: int) -> np.uint64:
    return np.uint64(1) + ((bits >> np.uint64(32)) * np.uint64(count - 1) >> np.uint64(32))


@compiled
def number_tokens(
    values: np.ndarray, centre: float, spread: float, n_values: int, hashes: np.ndarray, tokens: np.ndarray
) -> None:
    """The views are value, range, digits and sign. All take a float32 for the same number as its float64.

    Ranges widen with the distance from the centre: 16 to an octave up to 15 spreads, and 2 beyond.
    """
    half, scale = N_RANGES // 2, 1 / spread
    for i in range(len(values)):
        is_known = abs(values[i]) < np.inf
        value = values[i] if is_known and values[i] != 0 else 0.0
        bits = np.uint64(np.float32(value).view(np.uint32))
        hashes[i] = mixed(np.float64(value).view(np.uint64) + np.uint64(1)) * is_known
        tokens[0, i] = _bucket(mixed(bits + np.uint64(1)), n_values) * is_known
    for i in range(len(values)):
        value, is_known = values[i], abs(values[i]) < np.inf
        away = int(np.float32(1 + abs(value - centre) * scale).view(np.int32)) - _ONE >> _OCTAVE_BITS - 4
        away = min(away, 56 + away // 8, half - 2)
        tokens[1, i] = (half + away if value >= centre else half - 1 - away) * is_known
        tokens[2, i] = (2 if value != 0 else 1) * is_known
        tokens[3, i] = (POSITIVE if value > 0 else NEGATIVE if value < 0 else ZERO) * is_known
    for power in _POWERS:
        for i in range(len(values)):
            scaled = values[i] * power
            tokens[2, i] += abs(scaled - np.rint(scaled)) > 1.2e-7 * abs(scaled)


def range_middles(tokens: np.ndarray) -> np.ndarray:
    """The middle of each range token, in spreads from the centre."""
    half = N_RANGES // 2
    away = np.where(tokens >= half, tokens - half, half - 1 - tokens) + 0.5
    steps = np.maximum(away, 8 * (away - 56))
    return np.sign(tokens - half + 0.5) * (2.0 ** (steps // 16) * (1 + steps % 16 / 16) - 1)


@inner
def _kind(byte: int) -> int:
    """Capital, small letter, digit, space, mark, or a byte of a character beyond ASCII."""
    if byte >= 128:
        return 5
    return 0 if 65 <= byte <= 90 else 1 if 97 <= byte <= 122 else 2 if 48 <= byte <= 57 else 3 if byte <= 32 else 4


@compiled
def text_tokens(content: np.ndarray, starts: np.ndarray, n_values: int, hashes: np.ndarray, tokens: np.ndarray) -> None:
    """The views are value, length, shape and alphabet, of UTF-8 texts that lie end to end. An empty text is a gap.

    A shape is the text with each run of capitals, small letters or digits made one. An alphabet is the set of those
    kinds that it has, and whether it is padded. Among several numbers, as in a date, 9 is as long as 10.
    """
    for i in range(len(starts) - 1):
        first, last = starts[i], starts[i + 1]
        value, shape, alphabet, length, before = np.uint64(0xCBF29CE484222325), np.uint64(0), 0, 0, -1
        n_numbers = n_of_two = run = 0
        for at in range(first, last):
            byte = int(content[at])
            kind = _kind(byte)
            value = (value ^ np.uint64(byte)) * np.uint64(0x100000001B3)
            symbol = byte if kind == 4 else kind
            if symbol != before:
                shape = shape * np.uint64(131) + np.uint64(symbol + 1)
            alphabet |= 1 << kind | (kind == 3 and (at == first or at == last - 1)) << 6
            length, before = length + (byte >> 6 != 2), symbol
            run = (run + 1) * (kind == 2)
            n_numbers, n_of_two = n_numbers + (run == 1), n_of_two + (run == 2) - (run == 3)
        is_known, length = last > first, length - n_of_two * (n_numbers > 1)
        hashes[i] = mixed(value) * is_known
        tokens[0, i] = _bucket(mixed(value), n_values) * is_known
        tokens[1, i] = min(length, EXACT_LENGTHS + int(3 * np.log2(max(1, length / EXACT_LENGTHS))), N_LENGTHS - 1)
        tokens[2, i] = _bucket(mixed(shape), N_SHAPES) * is_known
        tokens[3, i] = (1 + alphabet) * is_known


@compiled
def count_tokens(tokens: np.ndarray, counts: np.ndarray) -> None:
    """Both are by member first."""
    for member in range(len(tokens)):
        for i in range(tokens.shape[1]):
            counts[member, tokens[member, i]] += 1


@compiled
def count_pairs(codes: np.ndarray, pairs: np.ndarray, counts: np.ndarray) -> None:
    """``pairs`` name two rows of ``codes``, each of which is below 16."""
    for member in range(len(pairs)):
        first, second, own = codes[pairs[member, 0]], codes[pairs[member, 1]], counts[member]
        for i in range(len(first)):
            own[np.uint8(first[i] * 16 + second[i])] += 1


@compiled
def join_hashes(hashes: np.ndarray, total: np.ndarray) -> None:
    """Add one more column to each row's hash."""
    for i in range(len(hashes)):
        total[i] = mixed(total[i] + hashes[i] + np.uint64(1))
