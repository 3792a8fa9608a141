import io
import json
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from mlw_plugins import OnlineDetector, StorageError, load, save
from tests.pipelines.online.helpers import ANYTIME, QUICK, answers, broken_orders, gaussian, orders, statistics

HERE = Path(__file__).parent


def dicts(results):
    return [result.to_dict() for result in results]


@pytest.mark.parametrize("mode", [QUICK, ANYTIME], ids=["ert", "alpha"])
def test_a_loaded_detector_carries_on_exactly(tmp_path, mode):
    rows = broken_orders(1, 20, 40)
    detector = OnlineDetector(orders(0, 400), seed=None, **mode)
    expected = detector.update_many(rows)
    detector.reset()
    for start, stop in pairwise([0, 3, 22, 31, 59, 60]):
        detector.save(tmp_path / "online.mlw")
        earlier, detector = detector, OnlineDetector.load(tmp_path / "online.mlw")
        assert (detector.time, detector.threshold, detector.warnings) == (start, earlier.threshold, earlier.warnings)
        assert answers(found := detector.update_many(rows[start:stop])) == answers(expected[start:stop])
    assert found[-1].explained_rows.stop < 60  # It is the saved one.
    assert found[-1].to_dict() == expected[-1].to_dict()
    detector.reset()
    assert answers(detector.update_many(rows)) == answers(expected)


def test_a_long_stream_carries_on_exactly_from_a_file_that_has_stopped_growing():
    detector, sizes = OnlineDetector(gaussian(0, 200), **ANYTIME), []
    for seed in (1, 2):
        detector.update_many(gaussian(seed, 3100))
        detector.save(file := io.BytesIO())
        sizes.append(len(file.getvalue()))
    rows = gaussian(3, 60) + 1
    assert answers(load(io.BytesIO(file.getvalue())).update_many(rows)) == answers(detector.update_many(rows))
    assert abs(sizes[1] - sizes[0]) < 100


@pytest.mark.parametrize("mode", ["alpha", "ert"])
def test_files_of_format_2_still_open(mode):
    """One was saved just before its alarm, and the other during it."""
    expected = json.loads((HERE / "online_format_2.json").read_text())[mode]
    *_, found = results = load(HERE / f"online_format_2_{mode}.mlw").update_many(expected["rows"])
    assert [result.statistic for result in results] == pytest.approx(expected["statistics"], rel=1e-3)
    assert [found.time, found.onset, found.explained_rows.stop, found.landmark.row] == expected["alarm"]
    assert found.explanation.column_tests.drifted == ["price"]


def test_a_later_format_is_refused():
    state = OnlineDetector(gaussian(0, 200), **ANYTIME)._get_state()
    with pytest.raises(StorageError, match="later release"):
        OnlineDetector._from_state(state | {"format_version": 4})


def test_functions_are_asked_for_again(tmp_path):
    def kernel(a, b):
        return 1 / (1 + ((a[:, None] - b[None]) ** 2).sum(axis=2))

    detector = OnlineDetector(gaussian(0, 400), preprocess=np.tanh, kernel=kernel, **QUICK)
    save(detector, tmp_path / "online.mlw")
    with pytest.raises(StorageError, match="preprocess=tanh"):
        load(tmp_path / "online.mlw")
    loaded, rows = load(tmp_path / "online.mlw", preprocess=np.tanh, kernel=kernel), gaussian(1, 12) + 2
    found = statistics(loaded, rows)
    assert found == statistics(detector, rows)
    assert found[-1] > loaded.threshold


def test_a_file_of_format_1_still_opens():
    expected = json.loads((HERE / "online_format_1.json").read_text())
    detector = load(HERE / "online_format_1.mlw")
    assert (detector.time, detector.ert, detector.window_size) == (4, 30, 8)
    found = detector.update(expected["row"]).to_dict()
    assert {key: found[key] for key in found.keys() - expected["result"].keys()} == dict.fromkeys(
        ("e_value", "onset", "explained_rows", "explanation", "block_length")
    )
    assert found["statistic"] == pytest.approx(expected["result"]["statistic"], rel=1e-3)
    for key in ("format_version", "is_drift", "time", "threshold", "summary", "features"):
        assert found[key] == expected["result"][key]
    assert found["landmark"]["row"] == expected["result"]["landmark"]["row"]


@pytest.mark.slow
def test_a_fresh_process_carries_on_exactly(tmp_path):
    detector, rows = OnlineDetector(gaussian(0, 400), **QUICK), gaussian(1, 12) + 1.5
    detector.update_many(rows[:7])
    detector.save(tmp_path / "online.mlw")
    np.save(tmp_path / "rows.npy", rows[7:])
    script = (
        "import json, numpy, mlw_plugins; detector = mlw_plugins.load('online.mlw');"
        "print(json.dumps([detector.update(row).to_dict() for row in numpy.load('rows.npy')]))"
    )
    output = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True).stdout
    assert json.loads(output) == dicts(detector.update_many(rows[7:]))
