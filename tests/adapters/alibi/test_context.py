"""The drop-in for ``ContextMMDDrift``."""

import inspect

import numpy as np
import pytest

from mlw_plugins import InputError, load, save
from tests.adapters.alibi.helpers import LandmarkDrift
from tests.helpers import shops

from alibi_detect.cd import ContextMMDDrift  # isort: skip
from alibi_detect.saving import load_detector, save_detector  # isort: skip

from mlw_alibi import LandmarkContextDrift  # isort: skip


def batch(seed, mean=0.0, shift=0.0, size=200):
    rng = np.random.default_rng(seed)
    c = rng.normal(mean, size=(size, 1)).astype(np.float32)
    return (c + 0.3 * rng.normal(size=(size, 2)) + shift).astype(np.float32), c


@pytest.mark.parametrize("name", ["__init__", "predict", "score"])
def test_arguments_keep_the_hosts_names_order_and_defaults(name):
    def listed(cls):
        parameters = inspect.signature(getattr(cls, name)).parameters.values()
        return [(each.name, each.default) for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]

    assert listed(LandmarkContextDrift) == listed(ContextMMDDrift)


def test_a_prediction_has_the_hosts_keys_and_verdicts():
    pytest.importorskip("torch")
    ours, theirs = (
        kind(*batch(0), backend="pytorch", n_permutations=99) for kind in (LandmarkContextDrift, ContextMMDDrift)
    )
    moved = ours.predict(*batch(1, 0.8, 0.6))
    assert theirs.predict(*batch(1, 0.8, 0.6))["data"].keys() <= moved["data"].keys()
    assert (moved["data"]["is_drift"], moved["data"]["drifted_columns"] != []) == (1, True)
    assert ours.predict(*batch(1, 0.8))["data"]["is_drift"] == 0
    assert LandmarkDrift(batch(0)[0]).predict(batch(1, 0.8)[0])["data"]["is_drift"] == 1
    assert ours.score(*batch(1, 0.8, 0.6)) == (
        *(moved["data"][key] for key in ("p_val", "distance", "distance_threshold")),
        (None,) * 3,
    )


def test_contexts_follow_the_reference_through_updates_and_saves(tmp_path):
    detector = LandmarkContextDrift(
        *batch(0), update_ref={"last": 250}, n_permutations=49, x_kernel="laplacian", seed=3
    )
    detector.predict(*batch(1))
    np.testing.assert_array_equal(detector.c_ref, np.vstack([batch(0)[1][-50:], batch(1)[1]]))
    save_detector(detector, tmp_path / "folder")
    save(detector, tmp_path / "detector.mlw")
    for again in (load_detector(tmp_path / "folder"), load(tmp_path / "detector.mlw")):
        assert (again.n, again.update_ref) == (400, {"last": 250})
        assert again.score(*batch(2, 0.5, 0.1)) == detector.score(*batch(2, 0.5, 0.1))


def test_a_setting_of_none_is_saved(tmp_path):
    detector = LandmarkContextDrift(*batch(0), seed=None)
    save_detector(detector, tmp_path / "folder")
    save(detector, tmp_path / "detector.mlw")
    for again in (load_detector(tmp_path / "folder"), load(tmp_path / "detector.mlw")):
        assert again.options == detector.options


def test_a_hand_written_config_names_its_contexts_file(tmp_path):
    for name, rows in zip(("x_ref", "c_ref"), batch(0), strict=True):
        np.save(tmp_path / f"{name}.npy", rows)
    (tmp_path / "config.toml").write_text('name = "LandmarkContextDrift"\nx_ref = "x_ref.npy"\nc_ref = "c_ref.npy"\n')
    np.testing.assert_array_equal(load_detector(tmp_path).c_ref, batch(0)[1])


def test_categories_as_contexts_or_as_named_columns(tmp_path):
    reference, current = shops()
    apart = LandmarkContextDrift(reference[["price"]], reference["shop"], n_permutations=100)
    save_detector(LandmarkDrift(reference, given="shop"), tmp_path)
    for data in (
        apart.predict(current[["price"]], current["shop"])["data"],
        load_detector(tmp_path).predict(current)["data"],
    ):
        assert [segment["name"] for segment in data["segments"] if segment["is_drift"]] == ["shop is south"]


def test_what_it_cannot_do_is_said():
    with pytest.raises(InputError, match="one context for each"):
        LandmarkContextDrift(batch(0)[0], batch(0)[1][:5])
    with pytest.warns(UserWarning, match="c_kernel has no effect"):
        detector = LandmarkContextDrift(*batch(0), c_kernel=np.dot)
    with pytest.raises(InputError, match="no coupling"):
        detector.predict(*batch(1), return_coupling=True)
