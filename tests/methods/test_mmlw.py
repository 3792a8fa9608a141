import numpy as np
import pytest
from numpy.testing import assert_allclose

from mlw_plugins import MMLW, InputError
from mlw_plugins.methods.mmlw import count_by_knee
from tests.methods import oracles
from tests.methods.draws import drifted, landmark_ids, plan, run, statistics


def choose(x, y, count, p=2):
    """The plan, every row's kernel values at the oracle's landmarks, their positions and their distances."""
    kernel, drawn = oracles.kernel_matrix(np.vstack([x, y])), plan(x, y, 0.5)
    (a, b), candidates = drawn.training, np.concatenate(drawn.training)
    distances = np.array([oracles.wasserstein(kernel[z, a], kernel[z, b], p) for z in candidates])
    chosen = oracles.greedy(kernel[np.ix_(candidates, candidates)], distances, count)
    return drawn, kernel[:, candidates[chosen]], candidates[chosen].tolist(), distances[chosen]


@pytest.mark.parametrize(("seed", "p", "n"), [(0, 2, 35), (1, 1, 45), (2, 3, 20)])
def test_greedy_choice_and_summed_distances(seed, p, n):
    x, y = drifted(seed, n=n)
    drawn, values, ids, distances = choose(x, y, 6, p)
    result = run(x, y, MMLW(6, p=p))
    assert landmark_ids(result) == ids
    assert_allclose([mark.score for mark in result.landmarks], distances, rtol=1e-4)
    expected = [sum(oracles.wasserstein(v[a], v[b], p) for v in values.T) for a, b in drawn.labellings]
    assert_allclose(statistics(result), expected, rtol=1e-4)


@pytest.mark.parametrize("count", [1, 6])
def test_mean_embedding_statistic(count):
    x, y = drifted(3)
    drawn, values, _, _ = choose(x, y, count)
    expected = [oracles.hotelling(values[a], values[b]) for a, b in drawn.labellings]
    assert_allclose(statistics(run(x, y, MMLW(count, statistic="me"))), expected, rtol=1e-3, atol=1e-5)


def test_counts_by_knee_and_by_power():
    knees, powers = set(), set()
    for seed in range(8):
        x, y = drifted(seed)
        drawn, values, ids, distances = choose(x, y, 12)
        knee = oracles.count_at_knee(distances)
        power = oracles.count_with_most_power(*(values[part] for part in drawn.training))
        assert landmark_ids(run(x, y, MMLW("knee", max_landmarks=12))) == ids[:knee]
        assert landmark_ids(run(x, y, MMLW("power", max_landmarks=12))) == ids[:power]
        knees.add(knee)
        powers.add(power)
    assert min(len(knees), len(powers)) > 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("distances", "count"),
    [([9, 9, 9, 1, 1, 1, 1, 1], 3), ([1] * 6, 6), ([1, 2, 3, 4, 5], 5), ([3, 1], 2), ([3, 0, 0], 1), ([0, 0, 0], 1)],
)
def test_the_knee_is_a_count_and_may_be_absent(distances, count):
    assert count_by_knee(np.array(distances, dtype=float)) == count


@pytest.mark.parametrize("n_landmarks", [10, "knee", "power"])
@pytest.mark.parametrize("statistic", ["wasserstein", "me"])
def test_duplicate_rows_are_chosen_once(n_landmarks, statistic):
    x, y = np.eye(3)[np.repeat([0, 1, 2], [60, 20, 20])], np.eye(3)[np.repeat([0, 1, 2], [15, 20, 65])]
    result = run(x, y, MMLW(n_landmarks, statistic=statistic))
    rows = [tuple(mark.row) for mark in result.landmarks]
    assert result.is_drift
    assert len(set(rows)) == len(rows)
    assert n_landmarks != 10 or len(rows) == 3


def test_singular_covariance():
    """Kernel values at two distinct rows add up to a constant, and the samples hardly overlap."""
    x, y = np.repeat([0.0, 1], [38, 2]), np.repeat([0.0, 1], [2, 38])
    result = run(x, y, MMLW(2, statistic="me", sigma=1))
    values = np.exp(-(np.subtract.outer(np.append(x, y), [0, 1]) ** 2) / 2)
    expected = [oracles.hotelling(values[a], values[b]) for a, b in plan(x, y, 0.5).labellings]
    assert_allclose(statistics(result), expected, rtol=1e-3, atol=1e-6)
    assert run(np.zeros(40), np.ones(40), MMLW(2, statistic="me")).is_drift
    assert run(np.ones(40), np.ones(40), MMLW(2, statistic="me")).p_value == 1


@pytest.mark.parametrize("options", [{"n_landmarks": 0}, {"n_landmarks": "best"}, {"statistic": "t"}, {"split": None}])
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        MMLW(**options)
