"""Columns that are easily lost: many levels, ids and times, odd values, and a preprocess that erases drift."""

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import OnlineDetector, detect, load


def coded(codes, seed=0, prefix="c"):
    noise = np.random.default_rng([seed, int(codes.sum())]).normal(size=len(codes))
    return pd.DataFrame({"x": noise, "product": [f"{prefix}{code}" for code in codes]})


@pytest.mark.parametrize(
    ("n_codes", "n_rows", "least"),
    [(50, 300, 0.95), (300, 1500, 0.95), pytest.param(10_000, 20_000, 0.8, marks=pytest.mark.slow)],
)
def test_replaced_codes_are_found_sized_and_named(n_codes, n_rows, least, tmp_path):
    before, after = np.random.default_rng(0).integers(n_codes, size=(2, n_rows))
    reference, current = coded(before), coded(after, prefix="new")
    result = detect(reference, current)
    assert result.is_drift
    assert result.effect_size >= least
    assert next(iter(result.features)) == "product"
    assert any("pooled in 'product'" in warning for warning in result.warnings)
    finding = result.findings[0]
    assert finding.rule.startswith("product is one of")
    assert (finding.reference_share, finding.current_share) == (0, finding.contains(current).mean())
    assert finding.current_share >= least
    assert not finding.contains(reference).any()
    result.save(tmp_path / "result.mlw")
    np.testing.assert_array_equal(
        load(tmp_path / "result.mlw").findings[0].contains(current), finding.contains(current)
    )


@pytest.mark.parametrize("seed", range(4))
def test_error_strings_are_named_as_what_they_are(seed):
    reference = pd.DataFrame(np.random.default_rng(seed).normal(50, 5, (400, 2)), columns=["price", "x"])
    (finding,) = detect(reference, reference.assign(price=[f"ERR-{at * 7919:08x}" for at in range(400)])).findings
    assert finding.rule in ("price is a word or code", "price is missing or not a number")
    assert (finding.reference_share, finding.current_share) == (0, 1)


def test_rare_codes_that_move_among_common_ones():
    rng = np.random.default_rng(1)
    reference, current = (
        coded(np.where(rng.random(5000) < 0.3, first + rng.integers(250, size=5000), rng.integers(260, size=5000)))
        for first in (1000, 2000)
    )
    result = detect(reference, current)
    assert (result.p_value, result.strongest) == (0.005, "levels")
    assert result.effect_size == pytest.approx(0.3, abs=0.04)


def test_levels_that_change_their_shares_are_sized():
    rng = np.random.default_rng(2)
    weights = np.where(np.arange(200) % 2, 0.8, 0.2) / 100  # Total variation 0.6 from the mirror image.
    result = detect(*(coded(rng.choice(200, 3000, p=shares)) for shares in (weights, weights[::-1])))
    assert result.effect_size == pytest.approx(0.6, abs=0.05)
    assert next(iter(result.features)) == "product"


@pytest.mark.parametrize("seconds", ["", ":17"])
def test_clock_times_are_compared_as_times_of_day(seconds):
    rng = np.random.default_rng(3)
    reference, current = (
        pd.DataFrame({"at": [f"{first + m // 60:02}:{m % 60:02}{seconds}" for m in rng.integers(240, size=500)]})
        for first in (8, 18)
    )
    assert detect(reference, current).effect_size > 0.97


