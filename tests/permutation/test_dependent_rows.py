"""groups=, block_length= and min_effect=, in every method."""

import math
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, wasserstein_distance

from benchmarks.monitoring import DEPENDENT, series, users
from mlw_plugins import METHODS, MLW, MMD, Detector, InputError, Method, detect
from mlw_plugins.permutation.labellings import unpack
from mlw_plugins.permutation.schemes import Groups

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
    reference, current, dependence = users(np.random.default_rng(0), n_users=12, n_shared=5, rows=([6, 7], [3, 4]))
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
    assert set(pool.labellings.sizes[1]) == {pool.is_current.sum()}


@every_method
@both_forms
def test_thinned_rows_are_named_and_still_described(method, approximate):
    reference, current, dependence = users(np.random.default_rng(0), n_users=60, n_shared=30, rows=([20], [2]))
    current[::2] += 8
    result = detect(reference, current, method=method, approximate=approximate, **dependence)
    assert any(text.startswith("1,080 of 1,320 rows are left out") for text in result.warnings)
    assert (result.n_reference, len(result.reference_scores), len(result.current_scores)) == (1200, 1200, 120)
    assert result.effect_size == pytest.approx(0.5, abs=0.1)
    assert result.findings
    for mark in [*result.findings, *result.landmarks]:
        assert mark.reference_share == mark.contains(reference).mean()
        assert mark.current_share == mark.contains(current).mean()
        assert np.array_equal(mark.row, {"reference": reference, "current": current}[mark.sample][mark.position])


def test_rows_that_are_left_out_reach_no_p_value():
    reference, current, dependence = users(np.random.default_rng(0), n_users=30, n_shared=15, rows=([20], [2]))
    tested = pool_of(reference, current, **dependence).ids
    changed = np.where(np.isin(np.arange(len(reference)), tested)[:, None], reference, 100 * reference)
    first, second = (detect(pd.DataFrame(x), pd.DataFrame(current), **dependence) for x in (reference, changed))
    assert np.array_equal(first.null_distribution, second.null_distribution)


@pytest.mark.parametrize(
    ("sizes", "least"),
    [
        (([24] * 30, [24] * 29 + [1]), 59 * 24),
        (([1, *range(100, 106)], range(100, 107)), 13 * 100),
        (([5000] + [10] * 20, [10] * 20), 41 * 10),
        (([*range(1, 16)] * 4, [*range(1, 16)] * 4), 0.8 * 960),
    ],
)
def test_a_few_odd_groups_do_not_thin_the_others(sizes, least):
    labels = [np.repeat(np.arange(len(part)) + 1000 * side, part) for side, part in enumerate(sizes)]
    samples = [np.random.default_rng(len(part)).normal(size=len(part)) for part in labels]
    assert len(pool_of(*samples, groups=labels)) >= least


@pytest.mark.parametrize(("n_new", "n_gone"), [(60, 0), (60, 1), (8, 0)])
@pytest.mark.parametrize("backwards", [False, True])
def test_newcomers_are_tested_where_hardly_anyone_has_left(n_new, n_gone, backwards):
    rng = np.random.default_rng(0)
    labels = [np.arange(60).repeat(3), np.arange(n_gone, 60 + n_new).repeat(3)]
    samples = [rng.normal(50, 5, len(own)) * np.where(own < 60, 1, 100) for own in labels]
    order = -1 if backwards else 1
    assert detect(*samples[::order], groups=labels[::order], alpha=0.01, explain=False).is_drift


def test_those_who_stand_in_for_leavers_keep_the_level():
    """Newcomers are the light users, and light users differ, as in any table of which a small part comes first."""
    alarms = 0
    for seed in range(150):
        rng = np.random.default_rng(seed)
        rates = 0.4 + rng.gamma(1.5, 0.7, 80)
        labels = [np.repeat(np.arange(80), rng.poisson(days * rates)) for days in (1, 10)]
        effects = np.log(rates) + rng.normal(0, 0.5, 80)
        samples = [effects[own] + rng.normal(size=len(own)) for own in labels]
        alarms += detect(*samples, groups=labels, method="mmd", seed=seed, explain=False, n_jobs=1).is_drift
    assert alarms <= 15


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
    pair = labels, rng.permutation(labels)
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


def alarms(draw, trials, *, shift=0.0):
    """The methods take turns, since they share the scheme."""
    count, methods = 0, list(METHODS)
    for trial in range(trials):
        reference, current, dependence = draw(np.random.default_rng(trial))
        common = {"method": methods[trial % len(methods)], "n_permutations": 39, "explain": False, "n_jobs": 1}
        count += detect(reference, current + shift, seed=trial, **dependence, **common).is_drift
    return count


DESIGNS = DEPENDENT["sizes"]
SHRUNK = [name for name in DESIGNS if "20 rows then 2" in name and "lasting" not in name]
SMALL = {name: partial(DESIGNS[name], n_users=20, n_shared=20 * ("same" in name)) for name in SHRUNK} | {
    "half of the users return": partial(users, n_users=20, n_shared=10),
    "rows that tell their number": partial(users, n_users=30, by_size=0.5),
}
TRIALS = 280
MOST_ALARMS = binom.ppf(0.999, TRIALS, 0.05)  # 26, or 9%.


@pytest.mark.slow
@pytest.mark.parametrize("design", SMALL)
def test_groups_hold_the_level_and_find_drift(design):
    assert alarms(SMALL[design], TRIALS) <= MOST_ALARMS
    assert alarms(SMALL[design], 14, shift=1.5) >= 10


@pytest.mark.slow
@pytest.mark.parametrize(
    "design", ["same users, 20 rows then 2, independent rows", "new users, 20 rows then 2, independent rows"]
)
def test_trading_parts_of_unequal_size_would_fail_that_bound(design, monkeypatch):
    monkeypatch.setattr(
        "mlw_plugins.pipelines.design.balance", lambda codes, *_: (Groups(codes), np.arange(len(codes)), [])
    )
    assert alarms(SMALL[design], TRIALS // 3) > MOST_ALARMS


@pytest.mark.slow
def test_blocks_keep_a_series_near_the_level():
    draw = partial(series, size=200, block=16, coefficient=0.7)
    assert alarms(draw, TRIALS) <= binom.ppf(0.999, TRIALS, 0.07)  # Neighbouring blocks still touch.
    assert alarms(lambda rng: (*draw(rng)[:2], {}), 28) >= 10
