"""Taking a changed mix of contexts out of the labels' counts and sums.

Labels trade places only within strata, so every labelling shares the changed mix, which would drown all else. Each
row's chance of being current is therefore written, digit by digit, in words that follow the labellings. Whatever
counts labels then counts these digits too, which gives the count that the mix alone would lead to. No labelling is
treated differently from another, so the level stays exact.
"""

from dataclasses import dataclass

import numpy as np

from mlw_plugins.runtime.jit import compiled

_HALF_WORD = 16
_WORTHS = 2.0 ** np.arange(_HALF_WORD) / (2**_HALF_WORD - 1)
_MOST_SCALING = 4.0


@dataclass(frozen=True)
class SharedChances:
    """For labellings that share each row's chance. One more word holds it, and the variance of the row's label."""

    mean: float
    variance: float  # Summed over the rows.

    @staticmethod
    def of(chances: np.ndarray) -> tuple["SharedChances", np.ndarray]:
        halves = np.rint(np.array([chances, 4 * chances * (1 - chances)]) / _WORTHS[0]).astype(np.uint32)
        mean, variance = halves[0].mean() * _WORTHS[0], halves[1].sum(dtype=np.int64) * _WORTHS[0] / 4
        return SharedChances(float(mean), float(variance)), (halves[0] | halves[1] << np.uint32(_HALF_WORD))[None]

    def offsets(self, words: np.ndarray) -> np.ndarray:
        """What to take from each row's label."""
        return ((words[-1] & np.uint32(2**_HALF_WORD - 1)) * _WORTHS[0] - self.mean).astype(np.float32)[:, None]

    def excess(self, current: np.ndarray, inside: np.ndarray) -> np.ndarray:
        """What the mix adds to counts whose last axis is the bits of all the words."""
        return (current[..., -2 * _HALF_WORD : -_HALF_WORD] @ _WORTHS - inside * self.mean)[..., None]

    def counts(self, current: np.ndarray, inside: np.ndarray, size: int, n_current: np.ndarray) -> np.ndarray:
        """Whole counts, by set, word, ring and bit, that deviate as they would if all rows had one chance.

        A row whose stratum is nearly all of one sample says little, so deviations among such rows are scaled up.
        """
        digits = current[:, -1].astype(np.float64)
        expected, variance = digits[..., :_HALF_WORD] @ _WORTHS, digits[..., _HALF_WORD:] @ _WORTHS / 4
        usual = inside * (1 - inside / size) * self.mean * (1 - self.mean)
        actual = variance * (1 - variance / max(self.variance, 1e-9))
        scales = np.sqrt(usual / np.maximum(actual, usual / _MOST_SCALING**2 + 1e-9))
        centred = np.empty((len(current), current.shape[1] - 1, *current.shape[2:]), np.int32)
        shares = (n_current / size).reshape(len(centred[0]), -1)
        _centre(current, inside.astype(np.int64), expected - inside * self.mean, scales, shares, size, centred)
        return centred


@compiled
def _centre(
    current: np.ndarray,
    inside: np.ndarray,
    excess: np.ndarray,
    scales: np.ndarray,
    shares: np.ndarray,
    size: int,
    centred: np.ndarray,
) -> None:
    for c in range(len(centred)):
        for w in range(centred.shape[1]):
            for r in range(centred.shape[2]):
                held, surplus, scale = inside[c, r], excess[c, r], scales[c, r]
                for bit in range(centred.shape[3]):
                    due, total = held * shares[w, bit], size * shares[w, bit]
                    count = due + (current[c, w, r, bit] - surplus - due) * scale
                    centred[c, w, r, bit] = np.int32(min(max(count, 0.0, held - size + total), held, total) + 0.5)
