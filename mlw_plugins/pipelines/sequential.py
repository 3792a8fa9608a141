"""Running a method on more and more permutations, until the answer is known."""

from dataclasses import replace

from mlw_plugins.methods.base import Method, Outcome
from mlw_plugins.permutation.stopping import batch_size, clear_leader, is_hopeless, looks, promoted
from mlw_plugins.scans.pool import Pool


def run_until_known(method: Method, pool: Pool) -> tuple[Pool, Outcome]:
    """The pool with the labellings that were needed, and the method's outcome on them."""
    total = pool.tested.n_labellings
    batch = batch_size(total)
    # A very short look pays only where the distances are kept, and the permutations are much of the work.
    start_small = pool.exact and pool.ringed and (total > batch or not pool.is_wide)
    for count in looks(total, start_small):
        look = pool.with_labellings(count)
        outcome = method.test(look.tested)
        if count > batch:
            break
        if is_hopeless(outcome.statistics, pool.design.alpha):
            return look, outcome
        if count == batch and clear_leader(outcome.statistics) == 0:
            return look, outcome
    return look, replace(outcome, statistics=promoted(outcome.statistics, batch, outcome.among))
