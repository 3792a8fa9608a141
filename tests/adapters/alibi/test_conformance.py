"""One suite that the real MMDDrift and all five classes must pass."""

import inspect
import json
from itertools import product

import numpy as np
import pytest

from tests.adapters.alibi.helpers import CLASSES, ROWS, images, letter_counts, row_sums, sentences, torch_encoder

torch = pytest.importorskip("torch")

from alibi_detect.base import NumpyEncoder  # noqa: E402
from alibi_detect.cd import MMDDrift  # noqa: E402
from alibi_detect.saving import load_detector, save_detector  # noqa: E402
from alibi_detect.utils.pytorch.kernels import GaussianRBF  # noqa: E402

PREPROCESSING = {
    "none": (images, lambda: None),
    "function": (images, lambda: row_sums),
    "torch": (images, torch_encoder),
    "text": (sentences, lambda: letter_counts),
}
TIMINGS = {
    "at init": {},
    "at each test": {"preprocess_at_init": False},
    "already done": {"x_ref_preprocessed": True},
}
UPDATES = {"fixed": None, "last": {"last": ROWS + 20}, "reservoir": {"reservoir_sampling": ROWS + 20}}

# The host's reservoir cannot hold a list; test_host.py shows it, and test_updates.py that ours can.
COMBINATIONS = [
    combination
    for combination in product(PREPROCESSING, TIMINGS, UPDATES)
    if combination != ("text", "at each test", "reservoir")
    and (combination[0] != "none" or combination[1] == "at init")
]


@pytest.fixture(params=[MMDDrift, *CLASSES], ids=lambda cls: cls.__name__)
def cls(request):
    torch.manual_seed(0)
    return request.param


def assert_tells_apart(detector):
    assert detector.predict(images(2, moved=True))["data"]["is_drift"] == 1
    assert any(detector.score(images(seed))[0] > 0.05 for seed in (3, 4, 5))


def row_set(rows):
    return {np.asarray(row).tobytes() for row in rows}


@pytest.mark.slow
@pytest.mark.parametrize(("preprocessing", "timing", "update"), COMBINATIONS)
def test_preprocessing_and_updates(cls, preprocessing, timing, update):
    make, function = PREPROCESSING[preprocessing][0], PREPROCESSING[preprocessing][1]()
    reference, drifted = make(1), make(2, moved=True)
    stored = function if function and timing != "at each test" else lambda rows: rows
    detector = cls(
        stored(reference) if timing == "already done" else reference,
        backend="pytorch",
        preprocess_fn=function,
        update_x_ref=UPDATES[update],
        configure_kernel_from_x_ref=False,
        **TIMINGS[timing],
    )
    inner = detector._detector
    assert np.array_equal(inner.x_ref, stored(reference))

    p_value, distance, threshold = detector.score(drifted)
    assert p_value < 0.05
    assert distance > threshold
    assert inner.n == ROWS

    data = detector.predict(drifted)["data"]
    assert data["is_drift"] == 1
    assert data["p_val"] < data["threshold"] == 0.05
    assert data["distance"] > data["distance_threshold"]

    assert inner.n == 2 * ROWS
    seen = np.concatenate([stored(reference), stored(drifted)])
    if update == "reservoir":
        kept = row_set(inner.x_ref)
        assert len(kept) == len(inner.x_ref) == ROWS + 20 or preprocessing == "text"  # Counts can repeat.
        assert kept <= row_set(seen)
        assert kept & row_set(seen[:ROWS])
        assert kept & row_set(seen[ROWS:])
    else:
        assert np.array_equal(inner.x_ref, seen[:ROWS] if update == "fixed" else seen[-ROWS - 20 :])


@pytest.mark.slow
@pytest.mark.parametrize("preprocessing", PREPROCESSING)
def test_a_lasting_change_becomes_the_reference(cls, preprocessing):
    make, function = PREPROCESSING[preprocessing][0], PREPROCESSING[preprocessing][1]()
    detector = cls(make(1), "pytorch", update_x_ref={"last": ROWS}, preprocess_fn=function)
    first, *later = (detector.predict(make(seed, moved=True))["data"]["is_drift"] for seed in range(2, 9))
    assert first == 1
    assert sum(later) <= 3  # Four false alarms in six have a chance of 1 in 10,000.


