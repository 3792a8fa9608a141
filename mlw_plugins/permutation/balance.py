"""Thinning groups, so that only parts of one size trade places.

Rows of one part resemble each other, so 20 of them are not like 2, even without drift. Nor can the surplus
rows stay in the test with their own label, for they resemble the rows that leave them. They are left out.
"""

import numpy as np
from scipy import special

from mlw_plugins.common.notes import note
from mlw_plugins.permutation.matching import places_within
from mlw_plugins.permutation.schemes import Groups

_STRATUM_COST = 3  # In groups. Each stratum takes arrangements away, which few groups cannot spare.
_BY_CHANCE = 0.01
_ENOUGH = 10  # Groups of one sample alone, to trade places with any number of the other's.
_THINNED = (
    "{n:,} of {total:,} rows are left out of the p-values, because groups trade places only at equal sizes. "
    "Shares and scores count every row. A change in the groups' sizes is not tested."
)
_UNMATCHED = (
    "{n:,} groups are in one sample only and have none to trade places with in the other, so a drift in them alone "
    "is not found."
)


def balance(
    codes: np.ndarray, n_reference: int, alpha: float, rng: np.random.Generator, contexts: np.ndarray | None = None
) -> tuple[Groups, np.ndarray, list[str]]:
    """Return the scheme, the ascending ids of the rows to test, and warnings. Only the groups' sizes are used.

    With ``contexts``, a code for each row, groups trade places only within one.
    """
    is_current = np.arange(len(codes)) >= n_reference
    parts = 2 * codes + is_current
    counts = np.bincount(parts, minlength=2 * codes.max() + 2)
    sizes = counts.reshape(-1, 2)
    places, homes = places_within(parts, rng), np.zeros(len(sizes), np.int64)
    homes[codes] = 0 if contexts is None else contexts
    sizes = _with_counterparts(sizes, homes, rng)
    lone = np.flatnonzero((sizes > 0).sum(axis=1) == 1)
    lone_sizes, is_new = sizes[lone].sum(axis=1), sizes[lone, 0] == 0

    kept, is_used = sizes.min(axis=1), sizes.ravel()[parts] > 0
    floors = _stratum_floors(lone_sizes, is_new)
    for tried in (floors, floors[:1]):  # One stratum keeps the fewest rows, but has the most arrangements.
        by_size = np.searchsorted(tried, lone_sizes, side="right") - 1
        strata = by_size + len(tried) * homes[lone]
        is_mixed = np.isin(strata, strata[is_new]) & np.isin(strata, strata[~is_new])
        kept[lone] = tried[by_size] * is_mixed
        scheme, ids = Groups(codes, kept + (kept.max() + 1) * homes), np.flatnonzero(is_used & (places < kept[codes]))
        if scheme.smallest_p_value(ids, is_current[ids]) <= alpha:
            break

    warnings = scheme.check(ids, is_current[ids], alpha)
    if left_out := len(codes) - len(ids):
        warnings.append(note("thinned-groups", _THINNED, n=left_out, total=len(codes)))
    if unmatched := int(np.count_nonzero(~is_mixed)):
        cure = "To test them, compare them with the other sample by themselves."
        warnings.append(note("unmatched-groups", _UNMATCHED, cure, n=unmatched))
    return scheme, ids, warnings


def _with_counterparts(sizes: np.ndarray, homes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Where users have joined and hardly any have left, some who stayed stand in for leavers; and the reverse.

    They give up their part in the newcomers' sample, which gets the size 0. As size may go with content, they are
    those nearest to the newcomers in their number of rows.
    """
    sizes, totals, is_present = sizes.copy(), sizes.sum(axis=1), sizes > 0
    order = rng.permutation(len(sizes))
    order = order[np.lexsort([totals[order], homes[order]])]
    for members in np.split(order, np.flatnonzero(np.diff(homes[order])) + 1):
        shared = members[is_present[members].all(axis=1)]
        alone = [members[is_present[members, side] & ~is_present[members, 1 - side]] for side in (0, 1)]
        side = int(len(alone[1]) > len(alone[0]))
        n_many, n_few = len(alone[side]), len(alone[1 - side])
        if n_few < min(_ENOUGH, n_many / 3) and (count := min(3 * n_many, len(shared) // 3) - n_few) > 0:
            steps = np.arange(count)
            nearest = np.searchsorted(totals[shared], totals[alone[side]][(2 * steps + 1) * n_many // (2 * count)])
            taken = np.minimum(np.maximum.accumulate(nearest - steps), len(shared) - count) + steps  # None twice.
            sizes[shared[taken], side] = 0
    return sizes


def _stratum_floors(sizes: np.ndarray, is_new: np.ndarray) -> np.ndarray:
    """The smallest size in each stratum, to which its groups are thinned.

    A range of sizes is cut where that saves the most, a group counting as the root of its rows. The gain is
    blind to the samples: matching them rank by rank would raise false alarms wherever size goes with content.
    """
    distinct, which = np.unique(sizes, return_inverse=True)
    below, new_below = (
        np.append(0, np.cumsum(np.bincount(at, minlength=len(distinct)))) for at in (which, which[is_new])
    )
    floors, ranges = [], [(0, len(distinct))] if len(distinct) else []
    while ranges:
        low, high = ranges.pop()
        cuts, total, n_new = np.arange(low + 1, high), below[high] - below[low], new_below[high] - new_below[low]
        lower, lower_new = below[cuts] - below[low], new_below[cuts] - new_below[low]
        gains = _weight(lower, distinct[low]) + _weight(total - lower, distinct[cuts]) - _weight(total, distinct[low])
        for size, new in ((lower, lower_new), (total - lower, n_new - lower_new)):
            gains[_is_scarce(new, size, n_new, total) | _is_scarce(size - new, size, total - n_new, total)] = 0
        if gains.max(initial=0) > 0:
            cut = int(cuts[np.argmax(gains)])
            ranges += [(low, cut), (cut, high)]
        else:
            floors.append(distinct[low])
    return np.sort(np.array(floors, np.int64))


def _weight(n_groups: np.ndarray, size: np.ndarray) -> np.ndarray:
    return np.maximum(n_groups - _STRATUM_COST, 0) * np.sqrt(size)


def _is_scarce(count: np.ndarray, size: np.ndarray, of_sample: int, total: int) -> np.ndarray:
    """Whether a stratum has under a third of its due of one sample's groups, and not by chance."""
    chance = np.minimum(special.bdtr(count, size, of_sample / total), special.bdtr(count, of_sample, size / total))
    return (3 * count < size * of_sample / total) & (chance < _BY_CHANCE)
