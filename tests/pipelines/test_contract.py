"""What every method must do. A new method joins by being in the table of names."""

import dataclasses
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import MLW, Detector, detect
from mlw_plugins.hosting import METHODS
from mlw_plugins.sources import spelling
from tests.helpers import assert_level, clustered_pair, customers, normal_pair, tied_pair

every_method = pytest.mark.parametrize("method", [*METHODS, pytest.param(MLW(split=0.5), id="mlw-split")])
both_forms = pytest.mark.parametrize("approximate", [False, True], ids=["exact", "linear"])


def answer(result):
    return result.to_dict(row_scores=True)


@every_method
@both_forms
def test_obvious_drift_gives_a_complete_result(method, approximate):
    reference, current = clustered_pair(0, 400, 300, moved=60)
    result = detect(reference, current, method=method, approximate=approximate)
    assert (result.is_drift, result.is_significant, result.p_value) == (True, True, 1 / 200)
    assert type(result.p_value) is float
    assert result.statistic > result.threshold
    assert result.null_distribution.shape == (199,)
    assert result.effect_size == pytest.approx(0.2, abs=0.05)
    assert (result.reference_scores.shape, result.current_scores.shape) == ((400,), (300,))
    assert list(result.features.values()) == sorted(result.features.values(), reverse=True)
    assert bool(result.approximations) == approximate
    assert result.landmarks
    for landmark in [*result.landmarks, *result.findings]:
        sample = reference if landmark.sample == "reference" else current
        np.testing.assert_array_equal(landmark.row, sample[landmark.position])
        assert result.p_value <= landmark.p_value <= 1
        assert landmark.contains(sample)[landmark.position]
        assert landmark.contains(reference).mean() == landmark.reference_share
        assert landmark.contains(current).mean() == landmark.current_share
    (finding,) = result.findings
    assert (finding.sample, finding.direction, finding.position < 60) == ("current", "over", True)
    assert json.loads(json.dumps(answer(result), allow_nan=False)) == answer(result)


@every_method
@pytest.mark.parametrize("make", [normal_pair, pytest.param(tied_pair, marks=pytest.mark.slow)])
def test_level_over_400_pairs(method, make):
    results = [
        detect(*make(seed, 36, 24, 2), method=method, n_permutations=19, seed=seed, explain=False, n_jobs=1)
        for seed in range(400)
    ]
    assert_level([result.p_value for result in results], reached=make is normal_pair)


@pytest.mark.slow
@every_method
def test_level_of_the_linear_form_on_tied_rows(method):
    """Here each block holds one sample's rows in their own order, so anything that sees position would show."""
    options = {"n_permutations": 19, "explain": False, "n_jobs": 1, "approximate": True}
    results = [detect(*tied_pair(seed, 90, 40, 2), method=method, seed=seed, **options) for seed in range(400)]
    assert_level([result.p_value for result in results], reached=False)


@every_method
@both_forms
def test_same_seed_same_answer_whatever_the_threads_or_memory(method, approximate):
    pair = clustered_pair(1, 500, 400, 4, moved=15)
    options = {"method": method, "approximate": approximate}
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    first = answer(detect(*pair, n_jobs=1, **options))
    assert answer(detect(*pair, n_jobs=3, **options)) == first
    assert answer(detect(*pair, memory_budget=80 * 2**20, **options)) == first
    assert answer(Detector(pair[0], **options).detect(pair[1])) == first
    assert answer(detect(*pair, seed=1, **options))["null_distribution"] != first["null_distribution"]
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_a_detector_parses_its_reference_once_and_answers_as_detect_does(monkeypatch):
    rng = np.random.default_rng(0)
    times = pd.date_range("2024-01-01", periods=700, freq="h").astype(str)
    table = customers(rng, 700).assign(created_at=rng.permutation(times))
    detector, parsed = Detector(table[:600], n_jobs=2), []
    day = spelling._day
    monkeypatch.setattr(spelling, "_day", lambda text: parsed.append(text) or day(text))
    detector.detect(table[600:650])
    assert sorted(parsed) == sorted(table["created_at"][:650])
    parsed.clear()
    result = detector.detect(table[650:])
    assert sorted(parsed) == sorted(table["created_at"][650:])
    assert answer(result) == answer(detect(table[:600], table[650:]))


def test_columns_that_are_studied_during_the_test_give_the_same_answer():
    rng = np.random.default_rng(0)
    reference, current = customers(rng, 600), customers(rng, 600)
    current["income"] *= 1000
    serial, threaded = (detect(reference, current, alpha=0.01, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert serial.diagnoses
    assert answer(threaded) == answer(serial)


@every_method
def test_explaining_changes_no_verdict_or_landmark(method):
    pair = clustered_pair(2, moved=12)
    full, bare = (detect(*pair, method=method, explain=explain) for explain in (True, False))
    assert (bare.p_value, bare.statistic, bare.effect_size, bare.findings) == (full.p_value, full.statistic, None, [])
    assert [(mark.sample, mark.position, mark.direction) for mark in bare.landmarks] == [
        (mark.sample, mark.position, mark.direction) for mark in full.landmarks
    ]


@every_method
@both_forms
def test_no_difference_is_no_drift(method, approximate):
    constant = detect(np.full((40, 3), 0.1), np.full((25, 3), 0.1), method=method, approximate=approximate)
    assert (constant.p_value, constant.findings, constant.effect_size) == (1, [], 0)
    rows = normal_pair(0, 80, 1, 3)[0]
    identical = detect(rows, rows, method=method, approximate=approximate)
    assert not identical.is_drift
    if method in ("mlw", "me1", "mmd"):
        assert (identical.p_value, identical.statistic) == (1, 0)


@every_method
def test_two_different_constants_are_drift(method):
    result = detect(np.zeros(40), np.ones(30), method=method)
    assert result.is_drift
    assert np.isfinite(result.statistic)
    assert result.effect_size == 1


@every_method
@both_forms
def test_tables_work_and_inputs_are_left_alone(method, approximate):
    rng = np.random.default_rng(0)
    reference, current = customers(rng, 400), customers(rng, 400)
    current.loc[:199, ["plan", "income"]] = "student", 1e6
    before = reference.copy(), current.copy()
    result = detect(reference, current, method=method, approximate=approximate)
    assert result.is_drift
    assert set(list(result.features)[:2]) == {"plan", "income"}
    assert reference.equals(before[0])
    assert current.equals(before[1])
    pair = clustered_pair(0)
    for array in pair:
        array.flags.writeable = False
    assert detect(*pair, method=method, approximate=approximate).is_drift


@every_method
@pytest.mark.slow
def test_concurrent_callers_get_the_serial_answers(method):
    reference, batches = clustered_pair(3)[0], [clustered_pair(seed, moved=5 * seed)[1] for seed in range(4)]
    detector = Detector(reference, method=method)
    with ThreadPoolExecutor(4) as threads:
        together = [answer(result) for result in threads.map(detector.detect, batches)]
    assert together == [answer(detector.detect(batch)) for batch in batches]


@pytest.mark.parametrize("name", METHODS)
def test_methods_are_frozen_plain_values(name):
    method = METHODS[name]()
    assert METHODS[name](**json.loads(json.dumps(dataclasses.asdict(method)))) == method
    assert hash(method) == hash(METHODS[name]())
    with pytest.raises(dataclasses.FrozenInstanceError):
        method.sigma = 1
