"""The facts about alibi-detect that the adapter, or its documentation, relies on."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tests.adapters.alibi.helpers import ROWS, images, letter_counts, row_sums, sentences

torch = pytest.importorskip("torch")

from alibi_detect.cd import MMDDrift  # noqa: E402
from alibi_detect.saving import load_detector, save_detector  # noqa: E402
from alibi_detect.saving.loading import FIELDS_TO_RESOLVE  # noqa: E402


def test_drift_is_strictly_below_p_val(monkeypatch):
    detector = MMDDrift(images(1), "pytorch")
    monkeypatch.setattr(detector._detector, "score", lambda x: (0.05, 1.0, 1.0))
    assert detector.predict(images(2))["data"]["is_drift"] == 0


def test_the_keys_that_carry_our_state_are_resolved():
    assert ["c_ref"] in FIELDS_TO_RESOLVE
    assert ["reg_loss_fn"] in FIELDS_TO_RESOLVE


def test_one_nan_is_drift():
    current = images(1)
    current[0, 0, 0] = np.nan
    assert MMDDrift(images(1), "pytorch").score(current)[0] == 0


def test_a_float_sigma_is_ignored():
    assert MMDDrift(images(1), "pytorch", sigma=50.0)._detector.kernel.sigma.item() < 5


@pytest.mark.parametrize(
    ("reference", "current", "keywords"),
    [
        (pd.DataFrame(row_sums(images(1))), pd.DataFrame(row_sums(images(2))), {}),
        (images(1), images(2).astype(np.float64), {}),
        (images(1), images(2), {"preprocess_fn": torch.from_numpy}),
        (images(1), images(2), {"update_x_ref": {"reservoir_sampling": 10}}),
        (
            sentences(1),
            sentences(2),
            {"preprocess_fn": letter_counts, "preprocess_at_init": False, "update_x_ref": {"reservoir_sampling": 70}},
        ),
    ],
    ids=["table", "mixed floats", "tensor features", "small reservoir", "reservoir of text"],
)
def test_what_the_host_cannot_take(reference, current, keywords):
    with pytest.raises((TypeError, RuntimeError, ValueError, AttributeError)):
        MMDDrift(reference, "pytorch", configure_kernel_from_x_ref=False, **keywords).predict(current)


def test_saving_after_an_update_changes_sigma_and_n(tmp_path):
    detector = MMDDrift(images(1), "pytorch", update_x_ref={"last": ROWS})
    detector.predict(images(2, moved=True))
    save_detector(detector, tmp_path)
    before, after = detector._detector, load_detector(tmp_path)._detector
    assert (before.n, after.n) == (2 * ROWS, ROWS)
    assert after.kernel.sigma.item() > 2 * before.kernel.sigma.item()


def test_a_word_that_names_a_folder_is_rewritten(tmp_path):
    (tmp_path / "image").mkdir()
    save_detector(MMDDrift(images(1), "pytorch", data_type="image"), tmp_path)
    assert load_detector(tmp_path).meta["data_type"] == str(tmp_path / "image")


WITHOUT_FRAMEWORKS = """
import sys
from importlib.machinery import PathFinder
find_spec = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in ("torch", "tensorflow") else find_spec(name, *rest)
import numpy as np
from alibi_detect.saving import load_detector, save_detector
from mlw_alibi import MLWDrift
rows = np.random.default_rng(0).normal(size=(50, 3))
save_detector(MLWDrift(rows, backend="pytorch", device="cuda"), sys.argv[1])
assert load_detector(sys.argv[1]).predict(rows + 5)["data"]["is_drift"] == 1
assert "torch" not in sys.modules
"""


@pytest.mark.slow
def test_neither_framework_is_needed(tmp_path):
    subprocess.run([sys.executable, "-c", WITHOUT_FRAMEWORKS, tmp_path], check=True)
