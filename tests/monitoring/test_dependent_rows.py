"""groups=, block_length= and min_effect=, in every method."""

import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest
from scipy.stats import wasserstein_distance

from benchmarks.monitoring import series, users
from mlw_plugins import METHODS, MLW, MMD, Detector, InputError, Method, detect
from mlw_plugins.engine.labellings import unpack

every_method = pytest.mark.parametrize("method", METHODS)
both_forms = pytest.mark.parametrize("approximate", [False, True])


@dataclass(frozen=True)
class Spy(Method):
    """Keeps the pool, whose labellings and splits every method uses."""

    pools: list = field(default_factory=list)
    name = "spy"

    def test(self, pool):
        self.pools.append(pool)
        return MMD().test(pool)


def pool_of(reference, current, **options):
    spy = Spy()
    detect(reference, current, method=spy, explain=False, **options)
    return spy.pools[0]


def labellings(pool):
    return unpack(pool.labellings.words, pool.labellings.count).astype(bool)


def count_distinct(values):
    return 1 + np.count_nonzero(np.diff(np.sort(values)) > 1e-5 * np.abs(values).max())


def groups_for(method, tested):
    """Enough groups that ``tested`` of them are left after the method's split."""
    return tested * (2 if getattr(METHODS[method](), "split", None) else 1)


@both_forms
def test_a_lone_group_moves_whole_and_a_shared_one_swaps_its_parts(approximate):
    reference, current, dependence = users(np.random.default_rng(0), n_users=12, n_shared=5)
    pool = pool_of(reference, current, approximate=approximate, **dependence)
    labels = np.concatenate(dependence["groups"])[pool.ids]
    moved = labellings(pool) != pool.is_current[:, None]
    assert not moved[:, 0].any()
    for user in np.unique(labels):
        assert (moved[labels == user] == moved[labels == user][0]).all()
        assert 0.3 < moved[labels == user][0].mean() < 0.7
    lone_rows = [np.flatnonzero(labels == user)[0] for user in [*range(7), *range(12, 19)]]
    assert (labellings(pool)[lone_rows].sum(axis=0) == 7).all()
    assert np.array_equal(pool.labellings.sizes[1], labellings(pool).sum(axis=0))
    assert len(set(pool.labellings.sizes[1])) > 1


@both_forms
def test_a_split_never_divides_a_group(approximate):
    reference, current, dependence = users(np.random.default_rng(1), n_users=20, n_shared=8)
    labels = np.concatenate(dependence["groups"])
    training, test = pool_of(reference, current, approximate=approximate, **dependence).split(0.5)
    assert not set(labels[training.ids]) & set(labels[test.ids])
    assert len(set(labels[training.ids])) == len(set(labels[test.ids])) == 16


def test_blocks_are_consecutive_rows_of_one_sample():
    pool = pool_of(*np.random.default_rng(2).normal(size=(2, 65, 2)), block_length=10)
    by_id = labellings(pool)[np.argsort(pool.ids)]
    borders = np.flatnonzero((by_id[1:] != by_id[:-1]).any(axis=1)) + 1
    assert 65 in borders
    assert set(np.diff([0, *borders, 130])) == {10, 11}


@every_method
@both_forms
@pytest.mark.parametrize(("shared", "ways"), [(False, math.comb(8, 4)), (True, 2**6)])
def test_the_null_has_no_more_values_than_the_groups_have_arrangements(method, approximate, shared, ways):
    n_groups = groups_for(method, 6 if shared else 4)
    labels = np.repeat(np.arange(n_groups), 3 + np.arange(n_groups))
    reference, current = np.random.default_rng(3).normal(size=(2, len(labels), 2))
    common = {"method": method, "approximate": approximate, "n_permutations": 499, "explain": False}
    grouped = detect(reference, current, groups=(labels, labels + 100 * (not shared)), **common)
    assert 4 < count_distinct(grouped.null_distribution) <= ways
    assert count_distinct(detect(reference, current, **common).null_distribution) > ways


def test_the_null_is_the_distance_between_regrouped_samples():
    rng = np.random.default_rng(4)
    labels = np.repeat(np.arange(6), [2, 3, 4, 5, 6, 7])
    rows, is_current = rng.normal(size=(2 * len(labels), 2)), np.repeat([False, True], len(labels))
    pair = labels, rng.permutation(5 - labels)
    kernel = np.exp(-((rows[:, None] - rows) ** 2).sum(axis=2) / 2)

    def largest_distance(swaps):
        side = is_current ^ (swaps >> np.concatenate(pair) & 1).astype(bool)
        return max(wasserstein_distance(values[side], values[~side]) for values in kernel)

    expected = np.array([largest_distance(swaps) for swaps in range(32)])  # The other 32 are mirror images.
    result = detect(*np.split(rows, 2), method=MLW(p=1, sigma=1, n_candidates=None), groups=pair, explain=False)
    assert result.statistic == pytest.approx(expected[0], rel=1e-4)
    assert np.abs(result.null_distribution[:, None] - expected).min(axis=1).max() < 1e-5


