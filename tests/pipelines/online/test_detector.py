import copy
import gc
import json
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mlw_plugins import InputError, OnlineDetector
from tests.pipelines.online.helpers import (
    ANYTIME,
    QUICK,
    answers,
    first_alarm,
    gaussian,
    naive_parts,
    orders,
    statistics,
)


@pytest.fixture(scope="module")
def calibrated():
    return OnlineDetector(gaussian(0, 600), **QUICK)


@pytest.fixture
def detector(calibrated):
    return copy.deepcopy(calibrated)


@pytest.mark.parametrize("shift", [0.0, 0.5])
def test_statistic_matches_a_naive_one(shift):
    reference, stream = gaussian(1, 400), gaussian(2, 60) + shift
    detector = OnlineDetector(reference, sigma=2.5, **QUICK)
    mapping, scales = detector._fit.feature_map, detector._fit.test.null_scales
    landmarks = mapping.encoder.restore(mapping.landmarks)
    is_landmark = np.isclose(reference[:, None], landmarks[None], atol=1e-5).all(axis=2).any(axis=1)
    assert is_landmark.sum() == len(landmarks)
    found = statistics(detector, stream)
    for end in range(10, 61, 2):
        parts = naive_parts(reference[~is_landmark], stream[end - 10 : end], landmarks, 2.5)
        assert found[end - 1] == pytest.approx(max((parts - scales[:, 0]) / scales[:, 1]), abs=0.02)


def test_a_large_drift_is_found_before_the_window_has_turned_over(detector):
    stream = gaussian(3, 10) + 5
    alarm = first_alarm(detector, stream)
    assert 1 < alarm.time < 7
    assert alarm.statistic > alarm.threshold == detector.threshold
    assert (alarm.landmark.sample, alarm.landmark.direction) == ("current", "over")
    assert alarm.landmark.row_id == alarm.landmark.position
    np.testing.assert_array_equal(alarm.landmark.row, stream[alarm.landmark.position])
    assert json.loads(json.dumps(alarm.to_dict(), allow_nan=False))["landmark"]["row"] == alarm.landmark.row.tolist()


def test_one_wild_row_raises_no_alarm_and_leaves_no_trace(detector):
    twin, rows = copy.deepcopy(detector), gaussian(4, 30)
    assert not detector.update(np.full(4, 1e300)).is_drift
    twin.update(np.zeros(4))
    assert statistics(detector, rows)[9:] == statistics(twin, rows)[9:]


def test_the_landmark_lies_in_a_planted_cluster():
    detector = OnlineDetector(gaussian(5, 1000, 10), ert=2000, window_size=30, n_runs=200)
    rng, hits = np.random.default_rng(6), []
    for _ in range(40):
        detector.reset()
        planted = (rng.random(400) < 0.25) & (np.arange(400) >= 35)
        landmark = first_alarm(detector, rng.normal(size=(400, 10)) + 2.0 * planted[:, None]).landmark
        hits.append(landmark.direction == "over" and planted[landmark.position])
    assert np.mean(hits) >= 0.9


def test_a_kind_of_row_that_vanishes_gives_a_reference_landmark():
    reference = gaussian(7, 1000)
    reference[:300] += 6
    detector = OnlineDetector(reference, ert=1000, window_size=60, n_runs=200)
    landmarks = [detector.update_many(gaussian(seed, 60))[-1].landmark for seed in range(8, 18)]
    assert all(landmark.direction == "under" and landmark.sample == "reference" for landmark in landmarks)
    assert all(landmark.position < 300 for landmark in landmarks)
    np.testing.assert_array_equal(landmarks[0].row, reference[landmarks[0].position])


def test_reset_and_seed_repeat_a_run(detector):
    rows = gaussian(8, 25)
    first = statistics(detector, rows)
    detector.reset()
    assert detector.time == 0
    assert statistics(detector, rows) == first
    assert statistics(OnlineDetector(gaussian(0, 600), **QUICK), rows) == first
    assert statistics(OnlineDetector(gaussian(0, 600), seed=1, **QUICK), rows) != first


