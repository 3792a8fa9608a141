import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mlw_plugins import OnlineDetector, StorageError, load, save
from tests.pipelines.online.helpers import QUICK, gaussian, orders, statistics

HERE = Path(__file__).parent


def dicts(results):
    return [result.to_dict() for result in results]


@pytest.mark.parametrize("n_before", [0, 3, 27])
def test_a_loaded_detector_carries_on_exactly(tmp_path, n_before):
    rows = orders(1, 40).assign(city="Atlantis")
    detector = OnlineDetector(orders(0, 400), seed=None, **QUICK)
    detector.update_many(rows[:n_before])
    detector.save(tmp_path / "online.mlw")
    loaded = OnlineDetector.load(tmp_path / "online.mlw")
    assert (loaded.time, loaded.threshold, loaded.warnings) == (n_before, detector.threshold, detector.warnings)
    assert dicts(loaded.update_many(rows[n_before:])) == dicts(detector.update_many(rows[n_before:]))
    loaded.reset(), detector.reset()
    assert dicts(loaded.update_many(rows)) == dicts(detector.update_many(rows))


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
        ("e_value", "onset", "explained_rows", "explanation")
    )
    assert found["statistic"] == pytest.approx(expected["result"]["statistic"], rel=1e-3)
    for key in ("format_version", "is_drift", "time", "threshold", "summary", "features"):
        assert found[key] == expected["result"][key]
    assert found["landmark"]["row"] == expected["result"]["landmark"]["row"]


@pytest.mark.slow
def test_a_fresh_process_carries_on_exactly(tmp_path):
    detector, rows = OnlineDetector(gaussian(0, 400), **QUICK), gaussian(1, 30) + 1.5
    detector.update_many(rows[:7])
    detector.save(tmp_path / "online.mlw")
    np.save(tmp_path / "rows.npy", rows[7:])
    script = (
        "import json, numpy, mlw_plugins; detector = mlw_plugins.load('online.mlw');"
        "print(json.dumps([detector.update(row).to_dict() for row in numpy.load('rows.npy')]))"
    )
    output = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True).stdout
    assert json.loads(output) == dicts(detector.update_many(rows[7:]))
