"""Counting the current rows of every labelling."""

import numpy as np

from mlw_plugins.compute.simd import GROUP, aligned, tally
from mlw_plugins.permutation.labellings import WORD
from mlw_plugins.runtime.jit import compiled


def group_words(words: np.ndarray) -> np.ndarray:
    """Label words by group, row and word, as `tally` reads them."""
    groups = aligned((-(-len(words) // GROUP), words.shape[1], GROUP), np.uint32)
    groups[-1] = 0
    for first, group in zip(range(0, len(words), GROUP), groups, strict=True):
        group[:, : len(words) - first] = words[first : first + GROUP].T
    return groups


def count_current(words: np.ndarray, order: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """For each cut and labelling, the number of current rows among that many of ``order``."""
    counts = count_rings(group_words(words), len(words), order[None], cuts[None])[0]
    return counts.transpose(1, 0, 2).reshape(len(cuts), -1)


def count_rings(groups: np.ndarray, n_words: int, orders: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """The same for several orders, each with its cuts: by order, word, cut and bit."""
    counts = aligned((len(orders), n_words, cuts.shape[1], WORD), np.int32)
    _tally_all(groups, np.ascontiguousarray(orders, np.int32), np.ascontiguousarray(cuts, np.int64), counts)
    return counts


@compiled
def _tally_all(groups: np.ndarray, orders: np.ndarray, cuts: np.ndarray, counts: np.ndarray) -> None:
    for g in range(len(groups)):
        for c in range(len(orders)):
            tally(groups[g], orders[c], cuts[c], cuts.shape[1], counts[c, g * GROUP :])
