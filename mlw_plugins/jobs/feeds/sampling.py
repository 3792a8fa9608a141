"""The rule by which a large window's rows are chosen, wherever they are held.

Each row has a key, a seeded hash of its cells bar its time, and those with the least keys are taken. So a rerun gets
the same rows, and a row's copies come together or not at all, which is how a double load shows in a sample.
"""

import numpy as np
from pandas.util import hash_array

KEYS = 2**32  # As many as SQLite's hashes.
MOST_COPIES = 16  # A commoner row is chosen copy by copy, or a table of few distinct rows would give a few huge lumps.
_DOUBT = 3  # Deviations.


def key_limit(n_rows: int, size: int) -> int:
    """About ``size`` of the rows have a key below it."""
    return KEYS * size // n_rows


def is_lumpy(keys: np.ndarray, size: int) -> bool:
    """Whether the keys below the limit show a common row, or are so few that one must have been passed over."""
    counts = np.unique(keys, return_counts=True)[1]
    return bool(counts.max(initial=0) > MOST_COPIES or size - len(keys) > _DOUBT * np.sqrt(np.square(counts).sum()))


def n_whole(keys: np.ndarray, size: int) -> int:
    """How many of the ascending keys to keep. Where ``size`` has cut them off, the last row may lack copies."""
    return len(keys) if len(keys) < size else int(np.searchsorted(keys, keys[-1])) or size


def chosen(hashes: np.ndarray, size: int, seed: int) -> np.ndarray:
    """The ascending positions of at most ``size`` rows."""
    keys = hash_array(hashes + np.uint64(seed)) % np.uint64(KEYS)
    limit = key_limit(len(keys), size)
    if is_lumpy(keys[keys < limit], size):
        order = np.argsort(keys, kind="stable")
        counts = np.unique(keys, return_counts=True)[1]
        numbers = np.arange(len(keys)) - np.repeat(np.cumsum(counts) - counts, counts)
        is_common = np.repeat(counts > MOST_COPIES, counts)
        common = order[is_common]
        keys[common] = hash_array(hash_array(keys[common]) + numbers[is_common].astype(np.uint64)) % np.uint64(KEYS)
    low = np.flatnonzero(keys < limit)
    low = low[np.argsort(keys[low], kind="stable")][:size]
    return np.sort(low[: n_whole(keys[low], size)])
