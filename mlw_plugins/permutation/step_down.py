"""P-values for many hypotheses from one set of permutations (Westfall and Young, 1993)."""

import numpy as np

from mlw_plugins.permutation.significance import p_values

_CELLS = 2**18


def step_down(statistics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each hypothesis's p-value adjusted for all of them, and its p-value alone.

    ``statistics`` has a row for each hypothesis, all on one scale, and a column for each labelling, the observed one
    first. A hypothesis is compared with each permutation's largest statistic among itself and the weaker ones.
    """
    weakest_first = np.argsort(statistics[:, 0], kind="stable")
    adjusted, alone = np.empty((2, len(statistics)))
    records, step = np.full_like(statistics[0, 1:], -np.inf), max(1, _CELLS // statistics.shape[1])
    for start in range(0, len(statistics), step):
        part = weakest_first[start : start + step]
        observed, null = statistics[part, 0], statistics[part, 1:]
        largest = np.maximum(np.maximum.accumulate(null), records)
        adjusted[part], alone[part], records = p_values(observed, largest), p_values(observed, null), largest[-1]
    strongest_first = weakest_first[::-1]
    adjusted[strongest_first] = np.maximum.accumulate(adjusted[strongest_first])
    return adjusted, alone