@every_method
def test_too_few_groups_is_an_error(method):
    labels = np.repeat(np.arange(groups_for(method, 3)), 10)
    reference, current = np.random.default_rng(5).normal(size=(2, len(labels), 2))
    for dependence in ({"groups": (labels, labels + 100)}, {"groups": (labels, labels)}, {"block_length": 10}):
        with pytest.raises(InputError, match="groups or blocks to permute"):
            detect(reference, current, method=method, **dependence)


@every_method
def test_a_column_of_groups_is_its_labels_and_is_not_compared(method):
    reference, current, dependence = users(np.random.default_rng(6), n_users=24, n_shared=10)
    tables = [pd.DataFrame(rows, columns=list("abc")) for rows in (reference, current + 1.5)]
    named = [table.assign(user=labels) for table, labels in zip(tables, dependence["groups"], strict=True)]
    by_name = detect(*named, method=method, groups="user")
    kept = Detector(tables[0], method=method, groups=dependence["groups"][0])
    for other in (detect(*tables, method=method, **dependence), kept.detect(tables[1], groups=dependence["groups"][1])):
        assert np.array_equal(by_name.null_distribution, other.null_distribution)
    assert by_name.is_drift
    assert set(by_name.features) == set("abc")


def test_labels_match_across_types():
    labels = np.repeat(np.arange(8), 5)
    samples = np.random.default_rng(7).normal(size=(2, 40, 2))
    nulls = [
        detect(*samples, groups=(labels, other), explain=False).null_distribution
        for other in (labels, labels.astype(float), labels.astype(str))
    ]
    assert np.array_equal(nulls[0], nulls[1])
    assert np.array_equal(nulls[0], nulls[2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": (np.arange(39), np.arange(40))}, "one label a row"),
        ({"groups": ([None, *range(39)], np.arange(40))}, "is missing"),
        ({"groups": np.arange(40)}, "pair"),
        ({"groups": "user"}, "not a table"),
        ({"groups": (np.arange(40), np.arange(40)), "block_length": 5}, "only one"),
        ({"block_length": 0}, "whole number"),
        ({"min_effect": 5}, "from 0 to 1"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        detect(*np.random.default_rng(8).normal(size=(2, 40, 2)), **options)


@every_method
def test_serial_rows_get_a_warning_unless_blocks_are_given(method):
    reference, current, dependence = series(np.random.default_rng(9), size=200, block=10)

    def is_warned(*samples, **options):
        return any(
            "block_length" in text for text in detect(*samples, method=method, explain=False, **options).warnings
        )

    assert is_warned(reference, current)
    assert not is_warned(reference, current, **dependence)
    assert not is_warned(*map(np.random.default_rng(9).permutation, (reference, current)))


@every_method
@pytest.mark.parametrize("explain", [True, False])
def test_min_effect_silences_a_real_but_small_drift(method, explain):
    reference, current = np.random.default_rng(10).normal(size=(2, 400, 2))
    current[:100] += 6
    common = {"method": method, "explain": explain}
    small, large = (detect(reference, current, min_effect=least, **common) for least in (0.4, 0.1))
    assert (small.is_significant, small.is_drift, large.is_drift) == (True, False, True)
    assert small.effect_size == pytest.approx(0.25, abs=0.08)
    assert small.findings == []
    assert "real" in small.summary()
    assert "min_effect" in small.summary()


@pytest.mark.slow
@every_method
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: users(rng, n_users=20),
        lambda rng: users(rng, n_users=20, n_shared=10),
        lambda rng: series(rng, size=200, block=16, coefficient=0.7),
    ],
    ids=["new users", "returning users", "series"],
)
def test_false_alarms_keep_to_the_level_once_the_dependence_is_given(method, draw):
    given, ignored = [], []
    for trial in range(60):
        reference, current, dependence = draw(np.random.default_rng(trial))
        common = {"method": method, "seed": trial, "n_permutations": 63, "explain": False, "n_jobs": 1}
        given.append(detect(reference, current, **dependence, **common).is_drift)
        if trial < 20:
            ignored.append(detect(reference, current, **common).is_drift)
    assert sum(given) <= 10  # A rate of 0.05 gives more once in 6,000 runs, and the series' 0.07 once in 400.
    assert np.mean(ignored) >= 0.25
