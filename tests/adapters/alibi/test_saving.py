"""A detector that was saved, by the host or by us, carries on as if it never had been."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mlw_plugins import Model, StorageError, load, save
from tests.adapters.alibi.helpers import (
    CLASSES,
    LandmarkDrift,
    MaxSlicedBuresDrift,
    MLWDrift,
    answers,
    cauchy,
    images,
    letter_counts,
    row_sums,
    sentences,
    torch_encoder,
)
from tests.encoding.cases import table
from tests.helpers import loans

from alibi_detect.saving import load_detector, save_detector  # isort: skip

from mlw_alibi import MLWDriftOnline  # isort: skip

RESERVOIR = {"update_x_ref": {"reservoir_sampling": 70}}

SETUPS = {
    "configured": (images, {"configure_kernel_from_x_ref": True, "device": "cuda", "backend": "keops"}),
    "settings": (images, {"kernel": "laplacian", "sigma": [1, 2.5], "p": 1, "min_effect": 0.1, "block_length": 2}),
    "own kernel": (images, {"kernel": partial(cauchy), "n_candidates": None, "seed": 5}),
    "text": (sentences, {"preprocess_fn": letter_counts}),
    "raw text": (sentences, {"preprocess_fn": letter_counts, "preprocess_at_init": False}),
    "table": (lambda seed: table(60, seed), {"exclude": ["score"], "column_types": {"age": "categorical"}}),
    "sparse": (lambda seed: sparse.csr_matrix(row_sums(images(seed))), {"column_types": {0: "numeric"}}),
}


def by_host(detector, folder, functions):
    save_detector(detector, folder)
    return load_detector(folder)


def by_us(detector, folder, functions):
    detector.save(folder / "detector.mlw")
    return type(detector).load(folder / "detector.mlw", **functions)


def by_config(detector, folder, functions):
    return type(detector).from_config(detector.get_config())


@pytest.mark.parametrize("restore", [by_host, by_us, by_config])
@pytest.mark.parametrize("setup", SETUPS)
def test_saved_after_updates(setup, restore, tmp_path):
    make, keywords = SETUPS[setup]
    detector = MLWDrift(make(1), **RESERVOIR, **keywords)
    answers(detector, map(make, (2, 3)))
    loaded = restore(detector, tmp_path, {name: value for name, value in keywords.items() if callable(value)})
    loaded = restore(loaded, tmp_path, {name: value for name, value in keywords.items() if callable(value)})
    assert answers(loaded, map(make, (4, 5))) == answers(detector, map(make, (4, 5)))


FRESH_PROCESS = """
import json, sys
from pathlib import Path
from mlw_plugins import load
folder = Path(sys.argv[1])
ours = {path.stem: load(path) for path in folder.glob("*.mlw")}
from alibi_detect.saving import load_detector
from tests.adapters.alibi.helpers import answers, images
hosts = {path.name: load_detector(path) for path in folder.iterdir() if path.is_dir()}
print(json.dumps({name: answers(d, map(images, (4, 5))) for name, d in (ours | hosts).items()}))
"""


@pytest.mark.slow
def test_loaded_in_a_fresh_process(tmp_path):
    expected = {}
    for cls in CLASSES:
        for name, keywords in {"ours": {}, "hosts": {"preprocess_fn": torch_encoder()}}.items():
            saved, never_saved = (
                cls(images(1), configure_kernel_from_x_ref=True, **RESERVOIR, **keywords) for _ in "ab"
            )
            answers(saved, map(images, (2, 3)))
            path = tmp_path / f"{cls.__name__}-{name}"
            saved.save(path.with_suffix(".mlw")) if name == "ours" else save_detector(saved, path)
            expected[path.name] = answers(never_saved, map(images, (2, 3, 4, 5)))[2:]
    command, root = [sys.executable, "-c", FRESH_PROCESS, tmp_path], Path(__file__).parents[3]
    assert json.loads(subprocess.run(command, cwd=root, stdout=subprocess.PIPE, check=True).stdout) == expected


def test_a_function_is_asked_for_by_the_hosts_name(tmp_path):
    MLWDrift(images(1), preprocess_fn=row_sums).save(tmp_path / "detector.mlw")
    with pytest.raises(StorageError, match="preprocess_fn=row_sums"):
        load(tmp_path / "detector.mlw")


def test_a_half_finished_overwrite_does_not_load(tmp_path):
    save_detector(MLWDrift(images(1)), tmp_path)
    np.save(tmp_path / "x_ref.npy", images(2))
    with pytest.raises(StorageError, match="delete the config's c_ref line"):
        load_detector(tmp_path)
    lines = (tmp_path / "config.toml").read_text().splitlines()
    (tmp_path / "config.toml").write_text("\n".join(line for line in lines if not line.startswith("c_ref")))
    assert np.array_equal(load_detector(tmp_path).x_ref, images(2))


def test_a_word_that_names_a_folder_stays_a_word(tmp_path):
    for name in "image", "over", "linear":
        (tmp_path / name).mkdir()
    detector = MaxSlicedBuresDrift(images(1), kernel="linear", side="over", data_type="image")
    loaded = by_host(detector, tmp_path, {})
    assert (loaded.options, loaded.meta["data_type"]) == (detector.options, "image")


NAMES = ["a\\x", "C:\\users", 'say "hi"', "a, b", "it's", "[x]", "a=b #c", "line\nbreak", "\x1b\0", "é😀\ud800", "%41"]
NAMES += ["None", "", ".", "a/b", "x_ref.npy", "x" * 300, " lead", "trail ", "a.b c", "1", "true"]


@pytest.mark.parametrize("name", NAMES, ids=range(len(NAMES)))
def test_any_name_survives_the_hosts_config(name, tmp_path):
    rows = pd.DataFrame(np.random.default_rng(0).integers(9, size=(40, 2)), columns=[name, "other"])
    lists = {"columns": [name, "other"], "column_types": {name: "numeric"}}
    for keywords in (lists, {"groups": name}, {"exclude": name}, {"describe": [name]}):
        detector = MLWDrift(rows, data_type=name, **keywords)
        loaded = by_host(detector, tmp_path, {})
        assert (loaded.options, loaded.meta["data_type"]) == (detector.options, name)


@pytest.mark.parametrize("columns", ["a\\x", ["a\\x", 3], pd.Index(["a\\x"])], ids=["name", "list", "index"])
def test_an_online_detectors_names_survive_too(columns, tmp_path):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["a\\x", 3, "other"])
    detector = MLWDriftOnline(rows, 20, 4, n_bootstraps=200, verbose=False, columns=columns)
    assert by_host(detector, tmp_path, {}).score(rows[:1]) == detector.score(rows[:1])


@pytest.mark.parametrize(("key", "value"), [("n", "7"), ("n", -1), ("groups", 3), ("instances", [1]), ("n", 10**30)])
def test_a_stored_state_is_checked(key, value, tmp_path, monkeypatch):
    detector = MLWDrift(images(1))
    arguments, state = detector._snapshot()
    monkeypatch.setattr(detector, "_snapshot", lambda: (arguments, state | {key: value}))
    for restore in (by_host, by_us):
        with pytest.raises(StorageError, match="does not fit"):
            restore(detector, tmp_path, {})


@pytest.mark.parametrize(
    "changes", [{"history": np.ones(3)}, {"since": "today"}, {"core": None}, {"sizes": 1}], ids=str
)
def test_a_checkpoint_is_checked(changes, tmp_path):
    detector = MLWDriftOnline(images(1, 200), 20, 4, n_bootstraps=200, verbose=False)
    for content in (detector._checkpoint() | changes, [changes]):
        save(content, tmp_path / "state.mlw")
        with pytest.raises(StorageError, match="not a checkpoint"):
            detector.load_state(tmp_path)


def test_a_config_is_a_copy():
    detector = MLWDrift(images(1), **RESERVOIR)
    detector.get_config()["update_x_ref"].clear()
    assert detector.get_config()["update_x_ref"] == {"reservoir_sampling": 70}


def test_a_hand_written_config_with_our_settings(tmp_path):
    config = tmp_path / "config.toml"
    config.write_text('name = "MLWDrift"\nx_ref = "rows.npy"\nkernel = "laplacian"\np = 1\nmin_effect = 0.1\n')
    with pytest.raises(StorageError, match=r"no such \.npy file"):
        load_detector(config)
    np.save(tmp_path / "rows.npy", images(1))
    assert load_detector(config).options == MLWDrift(images(1), kernel="laplacian", p=1, min_effect=0.1).options
    config.write_text('name = "MLWDrift"\nx_ref = "rows.npy"\npval = 0.1\n')
    with pytest.raises(TypeError, match="Did you mean 'p_val'"):
        load_detector(config)


def test_a_saved_mmd_drift_needs_only_its_name_changed(tmp_path):
    encoder = torch_encoder()
    from alibi_detect.cd import MMDDrift

    save_detector(MMDDrift(images(1), "pytorch", 0.02, preprocess_fn=encoder, device="cpu"), tmp_path)
    config = tmp_path / "config.toml"
    config.write_text(config.read_text().replace("MMDDrift", "MLWDrift"))
    expected = MLWDrift(images(1), p_val=0.02, preprocess_fn=encoder, configure_kernel_from_x_ref=True)
    assert load_detector(tmp_path).score(images(2)) == expected.score(images(2))


def test_a_model_is_assessed_and_saved(tmp_path):
    detector = LandmarkDrift(loans(0, 500), model=Model("score", "repaid", "f1"), alarm_on="harm")
    save_detector(detector, tmp_path)
    data = load_detector(tmp_path).predict(loans(0, 500, flipped=1))["data"]
    assert (data["is_drift"], data["is_alarm"], data["impact"]["metric"]) == (0, 1, "f1")