def test_update_many_and_a_pickled_copy_agree_with_update(detector):
    twin, rows = pickle.loads(pickle.dumps(detector)), gaussian(9, 40) + 1
    many, single = twin.update_many(rows), list(map(detector.update, rows))
    assert answers(many) == answers(single)
    assert many[-1].to_dict() == single[-1].to_dict() == pickle.loads(pickle.dumps(many[-1])).to_dict()
    assert twin.update_many(rows[:0]) == []


def test_threads_lose_no_row(detector):
    twin, rows = copy.deepcopy(detector), gaussian(10, 500)
    with ThreadPoolExecutor(4) as threads:
        times = [result.time for result in threads.map(detector.update, rows)]
    assert sorted(times) == list(range(1, 501))
    assert statistics(detector, rows[:10])[-1] == statistics(twin, rows[:10])[-1]


@pytest.mark.parametrize("settings", [{"kernel": "laplacian"}, {"kernel": "triangular"}, {"sigma": (1, 3)}])
def test_other_kernels(settings, calibrated):
    detector = OnlineDetector(gaussian(0, 600), **QUICK, **settings)
    assert detector.threshold != calibrated.threshold
    assert first_alarm(detector, gaussian(11, 10) + 3)


def test_values_can_be_withheld():
    detector = OnlineDetector(orders(0, 500), include_values=False, **QUICK)
    alarm = first_alarm(detector, [row for _, row in orders(1, 10).assign(city="Atlantis").iterrows()])
    assert alarm.landmark.row is alarm.landmark.row_id is None
    assert not any(word in json.dumps(alarm.to_dict()) for word in ("Atlantis", "label-", "order-"))


def test_a_serial_reference_is_judged_in_blocks(calibrated):
    assert calibrated.warnings == []
    (warning,) = OnlineDetector(np.repeat(gaussian(0, 200), 4, axis=0), **QUICK).warnings
    assert "blocks of 50" in warning


def test_calibration_reports_progress():
    reports = []
    OnlineDetector(gaussian(0, 600), progress=lambda *report: reports.append(report), **QUICK)
    assert reports == [("Calibrating", done, 100) for done in range(1, 101)]


@pytest.mark.parametrize(
    ("reference", "settings", "message"),
    [
        (gaussian(0, 150), {"ert": 20}, "at least 200 rows"),
        (gaussian(0, 600), {"window_size": 100}, "at least 1,000 rows, or a smaller window"),
        (gaussian(0, 600), {"ert": 100_000}, "or a smaller ert"),
        (gaussian(0, 600), {"window_size": 2}, "at least 708 rows"),
        (gaussian(0, 600), {"ert": 20, "window_size": 30}, "before a window"),
        (gaussian(0, 600), {"ert": 1e9}, "to 1,000,000"),
        (gaussian(0, 600), {"ert": float("nan")}, "ert is nan"),
        (gaussian(0, 600), {"window_size": 1}, "window_size is 1"),
        (gaussian(0, 600), {"window_size": 5000, "ert": 1e5}, "at most 1,000"),
        (gaussian(0, 600), {"n_runs": 5}, "n_runs is 5"),
        (gaussian(0, 600), {"kernel": "cosine"}, "kernel is 'cosine'"),
        (np.ones((600, 3)), {}, "identical"),
        (np.arange(600) < 12, {}, "identical"),
        (np.zeros((0, 3)), {}, "empty"),
    ],
)
def test_what_cannot_be_calibrated_is_refused(reference, settings, message):
    with pytest.raises(InputError, match=message):
        OnlineDetector(reference, **QUICK | settings)


@pytest.mark.slow
@pytest.mark.parametrize("mode", [QUICK, ANYTIME], ids=["ert", "alpha"])
def test_memory_is_flat(mode):
    detector, rows = OnlineDetector(gaussian(0, 600), **mode), gaussian(12, 500)
    rows[490:] += 3  # Alarms must leave nothing behind either.
    detector.update_many(np.tile(rows, (3, 1)))
    tracemalloc.start()
    try:
        sizes = []
        for _ in range(6):
            statistics(detector, rows[:100])
            detector.update_many(rows[100:])
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert sizes[-1] - sizes[2] < 6000  # Under four bytes a row.
