"""The search for rules, on one column or on two, whose rows come from one sample more than the other."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from mlw_plugins.compute.counting import group_words
from mlw_plugins.compute.likelihood import (
    entropy_table,
    labelled_log_ratios,
    raise_records,
    signed_log_ratios,
    summed_evidence,
)
from mlw_plugins.compute.simd import GROUP, count_ones, tally
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.permutation.labellings import WORD, Labellings
from mlw_plugins.runtime.jit import compiled
from mlw_plugins.runtime.workers import steps
from mlw_plugins.scans.columns import sorted_columns
from mlw_plugins.scans.conditions import Conditions, cut_conditions
from mlw_plugins.scans.pool import Pool

_MOST_PAIRS = 8192
_MOST_PAIRED_COLUMNS = 256  # Wider rows are images or embeddings, where two columns say little.
_COUNT_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class RuleScan:
    """Rule k holds where both conditions of ``parts[k]`` do. The first rules name one condition twice."""

    conditions: Conditions
    parts: np.ndarray
    evidence: np.ndarray  # Observed, for each rule; negative where current rows are under-represented.
    single_records: np.ndarray  # For each labelling, the best rule on one column.
    pair_records: np.ndarray
    single_sums: np.ndarray | None = None  # For each labelling, all the rules on one column. Not for images.


def scan_rules(pool: Pool) -> RuleScan:
    return pool.remember("rules", partial(_scan, pool))


def choose_rules(pool: Pool) -> tuple[Conditions, np.ndarray]:
    """The conditions and the parts of a `RuleScan`."""
    return pool.keep("rule parts", partial(_choose, pool))


def _choose(pool: Pool) -> tuple[Conditions, np.ndarray]:
    conditions, grades = cut_conditions(pool.source.encoder, sorted_columns(pool))
    pairs = _choose_pairs(conditions, grades, pool.sketch.readings)
    return conditions, np.concatenate([np.arange(len(conditions)).repeat(2).reshape(-1, 2), pairs])


def _scan(pool: Pool) -> RuleScan:
    conditions, parts = choose_rules(pool)
    labellings, table = pool.labellings, entropy_table(len(pool))
    evidence, records = np.zeros(len(parts)), np.zeros((2, len(labellings.n_current)))
    encoder = pool.source.encoder
    is_table = 0 < len(encoder.used) <= _MOST_PAIRED_COLUMNS and not encoder.is_only_vectors
    sums = np.zeros(labellings.count) if is_table else None
    for span, inside, current in _counts(pool, conditions, parts):
        current = whole_counts(labellings, inside, current)
        if sums is not None and (n_single := len(conditions) - span.start) > 0:
            counts = inside[:n_single], current[:n_single, : labellings.count]
            sums += summed_evidence(labelled_log_ratios(*counts, len(pool), labellings.sizes[1], table))
        _raise_all(parts[span], inside, current, len(pool), labellings.n_current, table, records)
        n_current = int(labellings.n_current[0])
        evidence[span] = signed_log_ratios(inside, current[:, 0].astype(np.int64), len(pool), n_current, table)
    singles, pairs = records[:, : labellings.count]
    return RuleScan(conditions, parts, evidence, singles, pairs, single_sums=sums)


def whole_counts(labellings: Labellings, inside: np.ndarray, current: np.ndarray) -> np.ndarray:
    """The current rows by rule and bit, less what a changed mix of contexts adds."""
    by_word = current.reshape(len(inside), -1, 1, WORD)
    return labellings.centred_whole(by_word, inside[:, None]).reshape(len(inside), -1)


def _counts(pool: Pool, conditions: Conditions, parts: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """For each batch of rules: their rows, and the current ones by bit."""
    for span in steps(len(parts), _COUNT_CELLS // (len(pool.labellings.words) * WORD)):
        inside, current = pool.fold(partial(_count_block, conditions, parts[span]), "Columns")
        yield span, inside, current


def _choose_pairs(conditions: Conditions, grades: np.ndarray, shuffled: np.ndarray) -> np.ndarray:
    """Pairs of the finest grade that fits the limit or, failing that, the most dependent coarse ones."""
    if len(np.unique(conditions.column)) > _MOST_PAIRED_COLUMNS:
        return np.empty((0, 2), np.int64)
    for grade in (2, 1, 0):
        chosen = np.flatnonzero(grades <= grade)
        if len(chosen) * (len(chosen) - 1) <= 2 * _MOST_PAIRS:
            break
    first, second = np.triu_indices(len(chosen), 1)
    apart = conditions.column[chosen[first]] != conditions.column[chosen[second]]
    first, second = first[apart], second[apart]
    if len(first) > _MOST_PAIRS:
        met = np.unpackbits(conditions[chosen].bits(shuffled[:2048]).view(np.uint8), axis=1).astype(np.float32)
        met -= met.mean(axis=1, keepdims=True)
        met /= np.linalg.norm(met, axis=1, keepdims=True) + 1e-9
        kept = np.sort(np.argsort(-np.abs((met @ met.T)[first, second]), kind="stable")[:_MOST_PAIRS])
        first, second = first[kept], second[kept]
    return np.column_stack([chosen[first], chosen[second]])


def _count_block(conditions: Conditions, parts: np.ndarray, rows: Rows, words: np.ndarray) -> tuple[np.ndarray, ...]:
    return count_rules(conditions, parts, rows.readings, words)


def count_rules(
    conditions: Conditions, parts: np.ndarray, readings: np.ndarray, words: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Each rule's rows, and its current ones by bit."""
    inside, current = np.empty(len(parts), np.int64), np.empty((len(parts), len(words), 1, WORD), np.int32)
    members = np.empty(len(readings) + 4, np.int32)
    _count(conditions.bits(readings), parts, group_words(words), members, inside, current)
    return inside, current.reshape(len(parts), len(words) * WORD)


@compiled
def _count(
    bits: np.ndarray,
    parts: np.ndarray,
    groups: np.ndarray,
    members: np.ndarray,
    inside: np.ndarray,
    current: np.ndarray,
) -> None:
    one = np.uint64(1)
    for k in range(len(parts)):
        first, second, n_members = bits[parts[k, 0]], bits[parts[k, 1]], 0
        for word in range(len(first)):
            left = first[word] & second[word]
            at, n_members = n_members, n_members + count_ones(left)
            while at < n_members:
                for _ in range(4):  # Writing past the end is cheaper than mispredicting it.
                    members[np.uint64(at)] = 64 * word + count_ones((left - one) & ~left)
                    left &= left - one
                    at += 1
        inside[k] = n_members
        for g in range(len(groups)):
            tally(groups[g], members, inside[k:], 1, current[k, g * GROUP :])


@compiled
def _raise_all(
    parts: np.ndarray,
    inside: np.ndarray,
    current: np.ndarray,
    size: int,
    n_current: np.ndarray,
    table: np.ndarray,
    records: np.ndarray,
) -> None:
    for k in range(len(parts)):
        raise_records(inside[k], current[k], size, n_current, table, records[int(parts[k, 0] != parts[k, 1])])
