"""Counting the current rows of every labelling."""

import numpy as np

from mlw_plugins.compute.simd import tally
from mlw_plugins.permutation.labellings import WORD
from mlw_plugins.runtime.jit import compiled


def count_current(words: np.ndarray, order: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """For each cut and labelling, the number of current rows among that many of ``order``."""
    return count_rings(words, order[None], cuts[None])[0].transpose(1, 0, 2).reshape(len(cuts), -1).copy()


def count_rings(words: np.ndarray, orders: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """The same for several orders, each with its cuts: by order, word, cut and bit."""
    counts = np.empty((len(orders), len(words), cuts.shape[1], WORD), np.int32)
    _tally_all(words, orders.astype(np.int32), cuts.astype(np.int64), np.empty(orders.shape[1], np.uint32), counts)
    return counts


@compiled
def _tally_all(
    words: np.ndarray, orders: np.ndarray, cuts: np.ndarray, gathered: np.ndarray, counts: np.ndarray
) -> None:
    for c in range(len(orders)):
        for w in range(len(words)):
            tally(words[w], orders[c], cuts[c], cuts.shape[1], gathered, counts[c, w])
