"""What the classes add to MMDDrift, and the faults that they do not share."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import MLW, InputError, MaxSlicedBures, detect
from tests.adapters.alibi.helpers import (
    CLASSES,
    ROWS,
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
from tests.encoding.cases import cases, check, drifted_tables


@pytest.mark.parametrize("case", cases(), ids=str)
def test_awkward_inputs(case):
    def run(reference, current):
        detector = LandmarkDrift(reference, update_x_ref={"last": 10_000}, n_jobs=1)
        data, result = detector.predict(current, return_feature_score=True)["data"], detector.last_result
        assert (data["is_drift"], data["p_val"]) == (result.is_drift, result.p_value)
        assert data["feature_score"].sum() == pytest.approx(sum(result.features.values()))
        assert detector.detect(current).n_reference == result.n_reference + result.n_current
        return result.to_dict()

    check(case, run)


@pytest.mark.parametrize("cls", CLASSES)
def test_the_answer_is_the_cores(cls):
    detector, current = cls(images(1), seed=3), images(2) + 0.3
    data = detector.predict(current)["data"]
    result = detect(images(1), current, method=detector.options.method, n_permutations=100, seed=3)
    expected = result.p_value, result.statistic, result.threshold
    assert (data["p_val"], data["distance"], data["distance_threshold"]) == detector.score(current) == expected


def test_a_p_value_equal_to_the_level_is_no_drift():
    p_value = MLWDrift(images(1)).score(images(2))[0]
    for p_val, is_drift in (p_value, False), (p_value + 1e-9, True):
        detector = MLWDrift(images(1), p_val=p_val)
        data = detector.predict(images(2))["data"]
        assert data["is_drift"] == detector.last_result.is_drift == is_drift
        assert (data["distance"] > data["distance_threshold"]) == is_drift


def test_too_few_permutations_are_raised():
    with pytest.warns(UserWarning, match="so 1000 are used") as caught:
        detector = MLWDrift(images(1), p_val=0.001)
    assert caught[0].filename == __file__
    assert detector.predict(images(2, moved=True))["data"]["is_drift"] == 1


@pytest.mark.parametrize("at_init", [True, False])
@pytest.mark.parametrize(("make", "function"), [(images, row_sums), (sentences, letter_counts)])
def test_landmarks_show_raw_instances(make, function, at_init):
    samples = {"reference": make(1), "current": make(2, moved=True)}
    calls = []
    detector = LandmarkDrift(
        samples["reference"],
        preprocess_fn=lambda rows: calls.append(len(rows)) or function(rows),
        preprocess_at_init=at_init,
        update_x_ref={"last": ROWS},
    )
    data = detector.predict(samples["current"])["data"]
    assert calls == [ROWS, ROWS]
    assert data["findings"]
    for landmark in data["landmarks"] + data["findings"]:
        assert np.array_equal(landmark["instance"], samples[landmark["sample"]][landmark["position"]])
    finding = detector.last_result.findings[0]
    assert finding.contains(samples["current"]).mean() == finding.current_share


def test_an_instance_that_was_never_seen_is_none():
    detector = MLWDrift(
        letter_counts(sentences(1)), x_ref_preprocessed=True, preprocess_fn=letter_counts, update_x_ref={"last": 70}
    )
    detector.predict(sentences(2))
    assert detector.reference == [None] * 10 + sentences(2)
    assert detector.detect(sentences(3, moved=True)).is_drift


def test_withheld_instances_are_not_kept():
    detector = MLWDrift(sentences(1), preprocess_fn=letter_counts, update_x_ref={"last": 70}, include_values=False)
    assert "zzz" not in str(detector.predict(sentences(2, moved=True)))
    assert detector.reference == [None] * 70


def test_scores_in_the_hosts_naming():
    current = images(2, size=200)
    current[:40, 1, 2] += 8
    detector = LandmarkDrift(images(1, size=200))
    data = detector.predict(current, return_instance_score=True, return_feature_score=True)["data"]
    assert data["instance_score"][:40].min() > np.median(data["instance_score"][40:])
    assert (data["feature_score"].shape, data["feature_score"].argmax()) == ((2, 3), 5)
    assert "instance_score" not in detector.predict(current)["data"]
    with pytest.raises(InputError, match="explain=False"):
        LandmarkDrift(current, explain=False).predict(current, return_instance_score=True)


def test_a_table():
    reference, current = drifted_tables()
    detector = LandmarkDrift(reference, exclude="age", describe="score")
    data = detector.predict(current, return_feature_score=True)["data"]
    assert reference.columns[data["feature_score"].argmax()] == "income"
    finding = data["findings"][0]
    assert finding["instance"] == current.iloc[finding["position"]].to_dict()
    assert detector.score(current)[1] == data["distance"]


def test_min_effect():
    detector = MLWDrift(images(1), min_effect=0.9)
    data = detector.predict(np.concatenate([images(2), images(3, moved=True)]))["data"]
    assert data["p_val"] < 0.05
    assert 0.2 < data["effect_size"] < 0.9
    assert data["is_drift"] == detector.last_result.is_drift == 0


def test_groups_and_blocks_reach_the_core():
    reference, current, users = images(1), images(2), np.arange(ROWS) // 3
    tables = [pd.DataFrame(row_sums(rows)).assign(user=users + 99 * at) for at, rows in enumerate((reference, current))]
    options = {"method": "mlw", "n_permutations": 100}
    results = [
        (MLWDrift(reference, block_length=3).detect(current), detect(reference, current, block_length=3, **options)),
        (MLWDrift(tables[0], groups="user").detect(tables[1]), detect(*tables, groups="user", **options)),
        (
            MLWDrift(reference, groups=users).detect(current, groups=users),
            detect(reference, current, groups=(users, users), **options),
        ),
    ]
    for ours, cores in results:
        assert (ours.null_distribution == cores.null_distribution).all()
    with pytest.raises(InputError, match="groups= to both"):
        MLWDrift(reference, groups=users).predict(current)


def test_a_methods_settings():
    assert MLWDrift(images(1), p=1, sigma=2.0, kernel="laplacian").options.method == MLW(1, "laplacian", 2.0)
    assert MaxSlicedBuresDrift(images(1)).options.method == MaxSlicedBures(kernel="gaussian")
    assert MaxSlicedBuresDrift(images(1), kernel="linear", side="over").options.method == MaxSlicedBures(side="over")


def test_tensors_in_and_out():
    torch = pytest.importorskip("torch")
    detector = MLWDrift(torch.from_numpy(images(1)), preprocess_fn=torch_encoder(dtype=torch.float32))
    expected = MLWDrift(images(1), preprocess_fn=torch_encoder()).score(images(2))
    assert detector.score(torch.from_numpy(images(2))) == expected


def test_the_hosts_gaussian_is_ours():
    torch = pytest.importorskip("torch")
    from alibi_detect.cd import MMDDrift
    from alibi_detect.utils.pytorch.kernels import GaussianRBF

    def distance(**keywords):
        return MLWDrift(images(1), "pytorch", **keywords).score(images(2))[1]

    gaussian = GaussianRBF(torch.tensor([1.0, 4.0]))
    assert distance(kernel=gaussian) == pytest.approx(distance(sigma=[1, 4]), rel=1e-5)
    assert distance(kernel=lambda x, y: gaussian(x, y)) == pytest.approx(distance(sigma=[1, 4]), rel=1e-3)

    sigma = MMDDrift(images(1), "pytorch")._detector.kernel.sigma.item()
    assert distance(configure_kernel_from_x_ref=True) == pytest.approx(distance(sigma=sigma), rel=1e-3)

    fixed = GaussianRBF(init_sigma_fn=lambda x, y, squared: torch.tensor([len(x) / 30]))
    assert distance(kernel=fixed, configure_kernel_from_x_ref=True) == pytest.approx(distance(sigma=2), rel=1e-3)
    assert distance(kernel=fixed) == pytest.approx(distance(sigma=4), rel=1e-3)


def test_a_kernel_on_arrays_needs_no_framework():
    with pytest.warns(UserWarning, match="sigma has no effect") as caught:
        detector = MLWDrift(images(1), kernel=cauchy, sigma=1.0)
    assert caught[0].filename == __file__
    expected = detect(images(1), images(2), method=MLW(kernel=cauchy)).statistic
    assert detector.score(images(2))[1] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("reference", [np.eye(40)[:, :9] + 1, np.where(np.eye(40, 9), np.nan, 1.0).cumsum(0) * 0])
def test_a_reference_of_ties_or_gaps_still_sets_a_bandwidth(reference):
    assert MLWDrift(reference, configure_kernel_from_x_ref=True).detect(np.full((40, 9), 3.0)).is_drift


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"backend": 0.01}, InputError, "backend is 0.01"),
        ({"p_val": None}, InputError, "p_val is None"),
        ({"update_x_ref": {"first": 5}}, InputError, "update_x_ref is"),
        ({"update_x_ref": {"last": 0}}, InputError, "update_x_ref is"),
        ({"preprocess_fn": "encoder"}, InputError, "Pass a function"),
        ({"n_permutations": 0}, InputError, "n_permutations is 0"),
        ({"kernel": "linear"}, InputError, "kernel is 'linear'"),
        ({"scale": True, "configure_kernel_from_x_ref": True}, InputError, "Leave it False"),
        ({"min_efect": 0.1}, TypeError, "Did you mean 'min_effect'"),
        ({"alpha": 0.1}, TypeError, "no argument 'alpha'"),
    ],
)
def test_bad_arguments_are_named_at_once(keywords, error, message):
    with pytest.raises(error, match=message):
        MLWDrift(images(1), **keywords)


def test_copies_pickles_and_threads():
    detector = MLWDrift(images(1), preprocess_fn=row_sums, update_x_ref={"last": 10 * ROWS})
    detector.predict(images(2))
    twins = deepcopy(detector), pickle.loads(pickle.dumps(detector))
    assert answers(twins[0], [images(3)]) == answers(twins[1], [images(3)]) == answers(detector, [images(3)])
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(detector.predict, map(images, range(4, 8))))
    assert detector.n == len(np.unique(detector.x_ref, axis=0)) == 7 * ROWS
