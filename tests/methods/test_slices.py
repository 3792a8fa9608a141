import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mlw_plugins import InputError, max_sliced_bures, max_sliced_frechet
from tests.methods import oracles
from tests.methods.draws import drifted


def badly_scaled(seed):
    """Scales span six powers of ten, half the problems are rotated, and some have fewer rows than columns."""
    rng = np.random.default_rng(seed)
    width = rng.integers(1, 13)
    scales = np.diag(10 ** rng.uniform(-3, 3, width))
    mixing = scales @ np.linalg.qr(rng.normal(size=(width, width)))[0] if seed % 2 else scales
    spreads, means = np.exp(rng.random() * rng.normal(size=(2, width))), rng.normal(size=(2, width)) * 3 * rng.random()
    return [(rng.normal(size=(rng.integers(3, 60), width)) * spreads[k] + means[k]) @ mixing for k in range(2)]


@pytest.mark.parametrize("solver", ["line_search", pytest.param("gradient", marks=pytest.mark.slow)])
def test_the_distance_matches_its_dual(solver):
    for seed in range(200):
        x, y = badly_scaled(seed)
        dual = max(oracles.bures(y, x)[0], oracles.bures(x, y)[0])
        assert max_sliced_bures(x, y, solver=solver, n_jobs=1).distance == pytest.approx(dual, rel=1e-3), seed


@pytest.mark.parametrize("rows", [60, 400])
def test_the_solvers_agree_in_high_dimension(rows):
    rng = np.random.default_rng(rows)
    x, y = rng.exponential(size=(2, rows, 140)) * np.geomspace(1, 1e-2, 140)
    for side in "over", "under":
        line, gradient = (max_sliced_bures(x, y, side=side, solver=name) for name in ("line_search", "gradient"))
        assert gradient.distance == pytest.approx(line.distance, rel=1e-4)
        assert abs(gradient.direction @ line.direction) > 0.999


def test_bures_is_below_frechet_is_below_wasserstein():
    for seed in range(25):
        x, y = badly_scaled(seed)
        bures, frechet = max_sliced_bures(x, y), max_sliced_frechet(x, y)
        a, b = x @ bures.direction, y @ bures.direction
        assert bures.distance == pytest.approx(abs(oracles.root_mean_square(a) - oracles.root_mean_square(b)), rel=1e-4)
        assert bures.distance <= oracles.frechet(a, b) * 1.0001
        assert oracles.frechet(a, b) <= frechet.distance * 1.0001
        a, b = x @ frechet.direction, y @ frechet.direction
        assert frechet.distance == pytest.approx(oracles.frechet(a, b), rel=1e-4)
        assert frechet.distance <= oracles.wasserstein(a, b) * 1.0001


@pytest.mark.parametrize("solver", ["line_search", "gradient"])
@pytest.mark.slow
def test_frechet_is_the_best_of_all_directions_in_the_plane(solver):
    angles = np.linspace(0, np.pi, 5000)
    circle = np.array([np.cos(angles), np.sin(angles)])
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x, y = (rng.normal(size=(30, 2)) @ rng.normal(size=(2, 2)) + rng.normal(size=2) for _ in range(2))
        best = oracles.frechet(x @ circle, y @ circle).max()
        assert max_sliced_frechet(x + 1e6, y + 1e6, solver=solver).distance == pytest.approx(best, rel=1e-4)
        assert max_sliced_frechet(x, x + np.array([3, 4]), solver=solver).distance == pytest.approx(5, rel=1e-4)


@pytest.mark.parametrize("name", ["gaussian", "laplacian"])
def test_random_features_approach_the_exact_kernel(name):
    x, y = drifted(0, 30, 30)
    features = oracles.embedding(oracles.kernel_matrix(np.vstack([x, y]), name))
    exact = max_sliced_bures(x, y, kernel=name, side="over").distance
    assert exact == pytest.approx(oracles.bures(features[30:], features[:30])[0], rel=1e-3)

    def error(count):
        options = {"kernel": name, "side": "over", "n_fourier_features": count}
        return np.mean([abs(max_sliced_bures(x, y, seed=seed, **options).distance / exact - 1) for seed in range(6)])

    coarse, fine = error(16), error(600)
    assert fine < min(coarse / 2, 0.06)


def test_sides():
    x, y = drifted(1)
    over, under = (max_sliced_bures(x, y, side=side) for side in ("over", "under"))
    assert max_sliced_bures(y, x, side="under").distance == pytest.approx(over.distance, rel=1e-5)
    assert max_sliced_bures(x, y).distance == pytest.approx(max(over.distance, under.distance))
    assert max_sliced_bures(x, 2 * x, side="under").distance == 0


@pytest.mark.parametrize(
    ("measure", "options"),
    [
        (max_sliced_frechet, {}),
        (max_sliced_bures, {}),
        (max_sliced_bures, {"kernel": "gaussian", "side": "over"}),
        (max_sliced_bures, {"kernel": "gaussian", "side": "over", "n_fourier_features": 64}),
    ],
)
@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_a_result_scores_new_rows(measure, options, form):
    x, y, new = np.random.default_rng(2).normal(size=(3, 150, 4))
    y[:40, 0] += 6
    new[:40, 0] += 6
    found = measure(form(x), form(y), **options)
    scores = found.score(form(new))
    assert found.side == "over"
    assert np.mean(np.argsort(-scores)[:40] < 40) > 0.9
    assert_allclose(found.score(form(x)), found.x_scores, rtol=1e-3, atol=1e-5)
    assert_allclose(found.score(form(y)), found.y_scores, rtol=1e-3, atol=1e-5)
    assert found.score(form(new[:0])).shape == (0,)
    assert (found.direction is None) == bool(options or form is pd.DataFrame)


def test_the_direction_is_in_the_users_columns():
    x, y = (np.insert(sample, 1, 7.0, axis=1) * 1e5 for sample in drifted(3))
    for found in max_sliced_bures(x, y), max_sliced_frechet(x, y):
        assert_allclose(found.project(y), y @ found.direction, atol=1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("measure", [max_sliced_bures, max_sliced_frechet])
def test_equal_samples_are_at_distance_zero(measure):
    for rows in np.zeros((5, 2)), np.full((5, 2), 3.0), drifted(4)[0], [[1.0, 2.0]]:
        assert measure(rows, rows).distance == pytest.approx(0, abs=1e-9)


def test_large_samples_are_read_whole():
    x, y = drifted(5, 9000, 7000, 3)
    found = max_sliced_bures(x, y)
    assert found.distance == pytest.approx(oracles.bures(y, x)[0], rel=1e-4)
    assert_allclose(found.y_scores, (y @ found.direction) ** 2, atol=1e-4)
    with pytest.raises(InputError, match="4,096 pooled rows"):
        max_sliced_bures(x, y, kernel="gaussian")


@pytest.mark.parametrize("solver", ["line_search", "gradient"])
def test_a_huge_constant_column_changes_nothing_for_frechet(solver):
    x, y = drifted(6)
    padded = (np.insert(sample, 0, 1e20, axis=1) for sample in (x, y))
    assert max_sliced_frechet(*padded, solver=solver).distance == pytest.approx(max_sliced_frechet(x, y).distance, 1e-4)