def test_arguments_in_position(cls):
    arguments = ("pytorch", 0.2, False, True, {"last": 9}, row_sums, None, np.array([2.0]), True, 49, 10, "cpu")
    detector = cls(images(1), *arguments, (2, 3), "image")
    assert (detector.predict(images(2))["data"]["threshold"], detector.meta["data_type"]) == (0.2, "image")
    inner = detector._detector
    assert (inner.p_val, inner.n_permutations, inner.x_ref.shape, inner.input_shape) == (0.2, 49, (9, 2), (2, 3))


@pytest.mark.parametrize("ours", CLASSES)
def test_only_one_default_differs(ours):
    theirs, own = (list(inspect.signature(cls).parameters.values()) for cls in (MMDDrift, ours))
    assert [parameter.name for parameter in own] == [*(parameter.name for parameter in theirs), "settings"]
    differing = [a.name for a, b in zip(theirs, own, strict=False) if a.default != b.default]
    assert differing == ["configure_kernel_from_x_ref"]


@pytest.mark.parametrize(("return_p_val", "return_distance"), [(True, False), (False, True)])
def test_the_shape_of_a_prediction(cls, return_p_val, return_distance):
    prediction = cls(images(1), "pytorch").predict(images(2), return_p_val, return_distance)
    data, meta = prediction["data"], prediction["meta"]
    assert type(data["is_drift"]) is int
    assert [type(data[key]) for key in ("p_val", "threshold")] == [float if return_p_val else type(None)] * 2
    assert (data["distance"] is not None) == ("distance_threshold" in data) == return_distance
    assert meta.keys() == {"name", "online", "data_type", "version", "detector_type", "backend"}
    assert (meta["online"], meta["detector_type"], meta["backend"]) == (False, "drift", "pytorch")
    assert json.loads(json.dumps(prediction, cls=NumpyEncoder))["data"]["is_drift"] == data["is_drift"]


@pytest.mark.parametrize(
    "keywords",
    [{"sigma": np.array([1.0, 4.0], np.float32)}, {"kernel": GaussianRBF}, {"configure_kernel_from_x_ref": True}],
    ids=["sigmas", "kernel class", "configured"],
)
def test_kernel_arguments(cls, keywords):
    detector = cls(images(1), "pytorch", **keywords)
    assert_tells_apart(detector)


def test_a_kernel_of_ones_own_gets_tensors_of_the_instances_shape(cls):
    def laplacian(x, y, infer_sigma=False):
        assert (x.dtype, x.shape[1:], y.shape[1:]) == (torch.float32, (2, 3), (2, 3))
        return torch.exp(-torch.cdist(x.flatten(1), y.flatten(1), p=1) / 10)

    detector = cls(images(1), "pytorch", kernel=laplacian)
    assert_tells_apart(detector)


def test_the_older_name_of_preprocess_at_init(cls):
    with pytest.warns(UserWarning, match="preprocess_x_ref"):
        detector = cls(images(1), "pytorch", preprocess_fn=row_sums, preprocess_x_ref=False)
    assert detector._detector.x_ref.shape == (ROWS, 2, 3)


@pytest.mark.parametrize("at_init", [True, False])
def test_the_hosts_save_and_load(cls, at_init, tmp_path):
    detector = cls(images(1), "pytorch", 0.03, preprocess_at_init=at_init, preprocess_fn=torch_encoder(), device="cpu")
    save_detector(detector, tmp_path)
    loaded = load_detector(tmp_path)
    assert (type(loaded), loaded._detector.p_val) == (cls, 0.03)
    assert np.array_equal(loaded._detector.x_ref, detector._detector.x_ref)
    assert loaded.score(images(2))[1] == pytest.approx(detector.score(images(2))[1], rel=1e-4)


def test_a_hand_written_config(cls, tmp_path):
    np.save(tmp_path / "reference.npy", images(1))
    (tmp_path / "config.toml").write_text(
        f"""
        name = "{cls.__name__}"
        x_ref = "reference.npy"
        backend = "pytorch"
        p_val = 0.02
        update_x_ref = {{ last = 70 }}

        [kernel]
        src = "@utils.pytorch.kernels.GaussianRBF"
        flavour = "pytorch"
        sigma = [3.0]
        """
    )
    detector = load_detector(tmp_path)
    data = detector.predict(images(2, moved=True))["data"]
    assert (type(detector), data["is_drift"], data["threshold"], len(detector._detector.x_ref)) == (cls, 1, 0.02, 70)
