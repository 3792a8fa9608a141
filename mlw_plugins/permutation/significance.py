"""The one p-value function, and the threshold that agrees with it."""

import math

import numpy as np

# Statistics come from float32 sums, so ones that are equal on paper can differ by this share.
_TIE_TOLERANCE = 1e-5


def default_permutations(alpha: float) -> int:
    """Enough permutations that about ten of them lie beyond the threshold, and at least 199."""
    return max(199, math.ceil(10 / alpha - 1e-9) - 1)


def fewest_permutations(alpha: float) -> int:
    """The smallest number of permutations with which a p-value can reach ``alpha``."""
    count = max(1, math.floor(1 / alpha) - 2)
    while 1 / (count + 1) > alpha:
        count += 1
    return count


def p_value(observed: float, null: np.ndarray) -> float:
    """``(1 + count of null >= observed) / (1 + B)``, with near-ties counted as ties."""
    return float(p_values(np.array([observed]), null[None])[0])


def p_values(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """The `p_value` of each observed statistic in its own row of ``null``."""
    if not (np.isfinite(observed).all() and np.isfinite(null).all()):
        raise FloatingPointError("A test statistic is not finite, so there is no verdict. Please report this.")
    return (1 + np.count_nonzero(_with_tolerance(null) >= observed[:, None], axis=1)) / (1 + null.shape[1])


def threshold(null: np.ndarray, alpha: float) -> float:
    """The value that a statistic must exceed for its p-value to be at most ``alpha``."""
    allowed = int(np.count_nonzero(np.arange(1, len(null) + 1) / (1 + len(null)) <= alpha))
    return float(np.sort(_with_tolerance(null))[-allowed]) if allowed else math.inf


def _with_tolerance(null: np.ndarray) -> np.ndarray:
    # The null's own size sets a floor, so that ties at zero count too.
    sizes = np.abs(null)
    return null + _TIE_TOLERANCE * np.maximum(sizes, np.sort(sizes, axis=-1)[..., [null.shape[-1] // 2]])
