"""MLW against a naive oracle and against POT, and its properties as a distance."""

import numpy as np
import ot
import pytest
from scipy.spatial.distance import cdist

from mlw_plugins import MLW, detect, mlw_distance
from mlw_plugins.methods.base import pool_kernel
from mlw_plugins.methods.mlw import landmark_distances
from tests import naive
from tests.helpers import clustered_pair, labels_of, normal_pair, pool_of, tied_pair

SIZES = [(40, 40), (53, 17), (12, 61), (1, 30)]


def pooled_position(landmark, m):
    return landmark.position + m * (landmark.sample in ("current", "y"))


@pytest.mark.parametrize("p", [1, 1.5, 2, 3])
@pytest.mark.parametrize("kernel", ["gaussian", "laplacian", "triangular"])
@pytest.mark.parametrize("make", [normal_pair, tied_pair])
@pytest.mark.parametrize(("m", "n"), SIZES)
def test_statistic_and_landmark_match_the_oracle(p, kernel, make, m, n):
    x, y = make(m + n, m, n, 3)
    expected = naive.landmark_distances(x, y, p, kernel)
    result = detect(x, y, method=MLW(p=p, kernel=kernel), explain=False)
    assert result.statistic == pytest.approx(expected.max(), rel=1e-4)
    assert expected[pooled_position(result.landmarks[0], m)] == pytest.approx(expected.max(), rel=1e-4)


@pytest.mark.parametrize("p", [1, 2, 3])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("make", [normal_pair, tied_pair])
@pytest.mark.parametrize(("m", "n"), SIZES[:3])
def test_distance_matches_the_oracle_and_pot(p, weighted, make, m, n):
    x, y = make(p, m, n, 4)
    rng = np.random.default_rng(m)
    a, b = (rng.integers(4, size=size) * rng.random(size) if weighted else np.ones(size) for size in (m, n))
    found = mlw_distance(x, y, p=p, sigma=1.3, x_weights=a if weighted else None, y_weights=b if weighted else None)
    values = naive.kernel_matrix(np.vstack([x, y]), np.vstack([x, y]), "gaussian", 1.3)
    by_pot = np.array([ot.wasserstein_1d(row[:m], row[m:], a / a.sum(), b / b.sum(), p=p) for row in values]) ** (1 / p)
    for expected in (by_pot, naive.landmark_distances(x, y, p, "gaussian", 1.3, a, b)):
        np.testing.assert_allclose(np.concatenate([found.x_distances, found.y_distances]), expected, rtol=1e-4)
        assert expected[pooled_position(found, m)] == pytest.approx(found.distance, rel=1e-4)
    np.testing.assert_array_equal(found.landmark, np.vstack([x, y])[pooled_position(found, m)])


@pytest.mark.parametrize(("m", "n"), [(30, 30), (41, 14)])
def test_every_permutation_matches_the_oracle(m, n):
    x, y = normal_pair(1, m, n, 2)
    result = detect(x, y, method="mlw", n_permutations=40, explain=False)
    pool = pool_of(x, y, n_permutations=40)
    rows = np.vstack([x, y])[pool.ids]
    expected = [naive.landmark_distances(rows[~current], rows[current]).max() for current in labels_of(pool)]
    np.testing.assert_allclose([result.statistic, *result.null_distribution], expected, rtol=1e-4)


def test_split_test_chooses_on_one_part_and_measures_on_the_other():
    x, y = normal_pair(2, 60, 44, 3)
    result = detect(x, y, method=MLW(split=0.5, sigma=2), explain=False)
    rows = np.vstack([x, y])
    training, held_out = pool_of(x, y).split(0.5)
    assert (len(training), len(held_out)) == (52, 52)

    def seen_from(centres, part):
        first, second = rows[part.ids[~part.is_current]], rows[part.ids[part.is_current]]
        return naive.landmark_distances(first, second, sigma=2, centres=rows[centres])

    best = training.ids[np.argmax(seen_from(training.ids, training))]
    assert pooled_position(result.landmarks[0], 60) == best
    assert result.statistic == pytest.approx(seen_from([best], held_out)[0], rel=1e-4)


def test_a_callable_kernel_is_normalised_and_sees_the_users_units():
    x, y = normal_pair(3, 40, 25, 3)
    x, y = 50 * x + 7, 60 * y + 7

    def unnormalised(a, b):
        return np.outer(1 + a[:, 0] ** 2, 1 + b[:, 0] ** 2) * np.exp(-cdist(a, b) / 80)

    expected = naive.landmark_distances(x, y, 2, "laplacian", 80).max()
    assert detect(x, y, method=MLW(kernel=unnormalised)).statistic == pytest.approx(expected, rel=1e-4)
    assert mlw_distance(x, y, kernel=unnormalised).distance == pytest.approx(expected, rel=1e-4)


def test_several_bandwidths_average_their_kernels():
    x, y = normal_pair(4, 30, 20, 2)
    values = sum(naive.kernel_matrix(np.vstack([x, y]), np.vstack([x, y]), "gaussian", s) for s in (0.5, 3)) / 2
    expected = max(naive.wasserstein(row[:30], row[30:], 2) for row in values)
    assert detect(x, y, method=MLW(sigma=[0.5, 3])).statistic == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("p", "sigma"), [(60, 2.0), (2, 1e4)])
def test_extreme_settings_lose_no_precision(p, sigma):
    x, y = normal_pair(5, 30, 20, 2)
    expected = naive.landmark_distances(x, y, p, sigma=sigma).max()
    assert detect(x, y, method=MLW(p=p, sigma=sigma)).statistic == pytest.approx(expected, rel=1e-4)
    assert mlw_distance(x, y, p=p, sigma=sigma).distance == pytest.approx(expected, rel=1e-4)


def test_one_huge_value_spoils_no_other_distance():
    x, y = normal_pair(6, 40, 40, 3)
    x[:5] += 1e4
    y[3, 1] = 1e7
    expected = naive.landmark_distances(x, y, kernel="laplacian")
    found = mlw_distance(x, y, kernel="laplacian")
    np.testing.assert_allclose(np.concatenate([found.x_distances, found.y_distances])[5:], expected[5:], rtol=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_symmetry(seed):
    x, y = normal_pair(seed, 25, 35, 3)
    assert mlw_distance(x, y).distance == pytest.approx(mlw_distance(y, x).distance, rel=1e-5)


@pytest.mark.parametrize("p", [1, 2, 3])
@pytest.mark.parametrize("seed", range(8))
def test_triangle_inequality_on_fixed_candidates(seed, p):
    rng = np.random.default_rng(seed)
    support = rng.normal(size=(30, 2))
    a, b, c = rng.dirichlet(np.full(30, 0.3), size=3)

    def distance(first, second):
        return mlw_distance(support, support, p=p, sigma=1, x_weights=first, y_weights=second).distance

    assert distance(a, a) == 0
    assert 0 < distance(a, c) <= distance(a, b) + distance(b, c) + 1e-6


@pytest.mark.parametrize("p", [1, 2, 3])
@pytest.mark.parametrize("make", [clustered_pair, tied_pair])
def test_linear_form_is_close_to_the_exact_distance(p, make):
    x, y = make(7, 2500, 1500, 2)
    y[:300] += 1
    exact, linear = (pool_of(x, y, approximate=flag, n_permutations=19) for flag in (False, True))
    centres, kernel = exact.sketch.matrix[:20], pool_kernel(exact, "gaussian", None)
    observed = [landmark_distances(pool, centres, kernel, p)[:, 0] for pool in (exact, linear)]
    np.testing.assert_allclose(observed[1], observed[0], rtol=0.15)
