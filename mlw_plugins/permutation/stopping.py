"""When to stop permuting. Neither kind of stop costs the p-value its exactness."""

from collections.abc import Callable

import numpy as np

from mlw_plugins.permutation.labellings import WORD
from mlw_plugins.permutation.significance import p_value

_USUAL = 200  # Labellings. No alarm rests on fewer.
_MOST_BATCHES = 5  # With ten labellings beyond the threshold, one batch then reaches half of alpha.
_MARGIN = 0.5


def batch_size(total: int) -> int:
    """The labellings after which plain drift may be declared. The whole test is a number of such batches."""
    return total // int(np.clip(total // _USUAL, 1, _MOST_BATCHES))


def looks(total: int, start_small: bool) -> list[int]:
    """The numbers of labellings at which to ask whether the answer is known, with the whole test last."""
    batch = batch_size(total)
    early = [WORD] * start_small + [_USUAL] * (batch > 3 * _USUAL)
    return sorted({*early, batch, total // batch * batch})


def is_hopeless(statistics: np.ndarray, alpha: float) -> bool:
    """Whether the p-value is so far above ``alpha`` that more permutations could hardly bring it down.

    Such a stop only removes alarms. The p-value that it leaves is valid too, since the bar falls from look to look.
    """
    size = len(statistics)
    return p_value(float(statistics[0]), statistics[1:]) > alpha + 3 * (alpha / size) ** 0.5 + 3 / size


def clear_leader(statistics: np.ndarray) -> int | None:
    """The labelling, if any, whose lead over the second is half of the second's over the median."""
    second, first = np.argsort(statistics)[-2:]
    margin = _MARGIN * (statistics[second] - np.median(statistics)) + 1e-3 * abs(statistics[second])
    return int(first) if statistics[first] - statistics[second] > margin else None


def promoted(statistics: np.ndarray, batch: int, alone: Callable[[slice], np.ndarray]) -> np.ndarray:
    """The statistics of a whole test, with each later batch's clear leader raised to the top.

    The observed labelling would have ended the test by leading its batch, so a permutation that does the same must
    count against it. All labellings are then treated alike, and as at most one in a batch is raised, the
    p-value of an early alarm, 1 / ``batch``, is at least what the whole test would have given.
    """
    raised = statistics.copy()
    for start in range(batch, len(statistics), batch):
        if (leader := clear_leader(alone(slice(start, start + batch)))) is not None:
            raised[start + leader] = statistics.max()
    return raised


def with_rival(statistics: np.ndarray) -> np.ndarray:
    """The statistics with the weakest permutation raised to the top, which adds one labelling's share to a p-value."""
    raised = statistics.copy()
    raised[1 + np.argmin(statistics[1:])] = statistics.max()
    return raised
