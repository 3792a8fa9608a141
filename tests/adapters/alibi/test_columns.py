"""The stand-ins for TabularDrift and KSDrift, beside the host's own."""

import inspect
from pathlib import Path

import numpy as np
import pytest

from mlw_plugins import InputError, load
from tests.adapters.alibi.helpers import answers, images, row_sums
from tests.helpers import customers

from alibi_detect.cd import KSDrift, TabularDrift  # isort: skip
from alibi_detect.saving import load_detector, save_detector  # isort: skip

from mlw_alibi import LandmarkKSDrift, LandmarkTabularDrift  # isort: skip

PAIRS = [(LandmarkKSDrift, KSDrift, {}), (LandmarkTabularDrift, TabularDrift, {"categories_per_feature": {3: None}})]


def rows(seed, shift=0.0):
    rng = np.random.default_rng(seed)
    return np.column_stack([rng.normal([0, shift, 0], size=(300, 3)), rng.integers(0, 4, 300)]).astype(np.float32)


@pytest.mark.parametrize("drift_type", ["batch", "feature"])
@pytest.mark.parametrize(("ours", "theirs", "keywords"), PAIRS)
def test_the_answer_has_the_hosts_form_and_verdict(ours, theirs, keywords, drift_type):
    for shift in (0, 1):
        own, host = (
            kind(rows(0), 0.01, **keywords).predict(rows(1, shift), drift_type)["data"] for kind in (ours, theirs)
        )
        assert set(host) <= set(own)
        assert type(own["is_drift"]) is type(host["is_drift"])
        assert np.array_equal(own["is_drift"], host["is_drift"])
        assert np.any(own["is_drift"]) == shift
        assert own["distance"][:3] == pytest.approx(host["distance"][:3], abs=1e-6)
        assert (own["p_val"] <= own["threshold"]).tolist() == [False, bool(shift), False, False]


@pytest.mark.parametrize(("ours", "theirs", "keywords"), PAIRS)
def test_the_hosts_arguments_are_taken_by_position(ours, theirs, keywords):
    bound = inspect.signature(theirs).bind(rows(0), alternative="two-sided", data_type="tabular", **keywords)
    bound.apply_defaults()
    detector = ours(*bound.args)
    assert (detector.n_features, detector.meta["data_type"]) == (4, "tabular")


def test_codes_are_compared_as_categories():
    current = rows(1)
    current[:, 3] = np.where(current[:, 3] == 1, 2, current[:, 3])
    data = LandmarkTabularDrift(rows(0), categories_per_feature={3: None}).predict(current, "feature")["data"]
    assert data["is_drift"].tolist() == [0, 0, 0, 1]
    assert data["distance"][3] == pytest.approx(0.25, abs=0.06)


def test_a_table_keeps_the_order_of_its_columns():
    rng = np.random.default_rng(0)
    detector = LandmarkTabularDrift(customers(rng, 400), categories_per_feature={2: None, "region": None})
    data = detector.predict(customers(rng, 400).assign(region="north"), drift_type="feature")["data"]
    assert data["is_drift"].tolist() == [0, 0, 0, 1, 0]
    assert [(found["kind"], found["columns"]) for found in data["diagnoses"]] == [("stuck", ["region"])]


def test_features_are_counted_after_preprocessing():
    detector = LandmarkKSDrift(images(0), preprocess_fn=row_sums)
    p_values, distances = detector.score(images(1, moved=True))
    assert (detector.n_features, p_values.tolist(), distances.shape) == (2, [0.005, 0.005], (2,))


@pytest.mark.parametrize(("kind", "_", "keywords"), PAIRS)
def test_a_saved_detector_carries_on(kind, _, keywords, tmp_path):
    detector = kind(rows(0), update_x_ref={"last": 400}, **keywords)
    detector.predict(rows(1))
    save_detector(detector, tmp_path)
    batches = [rows(2), rows(3, 1)]
    assert answers(load_detector(tmp_path), batches) == answers(detector, batches)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"alternative": "less"}, "two-sided"),
        ({"correction": "holm"}, "'bonferroni' or 'fdr'"),
        ({"n_features": 5}, "x_ref has 4"),
        ({"explain": False}, "part of the explanation"),
        ({"categories_per_feature": {9: None}}, "from 0 to 3"),
    ],
)
def test_what_cannot_be_done_is_refused(keywords, cause):
    with pytest.raises(InputError, match=cause):
        LandmarkTabularDrift(rows(0), **keywords)


def test_files_of_the_first_format_open():
    """Never rewrite the fixture."""
    x_ref = np.sin(np.arange(120.0) ** 2).reshape(40, 3)
    x_ref[:, 2] = np.arange(40) % 2
    stored, batch = load(Path(__file__).with_name("columns_format_1.mlw")), x_ref + np.array([2, 0, 0])
    fresh = LandmarkKSDrift(x_ref, p_val=0.1), LandmarkTabularDrift(x_ref, p_val=0.1, categories_per_feature={2: None})
    for name, detector in zip(("ks", "tabular"), fresh, strict=True):
        assert type(stored[name]) is type(detector)
        assert answers(stored[name], [batch]) == answers(detector, [batch])
        assert stored[name].predict(batch, drift_type="feature")["data"]["is_drift"].tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("ours", "theirs", "keywords"),
    [*PAIRS, *((*PAIRS[1][:2], {"categories_per_feature": given}) for given in ({3: 4}, {3: [0, 1, 2, 3]}))],
)
def test_a_folder_of_the_hosts_opens_with_only_its_name_changed(ours, theirs, keywords, tmp_path):
    save_detector(theirs(rows(0), 0.01, **keywords), tmp_path)
    config = tmp_path / "config.toml"
    config.write_text(config.read_text().replace(theirs.__name__, ours.__name__))
    assert answers(load_detector(tmp_path), [rows(1, 1)]) == answers(ours(rows(0), 0.01, **keywords), [rows(1, 1)])


@pytest.mark.parametrize("at_init", [False, True])
@pytest.mark.parametrize(("ours", "theirs", "keywords"), PAIRS)
def test_scores_step_by_step_and_without_a_threshold(ours, theirs, keywords, at_init):
    own, host = (
        kind(rows(0), None, preprocess_fn=np.negative, preprocess_at_init=at_init, **keywords)
        for kind in (ours, theirs)
    )
    features = own.preprocess(rows(1, 1))
    np.testing.assert_array_equal(features, host.preprocess(rows(1, 1)))
    np.testing.assert_array_equal(own.feature_score(*features), own.score(rows(1, 1)))
    others = [-rows(seed) if at_init else rows(seed) for seed in (2, 3)]  # With the host's own categories.
    assert own.feature_score(*others)[1][:3] == pytest.approx(host.feature_score(*others)[1][:3])
    with pytest.raises(InputError, match="p_val is None"):
        own.predict(rows(1))


def test_a_small_feature_beside_a_huge_one_is_found_as_the_host_finds_it():
    scales = np.array([1e7, 1, 1, 1])
    for kind in (LandmarkKSDrift, KSDrift):
        flags = kind(rows(0) * scales, 0.01).predict(rows(1, 0.5) * scales, "feature")["data"]["is_drift"]
        assert flags.tolist() == [0, 1, 0, 0]
