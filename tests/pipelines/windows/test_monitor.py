"""The tests that monitor() runs, their level, and the regions that it follows."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mlw_plugins import InputError, detect, monitor
from mlw_plugins.hosting import METHODS

SIZE = 150


def stream(counts):
    """A window for each count, with that many rows in a far cluster. The others repeat, so none alarms by chance."""
    rng = np.random.default_rng(0)
    usual = rng.normal(size=(SIZE, 3))
    rows = np.array([rng.permutation(usual) for _ in counts])
    for window, count in zip(rows, counts, strict=True):
        window[:count] = [8, 0, 0] + 0.3 * rng.normal(size=(count, 3))
    return rows.reshape(-1, 3) + 1e-4 * rng.normal(size=(SIZE * len(counts), 3))  # An exact copy would be stale.


def alarms(result):
    return [window.number for window in result.alarms]


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_the_window_that_drifted(method):
    result = monitor(stream([0, 0, 75, 0]), window=SIZE, method=method)
    assert alarms(result) == [2]
    assert (result.horizon, result.level) == (3, 0.05 / 3)


def test_an_alarm_is_detects_own_result_at_the_corrected_level():
    rows = stream([0, 0, 0, 30])
    result = monitor(rows, window=SIZE, reference=2, horizon=10)
    alone = detect(rows[: 2 * SIZE], rows[3 * SIZE :], alpha=0.005)
    assert result.windows[3].result.to_dict() == alone.to_dict()
    assert (alone.n_permutations, alone.p_value) == (399, 1 / 400)  # Plain drift ends the test at half the level.


def test_a_quiet_window_stops_early_and_a_suspicious_one_does_not():
    rows = np.random.default_rng(1).normal(size=(41 * 30, 2))
    rows[:30] += 0.25
    tests = [window.result for window in monitor(rows, window=30, horizon=10, method="mmd", explain=False).tested]
    assert {test.n_permutations for test in tests} == {399, 1999}
    assert all(test.alpha == 0.005 for test in tests)
    assert all(test.p_value > 0.02 and not test.is_significant for test in tests if test.n_permutations == 399)


def test_a_rolling_reference_absorbs_a_lasting_change():
    rows = stream([0, 0, 40, 40, 40])
    assert alarms(monitor(rows, window=SIZE)) == [2, 3, 4]
    rolling = monitor(rows, window=SIZE, rolling=True)
    assert alarms(rolling) == [2]
    assert rolling.regions[0].trend == "steady"
    assert monitor(rows, window=SIZE, reference=2, rolling=True).windows[4].result.n_reference == 2 * SIZE


def test_a_rolling_reference_resumes_after_a_gap():
    days = np.repeat(pd.to_datetime(["2024-01-01", "2024-01-03", "2024-01-04"]), SIZE)
    result = monitor(stream([0, 0, 0]), time=days, window="day", rolling=True)
    assert [window.status for window in result.windows] == ["reference", "outage", "no drift", "no drift"]
    assert result.windows[2].result.n_reference == SIZE


def test_a_separate_reference_lets_the_first_window_be_tested():
    result = monitor(stream([30, 0]), window=SIZE, reference=stream([0, 0]))
    assert [window.status for window in result.windows] == ["drift", "no drift"]
    assert result.regions[0].reference_share == 0


def test_arrays_lists_sparse_matrices_and_files_agree(tmp_path):
    rows = stream([0, 0, 30])
    np.save(tmp_path / "rows.npy", rows)
    expected = monitor(rows, window=SIZE).to_frame()
    for data in (rows.tolist(), sparse.csr_matrix(rows), tmp_path / "rows.npy"):
        pd.testing.assert_frame_equal(monitor(data, window=SIZE).to_frame(), expected)


def test_a_csv_is_cut_by_its_dates_which_are_not_compared(tmp_path):
    table = pd.DataFrame(stream([0, 0, 30]), columns=list("abc"))
    table.assign(day=np.repeat(["2024-01-01", "2024-01-02", "2024-01-03"], SIZE)).to_csv(
        tmp_path / "t.csv", index=False
    )
    result = monitor(tmp_path / "t.csv", time="day", window="day")
    assert alarms(result) == [2]
    assert not any("day" in warning for warning in result.warnings)
    assert set(result.windows[2].result.features) == set("abc")
    assert result.windows[2].columns[0] == "a"


def test_preprocess_serves_the_tests_and_the_regions():
    table = pd.DataFrame({"text": [" ".join(map(str, row)) for row in stream([0, 0, 30])], "step": range(3 * SIZE)})
    result = monitor(table, time="step", window=SIZE, preprocess=lambda rows: np.loadtxt(rows["text"].tolist()))
    assert result.regions[0].shares == pytest.approx([0, 0, 0.2], abs=0.02)
    assert result.regions[0].landmark.contains(table)[2 * SIZE :][:30].all()


def test_groups_reach_every_window():
    table = pd.DataFrame(stream([0, 0, 0]), columns=list("abc"))
    user = np.random.default_rng(0).integers(20, size=len(table))
    first, rest = table[:SIZE], table[SIZE:]
    expected = detect(first, rest[:SIZE], groups=(user[:SIZE], user[SIZE:-SIZE]), alpha=0.025).null_distribution
    for result in (
        monitor(table, window=SIZE, groups=user),
        monitor(table.assign(user=user), window=SIZE, groups="user", rolling=True),
        monitor(rest, window=SIZE, reference=first, groups=(user[:SIZE], user[SIZE:])),
    ):
        assert np.array_equal(result.tested[0].result.null_distribution, expected)


def test_a_window_with_too_few_groups_for_the_corrected_level_alarms():
    groups = np.concatenate([np.arange(SIZE) % 10, np.arange(SIZE) % 10 + 10, np.arange(SIZE) % 2 + 20])
    result = monitor(stream([0, 0, 0]), window=SIZE, groups=groups, horizon=20)
    assert [window.status for window in result.windows] == ["reference", "no drift", "outage"]
    assert "only 12 groups" in result.summary()


def test_a_small_drift_raises_no_alarm_and_is_mentioned():
    result = monitor(stream([0, 25, 90]), window=SIZE, min_effect=0.4)
    assert [window.status for window in result.tested] == ["small drift", "drift"]
    assert "real but small, below min_effect, in rows 150-299" in result.summary()


@pytest.mark.parametrize(
    ("counts", "began", "trend"),
    [
        ([0, 0, 6, 20, 40, 70], 3, "growing"),
        ([0, 0, 30, 30, 30], 2, "steady"),
        ([0, 80, 50, 20], 1, "fading"),
        ([0, 30, 30, 30, 30, 110, 50], 1, "fading"),
        ([0, 0, 40, 0], 2, "gone"),
        ([0, 0, 0, 40], 3, "new"),
    ],
)
def test_a_recurring_region_is_one_region_with_its_history(counts, began, trend):
    rows = stream(counts)
    result = monitor(rows, window=SIZE)
    [region] = result.regions
    assert (region.began, region.trend) == (began, trend)
    assert set(region.found_in) >= {number for number, count in enumerate(counts) if count >= 20}
    assert region.shares == pytest.approx(np.array(counts) / SIZE, abs=0.02)
    assert np.array_equal(region.shares, region.landmark.contains(rows).reshape(-1, SIZE).mean(axis=1))


def test_a_region_that_empties_grows_as_a_drift():
    [region] = monitor(stream([70, 70, 30, 2]), window=SIZE).regions
    assert (region.began, region.trend) == (2, "growing")


def test_separate_regions_stay_separate():
    rows = stream([0, 30, 30, 0])
    rows[3 * SIZE - 30 : 3 * SIZE + 30, 1] -= 9
    found = sorted(region.found_in for region in monitor(rows, window=SIZE).regions)
    assert found == [[1, 2], [2, 3]]


def test_progress_counts_the_windows_and_the_input_is_left_alone():
    table, calls = pd.DataFrame(stream([0, 0, 0])), []
    before = table.copy()
    monitor(table, window=SIZE, progress=lambda *call: calls.append(call))
    assert [call[1:] for call in calls if call[0] == "Windows"] == [(1, 3), (2, 3), (3, 3)]
    pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 50, "n_permutations": 500}, "over 50 windows.*at least 999"),
        ({"horizon": 10**6}, "shorter horizon"),
        ({"horizon": 0}, "horizon is 0"),
        ({"reference": 0}, "reference is 0"),
        ({"reference": np.zeros((9, 3)), "rolling": True}, "number of windows"),
        ({"reference": np.zeros((20, 4))}, "same columns"),
        ({"groups": [1, 2, 3]}, "one label a row"),
        ({"exclude": ["nothing"]}, "nothing"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        monitor(stream([0, 0]), window=SIZE, **options)


@pytest.mark.slow
@pytest.mark.parametrize("rolling", [False, True])
def test_the_chance_of_any_false_alarm_keeps_to_the_level(rolling):
    corrected, uncorrected = [], []
    for trial in range(80):
        rows = np.random.default_rng(trial).normal(size=(11 * 30, 2))
        result = monitor(rows, window=30, rolling=rolling, method="mlw", seed=trial, explain=False, n_jobs=1)
        corrected.append(result.is_drift)
        uncorrected.append(min(window.result.p_value for window in result.tested) <= 0.05)
    assert sum(corrected) <= 10  # A rate of 0.05 gives more once in 500 runs.
    assert sum(uncorrected) > 15
