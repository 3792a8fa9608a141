import inspect
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

pytest.importorskip("alibi_detect")

import torch
from alibi_detect.cd import MMDDriftOnline
from alibi_detect.cd.pytorch import preprocess_drift
from alibi_detect.saving import load_detector, save_detector
from alibi_detect.utils.pytorch import GaussianRBF

from mlw_alibi import MLWDriftOnline, online
from mlw_plugins import InputError, OnlineDetector, StorageError, load
from tests.pipelines.online.helpers import broken_orders, gaussian, orders

both = pytest.mark.parametrize("cls", [MMDDriftOnline, MLWDriftOnline])

REFERENCE, STREAM = (gaussian(seed, n_rows).astype(np.float32) for seed, n_rows in ((0, 300), (1, 30)))


def make(cls=MLWDriftOnline, x_ref=REFERENCE, ert=50, **arguments):
    torch.manual_seed(0)
    return cls(x_ref, ert, 5, "pytorch", n_bootstraps=200, verbose=False, **arguments)


def stats(detector, rows=STREAM):
    return [detector.predict(row)["data"]["test_stat"] for row in rows]


def halve(rows):
    return np.asarray(rows) / 2


def test_arguments_have_the_hosts_positions_and_defaults():
    for name in ("__init__", "predict", "score", "save_state", "load_state", "reset_state"):
        theirs, ours = (
            [(p.name, p.default) for p in inspect.signature(getattr(cls, name)).parameters.values()]
            for cls in (MMDDriftOnline, MLWDriftOnline)
        )
        optional = {"ert": None, "window_size": None}  # alpha may take their place.
        assert ours[: len(theirs)] == [(name, optional.get(name, default)) for name, default in theirs]


@pytest.mark.parametrize("return_test_stat", [True, False])
def test_predictions_have_the_hosts_keys(return_test_stat):
    theirs, ours = (make(cls).predict(STREAM[0], return_test_stat) for cls in (MMDDriftOnline, MLWDriftOnline))
    assert ours["data"].keys() == theirs["data"].keys() | {"landmarks", "onset"}
    assert all((value is None) == (ours["data"][key] is None) for key, value in theirs["data"].items())
    assert ours["meta"] == theirs["meta"] | {"name": "MLWDriftOnline"}


@both
def test_time_history_and_reset(cls):
    detector = make(cls)
    data = [detector.predict(row)["data"] for row in STREAM]
    assert [(step["time"], step["ert"]) for step in data] == [(t, 50) for t in range(1, 31)]
    assert all(step["is_drift"] == int(step["test_stat"] > step["threshold"]) for step in data)
    assert detector.test_stats.tolist() == [step["test_stat"] for step in data]
    assert detector._detector.drift_preds.tolist() == [step["is_drift"] for step in data]
    assert detector.t == len(detector.thresholds) == 30
    detector.reset_state()
    assert detector.t == len(detector.test_stats) == 0
    assert [detector.score(row) for row in STREAM] == [step["test_stat"] for step in data]
    assert detector.t == 30


@both
@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"sigma": np.array([1.0, 2.0])},
        {"kernel": GaussianRBF},
        {"kernel": lambda x, y, infer_sigma=False: 1 / (1 + torch.cdist(x, y) ** 2 / 8)},
        {"preprocess_fn": halve},
        {"preprocess_fn": halve, "x_ref": REFERENCE / 2, "x_ref_preprocessed": True},
        {"preprocess_fn": halve, "x_ref": list(REFERENCE)},
        {"preprocess_fn": partial(preprocess_drift, model=torch.nn.Tanh(), device="cpu")},
    ],
)
def test_drift_is_found_at_once_and_ordinary_rows_seldom_alarm(cls, arguments):
    detector = make(cls, **arguments)
    assert np.mean([detector.predict(row)["data"]["is_drift"] for row in gaussian(2, 100).astype(np.float32)]) < 0.2
    assert [detector.predict(row + 3)["data"]["is_drift"] for row in STREAM[:5]][-1] == 1


@both
def test_load_state_goes_back_to_the_checkpoint(cls, tmp_path):
    detector = make(cls)
    stats(detector, STREAM[:8])
    detector.save_state(tmp_path / "new" / "folder")
    expected = stats(detector)
    with torch.serialization.safe_globals(
        [np.ndarray, np.dtype, np.dtypes.Float64DType, np.core.multiarray._reconstruct]
    ):
        detector.load_state(tmp_path / "new" / "folder")
    assert detector.t == len(detector.test_stats) == 8
    assert stats(detector) == expected
    with pytest.raises(FileNotFoundError):
        detector.load_state(tmp_path)


@pytest.mark.parametrize("mode", [{"alpha": 0.01}, {"ert": 500, "window_size": 8}], ids=["alpha", "ert"])
def test_either_mode_explains_an_alarm_across_a_save(tmp_path, mode):
    reference, rows = orders(0, 400), broken_orders(1, 10, 50).to_dict("records")
    detector = MLWDriftOnline(reference, n_bootstraps=200, verbose=False, **mode)
    assert detector.predict(rows[0], return_explanation=True)["data"]["explanation"] is None
    found = stats(detector, rows[1:30])
    save_detector(detector, tmp_path / "whole")
    loaded = load_detector(tmp_path / "whole")
    found += stats(loaded, rows[30:45])
    loaded.save_state(tmp_path / "state")
    detector.load_state(tmp_path / "state")
    found += stats(detector, rows[45:-1])
    data = detector.predict(rows[-1], return_explanation=True)["data"]

    expected = OnlineDetector(reference, **mode, n_runs=None if "alpha" in mode else 200).update_many(rows)
    assert [*found, data["test_stat"]] == [result.statistic for result in expected[1:]]
    assert (data["is_drift"], data["onset"], data["ert"], loaded.alpha) == (1, 10, mode.get("ert"), mode.get("alpha"))
    assert data["explanation"]["drifted_columns"] == ["price"]
    assert data["explanation"]["findings"][0]["instance"]["price"] > 100
    assert "descriptive" in data["explanation"]["summary"]
    with pytest.raises(StorageError, match="same arguments"):
        MLWDriftOnline(reference, alpha=0.05).load_state(tmp_path / "state")


