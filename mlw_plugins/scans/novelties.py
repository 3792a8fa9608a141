"""Values, and ranges of values, that one window has and the others all but lack.

The usual conditions are cut from a sample of all the windows, in which twenty odd rows of one are lost. These come
from every row. They favour no window, so the reference's windows get the same chance to stand out.
"""

from functools import partial

import numpy as np

from mlw_plugins.encoding.columns import Column
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.runtime.workers import steps
from mlw_plugins.scans.conditions import Conditions
from mlw_plugins.scans.limits import short_limits
from mlw_plugins.scans.pool import Pool

_MOST_COLUMNS = 256  # Wider rows are images or embeddings, where one column says little.
_MOST_EACH = 8  # Of each kind, for each column.
_FEWEST_ROWS = 3
_HELD_CELLS = 2**23


def find_novelties(pool: Pool) -> Conditions:
    encoder, found = pool.source.encoder, [np.empty((0, 3))]
    assert pool.windows is not None
    windows, used = (
        pool.windows.codes[pool.ids],
        encoder.used if len(encoder.used) <= _MOST_COLUMNS else encoder.used[:0],
    )
    for batch in steps(len(used), max(1, _HELD_CELLS // len(pool))):
        readings = np.concatenate(list(pool.map(partial(_columns, used[batch]), "New values")))
        for at, own in zip(used[batch], readings.T, strict=True):
            limits = _limits(encoder.columns[at], own, windows)
            found.append(np.column_stack([np.full(len(limits), at), limits]))
    column, low, high = np.concatenate(found).T.copy()
    return Conditions(column.astype(np.int64), low, high)


def _columns(which: np.ndarray, rows: Rows) -> np.ndarray:
    return rows.readings[:, which]


def _limits(column: Column, readings: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """Low and high limits: of values that are crowded into one window, and of ranges that no other window enters."""
    known, rarity = np.isfinite(readings), -np.log(np.bincount(windows).clip(1) / len(windows))
    if not known.any():
        return np.empty((0, 2))
    values, codes, totals = np.unique(readings[known], return_inverse=True, return_counts=True)
    pairs, counts = np.unique(codes * len(rarity) + windows[known], return_counts=True)
    value, window = np.divmod(pairs, len(rarity))
    crowding = counts * (np.log(counts / totals[value]) + rarity[window])
    crowded = np.unique(value[_strongest(crowding, counts)])
    limits = [values[crowded].repeat(2).reshape(-1, 2)]
    if column.form in ("category", "boolean"):
        return limits[0]

    owners = np.full(len(values), -1)
    owners[value[counts == totals[value]]] = window[counts == totals[value]]
    firsts = np.flatnonzero(np.diff(owners, prepend=-2))
    lasts, lengths = np.append(firsts[1:], len(values)) - 1, np.add.reduceat(totals, firsts)
    for run in _strongest(lengths * rarity[owners[firsts]] * (owners[firsts] >= 0) * (lasts > firsts), lengths):
        limits.append(_range(column, values, firsts[run], lasts[run]))
    return np.concatenate(limits)


def _strongest(scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    scores = np.where(counts >= _FEWEST_ROWS, scores, 0)
    best = np.argsort(-scores, kind="stable")[:_MOST_EACH]
    return best[scores[best] > 0]


def _range(column: Column, values: np.ndarray, first: int, last: int) -> np.ndarray:
    """Short limits in the gaps around these values. A range at an end of the column is open."""
    low, high = short_limits(
        [column],
        np.zeros(2, np.int64),
        np.array([values[first], -np.inf]),
        np.array([np.inf, values[last]]),
        values[[max(first - 1, 0), min(last + 1, len(values) - 1)]],
    )
    return np.array([[low[0] if first else -np.inf, high[1] if last < len(values) - 1 or not first else np.inf]])
