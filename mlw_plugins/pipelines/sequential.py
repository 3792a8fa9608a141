"""Running a method on no more rows and permutations than its answer needs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mlw_plugins.encoding.rows import block_rows
from mlw_plugins.methods import Fused, Method
from mlw_plugins.methods.base import Outcome
from mlw_plugins.permutation.stopping import batch_size, clear_leader, is_hopeless, looks, promoted, with_rival
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.rules import scan_rules

_GLANCED_ROWS, _GLANCED_PART = 4000, 40  # At least so many, and one row in so many, up to a block.
_FEWEST_ROWS = 10 * _GLANCED_ROWS  # In a smaller pool a glance would cost more than it saves.
_FEWEST_OF_EACH = 200
_PLAIN_EVIDENCE = 18.0  # The best of 10,000 rules reaches it by chance once in 50,000 tests.


def run_until_known(method: Method, pool: Pool, ahead: Callable[[Pool], object]) -> tuple[Pool, Outcome]:
    """The pool with the rows and the labellings that were needed, and the method's outcome on them.

    Drift that is plain in a random part of many rows ends the test. By chance that happens once in as many tests as
    there are labellings, so a test of all rows counts one more permutation against itself. ``ahead`` is told of
    each pool that may well be the last, before it is tested.
    """
    size = max(_GLANCED_ROWS, min(len(pool) // _GLANCED_PART, block_rows(pool.source.encoder)))
    smaller = min(pool.source.n_reference, len(pool) - pool.source.n_reference)
    is_worth = isinstance(method, Fused) and len(pool) >= _FEWEST_ROWS and smaller * size >= _FEWEST_OF_EACH * len(pool)
    if not (is_worth and pool.is_free and not pool.exact):
        return on_all_rows(method, pool, ahead)
    n_notes, glance = len(pool.notes.approximations), pool.glance(size)
    first = glance.with_labellings(looks(pool.n_labellings, True)[0]).tested
    # Only an exact pool keeps its distances.
    if not first.exact or _has_plain_rule(first) or method.test(first).statistics.argmax() == 0:
        ahead(glance)
        outcome = method.test(glance.tested)
        if clear_leader(outcome.statistics) == 0:
            pool.notes.approximations.append(
                f"The drift was plain in {size:,} random rows, on which the p-value rests and regions were sought. "
                "Shares, column tests and diagnoses are from all rows."
            )
            return glance, outcome
    del pool.notes.approximations[n_notes:]
    pool, outcome = on_all_rows(method, pool, ahead)
    return pool, replace(outcome, statistics=with_rival(outcome.statistics))


def on_all_rows(method: Method, pool: Pool, ahead: Callable[[Pool], object]) -> tuple[Pool, Outcome]:
    total = pool.tested.n_labellings
    batch = batch_size(total)
    # A very short look pays only where the distances are kept, and the permutations are much of the work.
    start_small = pool.exact and pool.ringed and (total > batch or not pool.is_wide)
    for count in looks(total, start_small):
        look = pool.with_labellings(count)
        if count >= batch:
            ahead(look)
        elif _has_plain_rule(look.tested):
            continue
        outcome = method.test(look.tested)
        if count > batch:
            break
        if is_hopeless(outcome.statistics, pool.design.alpha):
            return look, outcome
        if count == batch and clear_leader(outcome.statistics) == 0:
            return look, outcome
    return look, replace(outcome, statistics=promoted(outcome.statistics, batch, outcome.among))


def _has_plain_rule(pool: Pool) -> bool:
    """A short look can only spare the longer ones, which it will not where some rule's rows plainly differ."""
    return bool(np.abs(scan_rules(pool).evidence).max(initial=0) > _PLAIN_EVIDENCE)