def test_a_checkpoint_brings_its_thresholds_and_must_fit(tmp_path):
    detector, other = make(seed=1), make(seed=2)
    stats(detector)
    detector.save_state(tmp_path)
    other.load_state(tmp_path)
    assert other.predict(STREAM[0]) == detector.predict(STREAM[0])
    with pytest.raises(StorageError, match="same arguments"):
        make(ert=60).load_state(tmp_path)


@pytest.mark.parametrize("n_before", [0, 7])
@pytest.mark.parametrize(
    "arguments",
    [
        {"seed": None},
        {"sigma": np.array([2.0]), "device": "cpu", "data_type": "tabular", "exclude": [1]},
        {"kernel": GaussianRBF(init_sigma_fn=lambda x, y, dist: dist.mean()[None].sqrt())},
        {"preprocess_fn": halve},
        {"preprocess_fn": halve, "x_ref_preprocessed": True},
    ],
)
def test_the_hosts_save_and_load_keep_everything(tmp_path, arguments, n_before):
    detector = make(**arguments)
    stats(detector, STREAM[:n_before])
    save_detector(detector, tmp_path)
    loaded = load_detector(tmp_path)
    assert (type(loaded), loaded.t) == (MLWDriftOnline, n_before)
    assert stats(loaded) == stats(detector)
    assert loaded.thresholds == detector.thresholds


def test_a_stale_state_folder_is_ignored_and_a_newer_one_is_not(tmp_path):
    detector = make()
    stats(detector)
    save_detector(detector, tmp_path)
    detector.reset_state()
    save_detector(detector, tmp_path)
    with pytest.warns(UserWarning, match="earlier save"):
        assert load_detector(tmp_path).t == 0
    stats(detector, STREAM[:3])
    detector.save_state(tmp_path / "state")
    assert load_detector(tmp_path).t == 3


def test_a_table_survives_both_ways_of_saving(tmp_path):
    detector, rows = make(x_ref=orders(0, 300)), orders(1, 8).assign(city="Atlantis").to_dict("records")
    stats(detector, rows[:-1])
    save_detector(detector, tmp_path / "host")
    detector.save(tmp_path / "own.mlw")
    expected = detector.predict(rows[-1])["data"]
    assert expected["landmarks"][0]["instance"]["city"] == "Atlantis"
    for loaded in (load_detector(tmp_path / "host"), load(tmp_path / "own.mlw")):
        assert loaded.predict(rows[-1])["data"] == expected


def test_a_landmark_shows_the_instance_before_preprocessing():
    detector = make(preprocess_fn=halve)
    assert detector.predict(np.zeros(4))["data"]["landmarks"] == []
    (landmark,) = [detector.predict(row + 4)["data"] for row in STREAM[:5]][-1]["landmarks"]
    np.testing.assert_array_equal(landmark["instance"], STREAM[landmark["position"] - 1] + 4)


def test_a_bad_instance_changes_nothing_and_history_is_bounded(monkeypatch):
    monkeypatch.setattr(online, "_HISTORY", 20)
    detector = make()
    with pytest.raises(InputError, match="shape"):
        detector.predict(STREAM[:2])
    assert stats(detector)[-20:] == detector.test_stats.tolist()
    assert detector.t == 30


@pytest.mark.slow
def test_a_fresh_process_needs_neither_pytorch_nor_tensorflow(tmp_path):
    detector = make()
    stats(detector)
    save_detector(detector, tmp_path)
    script = """
import sys

class Absent:
    def find_spec(self, name, path=None, target=None):
        if name.split(".")[0] in ("torch", "tensorflow"):
            raise ModuleNotFoundError(name=name)

import importlib.util
find_spec = importlib.util.find_spec
importlib.util.find_spec = lambda name, *rest: None if name in ("torch", "tensorflow") else find_spec(name, *rest)
sys.meta_path.insert(0, Absent())

import numpy, mlw_alibi
from alibi_detect.saving import load_detector

loaded = load_detector(".")
mlw_alibi.MLWDriftOnline(loaded.x_ref, 50, 5).predict(numpy.ones(4))
print(loaded.score(numpy.ones(4)), "torch" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == [str(detector.score(np.ones(4))), "False"], done.stderr


def test_dependent_rows_are_judged_in_blocks_across_a_restart(tmp_path):
    from tests.pipelines.online.test_dependent import series

    rows = series(0, 1300)[["level", "other"]].to_numpy()
    rows[1070:, 0] *= 100
    detector = MLWDriftOnline(rows[:1000], alpha=0.01)
    assert not any(detector.predict(row)["data"]["is_drift"] for row in rows[1000:1070])
    save_detector(detector, tmp_path / "detector")
    detector = load_detector(tmp_path / "detector")
    last = [detector.predict(row)["data"] for row in rows[1070:]][-1]
    assert (last["is_drift"], last["onset"]) == (1, 70)
