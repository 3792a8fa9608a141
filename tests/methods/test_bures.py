import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from mlw_plugins import InputError, MaxSlicedBures, detect
from mlw_plugins.runtime.runners import LocalRunner
from tests.methods import oracles
from tests.methods.draws import drifted, landmark_ids, plan, run, statistics

FORMS = [MaxSlicedBures(), MaxSlicedBures("gaussian"), MaxSlicedBures("laplacian", 64)]
FORM_NAMES = ["linear", "kernel", "fourier"]


def expected_gaps(features, drawn, side):
    """Each row's coordinate along the oracle's slice, and the one-sided statistic under each labelling."""
    step = -1 if side == "over" else 1
    along = features @ oracles.bures(*(features[part] for part in drawn.training[::step]))[1]
    roots = np.array([[oracles.root_mean_square(along[part]) for part in pair[::step]] for pair in drawn.labellings])
    return along, roots[:, 0] - roots[:, 1]


@pytest.mark.parametrize("approximate", [False, True])
@pytest.mark.parametrize(("kernel", "width"), [(None, 4), (None, 50), ("gaussian", 4), ("laplacian", 4)])
def test_against_the_oracle(kernel, width, approximate):
    x, y = (3 * sample + 1 for sample in drifted(0, 35, 27, width))
    rows, drawn = np.vstack([x, y]), plan(x, y, 0.5, approximate=approximate)
    features = rows if kernel is None else oracles.embedding(oracles.kernel_matrix(rows, kernel))
    sides = []
    for side, own in ("over", np.arange(35, 62)), ("under", np.arange(35)):
        along, gaps = expected_gaps(features, drawn, side)
        result = run(x, y, MaxSlicedBures(kernel, side=side), approximate=approximate)
        assert_allclose(statistics(result), gaps, atol=2e-3 * np.abs(gaps).max())
        assert landmark_ids(result) == own[np.argsort(-(along[own] ** 2))[:5]].tolist()
        assert {mark.direction for mark in result.landmarks} == {side}
        sides.append(statistics(result))
    assert_allclose(statistics(run(x, y, MaxSlicedBures(kernel), approximate=approximate)), np.max(sides, axis=0))


def test_blocks_of_unequal_size():
    x, y = drifted(1, 90, 70)
    drawn = plan(x, y, 0.5, 4)
    assert len({len(a) for a, _ in drawn.labellings}) > 1
    result = run(x, y, MaxSlicedBures(side="over"), block_length=4)
    assert_allclose(statistics(result), expected_gaps(np.vstack([x, y]), drawn, "over")[1], atol=1e-3)


def test_a_callable_kernel_is_normalised_and_sees_the_users_rows():
    x, y = (5 * sample + 20 for sample in drifted(2))
    custom = MaxSlicedBures(lambda a, b: 7 * np.exp(-cdist(a, b) / 10))
    assert_allclose(
        statistics(run(x, y, custom)), statistics(run(x, y, MaxSlicedBures("laplacian", sigma=10))), atol=1e-4
    )


def test_each_side_names_its_own_rows():
    rng = np.random.default_rng(3)
    x, y = rng.normal(size=(2, 300, 6))
    x[:60, 0] += 5
    y[:60, 1] += 8
    marks = detect(x, y, method="bures").landmarks
    assert [(mark.sample, mark.direction) for mark in marks] == [("current", "over")] * 5 + [("reference", "under")] * 5
    assert max(mark.position for mark in marks) < 60


def test_a_table_shows_a_mean_shift_that_leaves_second_moments_alone():
    x, y = np.random.default_rng(4).normal(size=(2, 400, 3)) + np.reshape([-0.3, 0.3], (2, 1, 1))
    assert run(pd.DataFrame(x), pd.DataFrame(y), "bures").is_drift
    assert run(x, y, "bures", scale=True).is_drift


@pytest.mark.parametrize("method", FORMS, ids=FORM_NAMES)
@pytest.mark.parametrize("factor", [1e-20, 1e20])
def test_the_unit_does_not_matter(method, factor):
    x, y = drifted(5)
    scaled = statistics(run(factor * x, factor * y, method)) / (factor if method.kernel is None else 1)
    assert_allclose(scaled, statistics(run(x, y, method)), atol=1e-3)


@pytest.mark.parametrize("origin", [1e3, 1e12])
def test_a_distant_origin_does_not_round_away_a_change_of_spread(origin):
    x, y = np.random.default_rng(6).normal(size=(2, 400, 5))
    result = run(x + origin, y * [2, 1, 1, 1, 1] + origin, "bures")
    assert result.is_drift
    assert result.statistic == pytest.approx(0.85, abs=0.25)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", [*FORMS, MaxSlicedBures(solver="gradient")], ids=[*FORM_NAMES, "gradient"])
@pytest.mark.parametrize("value", [0, 0.1, 1e20])
def test_constant_data(method, value):
    assert run(np.full((70, 3), value), np.full((33, 3), value), method).p_value == 1
    assert run(np.full((70, 3), value), np.full((33, 3), 3 * value + 1), method).is_drift


@pytest.mark.parametrize("approximate", [False, True])
@pytest.mark.parametrize("wild", [100, 1e30])
def test_an_outlier_does_not_hide_a_drift(wild, approximate):
    x, y = drifted(7, 300, 300)
    assert not any("pulled" in warning for warning in run(x, y, "bures").warnings)
    for position in range(6):  # In either sample, and in either part of the split.
        samples = x.copy(), y.copy()
        samples[position % 2][position, position % 3] = wild
        result = run(*samples, "bures", approximate=approximate)
        assert result.is_drift
        assert any("pulled" in warning for warning in result.warnings)


@pytest.mark.slow
@pytest.mark.parametrize("method", FORMS[::2], ids=FORM_NAMES[::2])
def test_large_samples_give_one_answer_wherever_blocks_run(method, monkeypatch):
    x, y = np.random.default_rng(8).normal(size=(2, 7000, 3))
    y[:, 1] *= 1.15
    result = detect(x, y, method=method, explain=False, n_jobs=2)
    assert result.is_drift
    assert result.approximations

    def elsewhere(runner, tasks, stage):
        return (task.work(task.load()) for task in pickle.loads(pickle.dumps(tasks)))

    monkeypatch.setattr(LocalRunner, "map", elsewhere)
    assert_array_equal(statistics(detect(x, y, method=method, explain=False)), statistics(result))


def test_what_cannot_fit_is_refused():
    rows = np.zeros((50_000, 2))
    with pytest.raises(InputError, match=r"8,192 pooled rows.*n_fourier_features"):
        detect(rows, rows, method=MaxSlicedBures("gaussian"))
    with pytest.raises(InputError, match=r"budget is 100 MiB.*n_fourier_features"):
        detect(rows[:3000], rows[:3000], method=MaxSlicedBures("gaussian"), memory_budget=100 * 2**20)
    wide = np.eye(1000)
    with pytest.raises(InputError, match=r"1,000 dimensions.*memory_budget"):
        detect(wide, wide, method="bures", memory_budget=100 * 2**20)


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": "triangular"},
        {"n_fourier_features": 64},
        {"n_fourier_features": 64, "kernel": np.inner},
        {"n_fourier_features": 10**6, "kernel": "gaussian"},
        {"sigma": 1},
        {"side": "left"},
        {"split": None},
        {"solver": "newton"},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        MaxSlicedBures(**options)
