"""Counting the current rows of every labelling."""

import numpy as np

from mlw_plugins.compute.simd import tally
from mlw_plugins.permutation.labellings import WORD
from mlw_plugins.runtime.jit import compiled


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