@pytest.mark.slow
def test_the_level_holds_with_new_ids_later_times_and_many_levels():
    """A guess that looked at one sample, or an id compared by value, would alarm in most trials."""
    p_values = []
    for trial in range(200):
        rng, size = np.random.default_rng(trial), 240
        rows = coded(rng.zipf(1.3, size) % 150, trial).assign(
            user_id=pd.Series(np.arange(size) // 2 * 13).mask(rng.random(size) < 0.1),
            seen=pd.Series(pd.date_range("2024-01-01", periods=size, freq="h")).mask(rng.random(size) < 0.1),
            price=[rng.bytes(4).hex() + "!" if rng.random() < 0.5 else rng.normal() for _ in range(size)],
        )
        p_values.append(detect(rows[:180], rows[180:], seed=trial, explain=False, n_jobs=1).p_value)
    assert np.mean(np.array(p_values) <= 0.05) <= 0.09
    assert 0.4 < np.mean(p_values) < 0.6


def test_rows_may_come_without_a_column_whose_form_is_watched():
    rng = np.random.default_rng(4)
    rows = pd.DataFrame({"order_id": [f"A{at}" for at in range(1000)], "x": rng.normal(size=1000)})
    finding = detect(rows[:500], rows[500:].assign(x=lambda t: t.x + 3)).findings[0]
    np.testing.assert_array_equal(finding.contains(rows[["x"]]), finding.contains(rows))

    detector = OnlineDetector(rows, ert=500, window_size=10, n_runs=200)
    statistics = []
    for extra in ({}, {"order_id": "B7"}, {"order_id": None}):
        detector.reset()
        statistics.append([detector.update({"x": x} | extra) for x in np.linspace(-1, 1, 10)][-1])
    assert statistics[0].statistic == statistics[1].statistic
    assert (statistics[1].is_drift, statistics[2].is_drift) == (False, True)
    assert next(iter(statistics[2].features)) == "order_id"


def test_a_column_typed_as_form_ignores_its_values():
    before, after = np.random.default_rng(5).integers(100, size=(2, 400))
    reference, current = coded(before), coded(after, prefix="new").assign(x=coded(before).x)
    assert not detect(reference, current, column_types={"product": "form"}).is_drift
    current.loc[:80, "product"] = None
    assert detect(reference, current, column_types={"product": "form"}).findings[0].rule == "product is missing"


def test_an_integer_beyond_floats_counts_as_infinite():
    reference = pd.DataFrame({"x": pd.Series([at % 37 for at in range(200)], dtype=object)})
    current = reference.copy()
    current.loc[:60, "x"] = 10**400
    result = detect(reference, current)
    assert result.is_drift
    assert any("Infinite values" in warning for warning in result.warnings)


@pytest.mark.parametrize("spell", [lambda days: days.astype(str), lambda days: days.astype("M8[s]"), np.ndarray.tolist])
def test_the_last_date_of_the_calendar(spell):
    days = np.datetime64("2024-01-01") + np.arange(200) % 50
    tables = [
        pd.DataFrame({"ends": spell(d)})
        for d in (days, np.where(np.arange(200) < 60, np.datetime64("9999-12-31"), days))
    ]
    result = detect(*tables, columns=["ends"])
    assert result.findings[0].current_share == pytest.approx(0.3, abs=0.03)
    assert result.to_dict()["is_drift"]


@pytest.mark.parametrize("as_table", [False, True])
def test_a_preprocess_fitted_to_each_batch_is_pointed_out(as_table):
    reference, current = map(pd.DataFrame if as_table else np.array, np.random.default_rng(6).normal(size=(2, 300, 3)))

    def warns(rows, function):
        return any("depends on the rest" in text for text in detect(reference, rows, preprocess=function).warnings)

    def standardise(rows):
        return (rows - rows.mean(axis=0)) / rows.std(axis=0)

    assert warns(current + 5, standardise)
    assert warns(current * 9, standardise)
    assert not warns(current, standardise)
    assert not warns(current + np.array([5, 0, 0]), lambda rows: np.asarray(rows)[:, 1:])


@pytest.mark.parametrize(("ratio", "width"), [(1e3, 3), (1e7, 3), (1e15, 3), (1e7, 100)])
def test_a_small_column_of_an_array_counts_as_it_does_in_a_table(ratio, width):
    reference, current = np.random.default_rng(7).normal(size=(2, 400, width)) * [ratio, *[1] * (width - 1)]
    current[:, 1] += 0.5
    result, table = detect(reference, current), detect(pd.DataFrame(reference), pd.DataFrame(current))
    assert (result.is_drift, result.column_tests.drifted) == (True, ["1"])
    assert result.effect_size == pytest.approx(table.effect_size)


def test_a_small_column_is_watched_online():
    reference, stream = np.random.default_rng(8).normal(size=(2, 600, 3)) * [1e7, 1, 1]
    detector = OnlineDetector(reference, ert=500, window_size=20, n_runs=200)
    assert any(result.is_drift for result in detector.update_many(stream[:30] + np.array([0, 2, 0])))


def test_levels_that_come_and_go_are_no_finding():
    """A tenth of the fleet is away in each month."""
    rng = np.random.default_rng(9)
    weights, away = rng.gamma(1, size=1500), rng.integers(10, size=1500)
    shares = [weights * (away != month) for month in (0, 1)]
    result = detect(*(coded(rng.choice(1500, 6000, p=own / own.sum())) for own in shares))
    assert result.column_tests.drifted == ["product"]
    assert not any("the reference lacks" in (finding.rule or "") for finding in result.findings)


def test_more_gaps_beside_a_shift_are_not_told_as_an_exchange():
    rng = np.random.default_rng(10)
    reference, current = (pd.DataFrame({"delay": rng.poisson(mean, 6000) - 8.0}) for mean in (3, 3.4))
    reference.loc[:100], current.loc[:400] = np.nan, np.nan
    summary = detect(reference, current).summary()
    assert "delay is missing" in summary
    assert "gave way" not in summary
