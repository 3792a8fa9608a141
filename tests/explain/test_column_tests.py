import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mlw_plugins import ColumnTest, StorageError, detect, load, save
from mlw_plugins.explain.column_statistics import column_statistics
from mlw_plugins.explain.column_tests import compare_columns
from mlw_plugins.hosting import METHODS
from mlw_plugins.scans import columns as scan
from tests.helpers import assert_level, customers, labels_of, normal_pair, pool_of

both_forms = pytest.mark.parametrize("approximate", [False, True])


def compared(reference, current, groups=None, **options):
    return compare_columns(pool_of(reference, current, groups, n_jobs=1, **options))


def changed_customers(size=400):
    rng = np.random.default_rng(0)
    reference, current = customers(rng, size), customers(rng, size)
    current.loc[: size // 5 - 1, "plan"] = "student"
    current["income"] *= 1.6
    return reference, current


def slow_statistic(bins, n_bins, is_current):
    """For one ordered column without gaps, in samples of one size, from the definitions."""
    size, masses = len(bins), np.bincount(bins, minlength=n_bins) / len(bins)

    def square(inside):
        return (size - 1) * np.corrcoef(inside, is_current)[0, 1] ** 2

    def normal(value, mean, spread, skewness):
        return 6 / skewness * (np.cbrt(max(0, 1 + (value - mean) / spread * skewness / 2)) - 1) + skewness / 6

    cuts, weights = [bins <= k for k in range(n_bins - 1)], masses[:-1] + masses[1:]
    roots = np.linalg.eigvalsh(np.corrcoef(cuts) * np.sqrt(np.outer(weights, weights)))
    spread = np.sqrt(2 * np.sum(roots**2))
    by_cuts = normal(weights @ [square(cut) for cut in cuts], roots.sum(), spread, 8 * np.sum(roots**3) / spread**3)
    pearson = stats.chi2_contingency(pd.crosstab(bins, is_current)).statistic * (size - 1) / size
    spread = np.sqrt(2 * (n_bins - 1) * np.mean(1 - 1 / (size * masses)))
    by_bins = normal(pearson, n_bins - 1, spread, np.sqrt(8 / (n_bins - 1))) - 0.25
    excess = max(square(rule) for rule in [*cuts, *(bins == k for k in range(n_bins))]) - 2 * np.log(2 * n_bins)
    return max(by_cuts, by_bins, np.sqrt(excess) if excess > 0 else -10)


@both_forms
def test_every_labellings_statistic_agrees_with_the_definition(approximate):
    reference, current = np.random.default_rng(0).integers(6, size=(2, 150, 1))
    current[:25] = 2
    pool = pool_of(reference, current, n_permutations=39, approximate=approximate)
    ((fast, _),) = scan.map_columns(pool, lambda *batch: column_statistics(*batch, pool.labellings, True))
    values = np.concatenate([reference, current])[pool.ids, 0]
    np.testing.assert_allclose(fast[0], [slow_statistic(values, 6, labels) for labels in labels_of(pool)], atol=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_names_the_same_columns(method):
    tests = detect(*changed_customers(200), method=method, n_permutations=39).column_tests
    assert tests == compared(*changed_customers(200), n_permutations=39)
    assert set(tests.drifted) == set(list(tests)[:2]) == {"plan", "income"}
    assert len(tests) == 5


@both_forms
def test_sizes_distances_and_histograms(approximate):
    reference, current = changed_customers(3000)
    tests = compared(reference, current, approximate=approximate)
    income, plan, ages = tests["income"], tests["plan"], tests["age"]
    assert income.effect_size == pytest.approx(0.95 * (2 * stats.norm.cdf(np.log(1.6) / 1.4) - 1), abs=0.03)
    assert plan.effect_size == pytest.approx(0.2, abs=0.02)
    assert ages.effect_size < 0.04
    known = [table["income"].dropna() for table in (reference, current)]
    assert income.ks_distance == pytest.approx(stats.ks_2samp(*known).statistic)
    assert income.distances["wasserstein"] == pytest.approx(stats.wasserstein_distance(*known) / np.std(known[0]))
    assert (plan.ks_distance, plan.distances["wasserstein"]) == (None, None)

    bars = income.histogram
    assert bars.edges == tuple(np.histogram_bin_edges(pd.concat(known), "sturges"))
    assert [bars.reference, bars.current] == [tuple(np.histogram(values, bars.edges)[0]) for values in known]
    assert [bars.reference_missing, bars.current_missing] == [3000 - len(values) for values in known]
    bars = plan.histogram
    assert dict(zip(bars.levels, bars.current, strict=True)) == current["plan"].value_counts().to_dict()
    assert (bars.new_levels, bars.n_new_rows, bars.edges) == (("student",), 600, None)
    assert tests["renewed"].histogram.levels == ("True", "False")


def test_many_rows_are_all_counted_though_few_are_held():
    rng = np.random.default_rng(0)
    reference, current = rng.lognormal(size=(2, 60_000, 2))
    reference[:, 1] = current[:, 1] = 0
    current[:, 0] *= 1.05
    current[:25, 1] = 7  # So few that the sketch may miss them.
    tests, pair = compared(reference, current), (reference[:, 0], current[:, 0])
    assert sorted(tests.drifted) == ["0", "1"]
    assert tests["0"].ks_distance == pytest.approx(stats.ks_2samp(*pair).statistic, abs=3e-4)
    assert tests["0"].distances["wasserstein"] == pytest.approx(stats.wasserstein_distance(*pair) / pair[0].std(), 1e-3)
    assert (tests["1"].histogram.current[0], tests["1"].histogram.current[-1]) == (59_975, 25)


@both_forms
def test_batches_change_nothing(approximate, monkeypatch):
    whole = compared(*changed_customers(), approximate=approximate)
    monkeypatch.setattr(scan, "_STREAMED_CELLS" if approximate else "_HELD_CELLS", 1)
    assert compared(*changed_customers(), approximate=approximate).to_dict() == whole.to_dict()


@both_forms
def test_awkward_columns_give_finite_answers(approximate):
    rng, size = np.random.default_rng(0), 200

    def table(is_current):
        return pd.DataFrame(
            {
                "constant": 3.0,
                "empty": np.nan,
                "emptied": np.nan if is_current else rng.normal(size=size),
                "huge": rng.choice([-1e308, 1e308, 0], size),
                "infinite": np.where(rng.random(size) < 0.4 * is_current, np.inf, rng.normal(size=size)),
                "mixed": ["oops" if is_current and k % 8 == 0 else str(x) for k, x in enumerate(rng.random(size))],
                "id": [None if is_current and k % 3 == 0 else f"u{rng.integers(10**12):x}" for k in range(size)],
                "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(90, size=size), "D"),
            }
        )

    with np.errstate(over="ignore"):
        pool = pool_of(table(False), table(True), approximate=approximate, column_types={"day": "numeric"})
    tests = compare_columns(pool)
    json.dumps(tests.to_dict(), allow_nan=False)
    assert len(tests) == 8
    assert set(tests.drifted) == {"emptied", "infinite", "mixed", "id"}
    assert [(tests[name].p_value, tests[name].effect_size) for name in ("constant", "empty")] == [(1, 0), (1, 0)]
    assert list(tests["constant"].distances.values()) == [0, 0, 0]
    assert tests["emptied"].effect_size > 0.99
    assert set(tests["emptied"].distances.values()) == {None}
    assert tests["day"].histogram.edges[0].startswith("2024-01-0")
    for test in tests.values():
        assert sum(test.histogram.current) + test.histogram.current_missing == size


def test_drift_among_rare_levels_is_found_and_the_histogram_stays_small():
    rng = np.random.default_rng(0)
    reference, current = (pd.DataFrame({"shop": [f"s{k}" for k in rng.integers(400, size=1500)]}) for _ in range(2))
    current.loc[:199, "shop"] = [f"t{k}" for k in rng.integers(50, size=200)]
    test = compared(reference, current)["shop"]
    assert test.is_drift
    assert (len(test.histogram.levels), test.histogram.levels[-1]) == (25, "(other)")
    assert test.histogram.n_new_rows == (~current["shop"].isin(reference["shop"])).sum()


def test_wide_rows_list_few_columns_and_name_all_that_drifted():
    reference, current = normal_pair(0, 100, 100, 400)
    current[:, :40] += 2
    tests = compared(reference.reshape(-1, 20, 20), current.reshape(-1, 20, 20))
    assert (len(tests), len(tests.to_dict())) == (400, 32)
    assert set(tests.drifted[:40]) == {f"{row},{column}" for row in range(2) for column in range(20)}
    assert len(tests.drifted) <= 42


def test_min_effect_holds_for_columns_and_explain_false_skips_them():
    assert detect(*changed_customers(), min_effect=0.6).column_tests.drifted == []
    assert detect(*changed_customers(), explain=False).column_tests == {}


def test_withheld_values_show_no_edge_or_level():
    result = detect(*changed_customers(), include_values=False)
    assert result.column_tests["plan"].histogram.n_new_rows == 80
    for test in result.column_tests.values():
        assert (test.histogram.edges, test.histogram.levels, test.histogram.new_levels) == (None, None, ())
    assert "student" not in json.dumps(result.to_dict())


def test_saving_keeps_them_and_loading_checks_them():
    def reloaded(value):
        save(value, file := io.BytesIO())
        return load(file)

    result = detect(*changed_customers())
    tests = result.column_tests
    assert reloaded(result).to_dict() == result.to_dict()
    assert result.to_dict()["drifted_columns"] == list(result.to_dict()["column_tests"])[:2]
    assert isinstance(tests["plan"], ColumnTest)
    assert reloaded(tests["plan"]) == tests["plan"]
    for damaged in replace(tests, _columns=tests._columns + 1), replace(result, effect_interval=(0.9, 0.1)):
        with pytest.raises(StorageError):
            reloaded(damaged)


@pytest.mark.parametrize(("m", "n"), [(100, 100), (300, 25)])
def test_unchanged_columns_keep_the_level_beside_a_drifted_one(m, n):
    smallest = []
    for seed in range(200):
        reference, current = normal_pair(seed, m, n, 30)
        reference[:, 15:], current[:, 15:] = reference[:, 15:] > 1.5, current[:, 15:] > 1.5
        current[:, 0] += 2
        tests = compared(reference, current, seed=seed, n_permutations=39)
        assert tests["0"].is_drift
        smallest.append(tests[list(tests)[1]].p_value)
    assert_level(smallest)


def test_groups_are_obeyed():
    smallest, ignored, found = [], [], []
    for seed in range(80):
        rng = np.random.default_rng(seed)
        groups = np.arange(60).repeat(rng.integers(6, 10, 60))
        rows = rng.normal(size=(60, 5))[groups] + rng.normal(size=(len(groups), 5)) / 2
        rows[groups >= 30, 0] += 2
        pair = rows[groups < 30], rows[groups >= 30]
        tests = compared(*pair, groups, seed=seed, n_permutations=39)
        assert sum(tests["1"].histogram.current) == len(pair[1])  # Rows that were thinned out still count.
        found.append(tests["0"].is_drift)
        smallest.append(min(tests[name].p_value for name in "1234"))
        ignored.append(len(compared(*pair, seed=seed, n_permutations=39).drifted) > 1)
    assert_level(smallest, reached=False)
    assert min(np.mean(found), np.mean(ignored)) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(("change", "floor"), [("shift", 0.4), ("scale", 0.4), ("tail", 0.25)])
def test_power_is_at_least_that_of_bonferronis_correction(change, floor):
    flags = []
    for seed in range(150):
        reference, current = normal_pair(seed, 200, 200, 10)
        moved = {"shift": current + 0.33, "scale": current * 1.5, "tail": np.vstack([current[:16] + 5, current[16:]])}
        current[:, 0] = moved[change][:, 0]
        theirs = stats.ks_2samp(reference[:, 0], current[:, 0], method="asymp").pvalue < 0.05 / 10
        flags.append([compared(reference, current, seed=seed)["0"].is_drift, theirs])
    ours, theirs = np.mean(flags, axis=0)
    assert ours >= max(theirs, floor)
