"""The evidence that a window lies beyond the others, against a slow version of the formula in the docs."""

import numpy as np
import pytest
from scipy import stats

from mlw_plugins.compute.variation import beyond_usual, family_scales, family_statistics
from mlw_plugins.permutation.labellings import Labellings


def measures_of(counts, sizes):
    labellings = Labellings(np.zeros((1, sizes.sum()), np.uint32), len(sizes), sizes, are_windows=True)
    return beyond_usual(counts, counts.sum(axis=1), labellings)


def slow_evidence(counts, sizes, k, others):
    angles = np.arcsin(np.sqrt(counts / sizes))
    if angles[others].min() <= angles[k] <= angles[others].max():
        return 0.0
    nearest = others[np.argmin(np.abs(angles[others] - angles[k]))]
    table = [[counts[k], sizes[k] - counts[k]], [counts[others].sum(), (sizes - counts)[others].sum()]]
    ratio = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood")[0] / 2
    noise = 0.25 / sizes
    between = max(angles[others].var(ddof=1) - noise[others].mean(), 0)
    repeat = ((angles[nearest] - angles[others].mean()) ** 2 - noise[nearest] + noise[k]) / 6
    return np.sign(angles[k] - angles[nearest]) * ratio * noise[k] / max(noise[k] + between, repeat)


@pytest.mark.parametrize("seed", range(3))
def test_evidence_agrees_with_the_slow_version(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(200, 900, 21)
    counts = rng.binomial(sizes, rng.beta(2, 9, (60, 1)) * rng.lognormal(0, 0.3, (60, 21)).clip(0.2, 1.5)) + 1
    signed, measures = measures_of(counts, sizes)
    everyone = np.arange(21)
    against_all = np.array([[slow_evidence(row, sizes, k, np.delete(everyone, k)) for k in everyone] for row in counts])
    against_earlier = [
        [slow_evidence(row, sizes, k, everyone[1:k]) if k >= 7 else 0 for k in everyone] for row in counts
    ]
    assert np.count_nonzero(against_all) > 100
    np.testing.assert_allclose(signed, against_all[:, 0], atol=1e-6)
    np.testing.assert_allclose(measures[0], np.abs(against_all), atol=1e-6)
    np.testing.assert_allclose(measures[2], np.abs(against_earlier), atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_no_window_scores_higher_as_the_current_one_than_it_would_in_the_reference(seed):
    """That is what makes the rank a valid p-value."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(200, 900, 20)
    counts = rng.binomial(sizes, 0.1 * rng.lognormal(0, 0.5, (200, 20)).clip(0, 9))

    def statistics(order):
        family = measures_of(counts[:, order], sizes[order])[1].max(axis=1)
        return family_statistics(family, family_scales(family))

    as_current = np.array([statistics(np.roll(np.arange(20), -k))[0] for k in range(20)])
    assert (statistics(np.arange(20))[1:] >= 1.499 * as_current[1:]).all()
