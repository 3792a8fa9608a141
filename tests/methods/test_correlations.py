from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

from mlw_plugins import Fused, detect
from mlw_plugins.scans import correlations
from mlw_plugins.scans.subgroups import pool_features
from tests.helpers import assert_level, labels_of, pool_of


def chained(rng, size, n_columns, change=0.0):
    """Each column follows the one before it. ``change`` adds to the correlation of the first and the last."""
    places = np.arange(n_columns)
    covariance = 0.4 ** np.abs(places[:, None] - places)
    covariance[[0, -1], [-1, 0]] += change
    return rng.multivariate_normal(np.zeros(n_columns), covariance, size)


def scan_of(pool):
    return correlations.scan_correlations(pool, pool_features(pool))


def naive_statistic(ranks, current, share):
    scores = stats.zscore(stats.norm.ppf(ranks))
    root = linalg.sqrtm(np.corrcoef(scores.T) + 0.05 * np.eye(ranks.shape[1]))
    columns, odds = stats.zscore(scores @ np.linalg.inv(root)).clip(-2.5, 2.5).T, []
    for first, second in combinations(columns, 2):
        product = first * second
        variance = (product.var() + 0.1) * len(ranks) * share * (1 - share)
        odds.append(np.exp(0.4 * np.sum(product[current] - product.mean()) ** 2 / variance))
    return np.log1p(np.array(odds) / len(odds)).sum()


@pytest.mark.parametrize("approximate", [False, True])
@pytest.mark.parametrize(("n_columns", "n_used"), [(2, 300), (18, 300), (18, 200)])
def test_the_statistic_matches_its_definition(monkeypatch, approximate, n_columns, n_used):
    monkeypatch.setattr(correlations, "_PRODUCTS", n_used * n_columns * (n_columns - 1) // 2)
    rng = np.random.default_rng(n_columns)
    samples = chained(rng, 180, n_columns), chained(rng, 120, n_columns, 0.4)
    pool = pool_of(*samples, n_permutations=19, approximate=approximate)
    ids = pool.sketch.ids[:n_used]
    ranks = stats.rankdata(np.concatenate(samples), axis=0)[ids] / 301
    expected = [naive_statistic(ranks, current[pool.places(ids)], 0.4) for current in labels_of(pool)[:3]]
    # Ranks are read off a grid, on which near values tie.
    np.testing.assert_allclose(scan_of(pool).statistics[:3], expected, rtol=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_order_sign_and_monotone_change_of_columns_do_not_matter(seed):
    rng = np.random.default_rng(seed)
    samples = chained(rng, 200, 5), chained(rng, 200, 5, 0.6)
    plain = scan_of(pool_of(*samples, n_permutations=19))
    changed = scan_of(
        pool_of(*(np.exp(rows / 2)[:, [4, 1, 0, 2, 3]] * [-1, 9, 1, 1, 1] for rows in samples), n_permutations=19)
    )
    np.testing.assert_allclose(changed.statistics, plain.statistics, rtol=0.05)
    assert (plain.best_pair.tolist(), changed.best_pair.tolist()) == ([0, 4], [0, 2])
    assert plain.best_gap > 4
    assert changed.best_gap < -4


def test_it_needs_two_numbers_that_vary():
    table = pd.DataFrame({"x": np.arange(80.0), "fixed": 1.0, "level": list("ab") * 40})
    assert "correlation" not in detect(table[::3], table[1::3], explain=False).components
    copied = detect(*(table.assign(copy=table["x"])[start::3] for start in (0, 1)), explain=False)
    assert np.isfinite(copied.components["correlation"])
    assert not copied.is_drift


class WithoutCorrelation(Fused):
    def combine(self, surprises):
        return super().combine({name: values for name, values in surprises.items() if name != "correlation"})


@pytest.mark.slow
def test_power_and_landmark_on_one_changed_correlation_among_skewed_columns():
    rngs = map(np.random.default_rng, range(20))
    pairs = [(chained(rng, 400, 12), chained(rng, 400, 12, 0.4)) for rng in rngs]
    results = [detect(*map(np.exp, pair), explain=False) for pair in pairs]
    without = sum(detect(*map(np.exp, pair), method=WithoutCorrelation(), explain=False).is_drift for pair in pairs)
    assert sum(result.is_drift for result in results) >= max(16, without + 6)
    typical = 0
    for (reference, current), result in zip(pairs, results, strict=True):
        first = result.landmarks[0]
        row = (current if first.sample == "current" else reference)[first.position]
        typical += (row[0] * row[-1] > 0) == (first.sample == "current")
    assert typical >= 16


@pytest.mark.slow
def test_level_on_tied_columns_and_a_small_sample():
    p_values = []
    for seed in range(200):
        rows = np.floor(np.exp(chained(np.random.default_rng(seed), 160, 6)))
        statistics = scan_of(pool_of(rows[:145], rows[145:], seed=seed, n_permutations=19)).statistics
        p_values.append(np.mean(statistics >= statistics[0]))
    assert_level(p_values)
