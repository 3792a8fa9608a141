"""The default method: each component against an oracle, and what their combination promises."""

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

from mlw_plugins import MLW, Fused, detect
from mlw_plugins.methods.base import pool_kernel
from mlw_plugins.methods.fused.evidence import gather
from mlw_plugins.methods.fused.method import surprise
from mlw_plugins.methods.fused.registry import KINDS
from mlw_plugins.permutation.significance import p_value
from mlw_plugins.scans.centres import map_centres
from mlw_plugins.scans.graph import anchor_graph
from tests import naive
from tests.helpers import assert_level, clustered_pair, customers, labels_of, normal_pair, pool_of


def test_components_match_their_definitions():
    x, y = normal_pair(0, 45, 35, 3)
    pool = pool_of(x, y, n_permutations=19, approximate=False)
    found = gather(pool, pool.sketch, pool_kernel(pool, "gaussian", None))
    rows = np.vstack([x, y])[pool.ids]
    sigma, distances = naive.median_distance(rows), cdist(rows, rows)
    values = naive.kernel_matrix(rows, rows, "gaussian", sigma)
    covariance = np.cov(values, bias=True)
    covariance += 1e-4 * np.linalg.eigvalsh(covariance)[-1] * np.eye(80)
    centred = rows - np.median(rows, axis=0)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    pulled = centred / np.maximum(1, lengths / (2 * np.median(lengths)))
    links = (stats.rankdata(distances, axis=1) <= 11) & ~np.eye(80, dtype=bool)
    reaches = np.sort(distances)[:, 10]
    isolation = stats.zscore(np.log1p(reaches / np.median(reaches)))

    for labelling, current in enumerate(labels_of(pool)[:4]):
        labels = stats.zscore(current * 1.0)
        expected = {
            "mlw": naive.landmark_distances(rows[~current], rows[current], sigma=sigma).max(),
            "density": abs(isolation @ labels) / np.sqrt(80),
            "shift": np.sqrt(45 * 35 / 80)
            * np.linalg.norm(pulled[current].mean(axis=0) - pulled[~current].mean(axis=0)),
        }
        for name, value in expected.items():
            assert found[name].statistics[labelling] == pytest.approx(value, rel=2e-3), name
        # Near-ties among neighbours are broken at random, and the share's spreads are estimated.
        assert found["neighbours"].statistics[labelling] == pytest.approx(labels @ links @ labels, abs=5)
        weights = 1.0 * links + links.T + np.eye(80)
        walk = np.linalg.matrix_power(weights / weights.sum(axis=1, keepdims=True), 4)
        walk -= walk.mean(axis=0)
        share = np.max(np.abs(walk @ labels) / np.linalg.norm(walk, axis=1))
        assert found["share"].statistics[labelling] == pytest.approx(share, rel=0.12)
    assert found["mlw"].statistics[0] == detect(x, y, method=MLW(), explain=False).statistic


def test_the_cost_of_crossing_rings_matches_its_definition():
    x, y = clustered_pair(1, 90, 60, moved=6)
    pool = pool_of(x, y, n_permutations=19)
    rows, kernel, labels = pool.sketch.matrix, pool_kernel(pool, "gaussian", None), labels_of(pool)
    (around,) = map_centres(pool, rows[:4], lambda around: around, "Testing")
    found = around.quick_wasserstein(kernel, None)
    values = naive.kernel_matrix(rows[:4], rows, "gaussian", naive.median_distance(rows))
    for centre, labelling in np.ndindex(4, 3):
        order, current = np.argsort(-values[centre]), labels[labelling]
        rings, cost = np.split(order, np.unique(around.counts.inside[centre])[:-1]), 0
        for at in range(1, len(rings)):
            within = np.isin(np.arange(150), np.concatenate(rings[:at]))
            near, far = values[centre, rings[at - 1]], values[centre, rings[at]]
            share, mass = abs(within[current].mean() - within[~current].mean()), (len(near) + len(far)) / 300
            space, stride = near[-1] - far[0], (near[0] + near[-1] - far[0] - far[-1]) / 2
            cost += space**2 * max(share, share**2 / mass) + (stride**2 - space**2) * share**2 / mass
        assert found[centre, labelling] == pytest.approx(np.sqrt(cost), rel=2e-3)


def test_the_linear_forms_graph_holds_the_true_neighbours():
    pool = pool_of(*normal_pair(0, 200, 100, 4), approximate=True)
    graph, anchors = anchor_graph(pool), pool.sketch.matrix
    distances = cdist(pool.rows(pool.ids).matrix, anchors)
    np.testing.assert_array_equal(graph.node_of_row, distances.argmin(axis=1))
    np.testing.assert_allclose(graph.squared_reaches, np.sort(distances)[:, 10] ** 2, rtol=2e-3)


def test_surprise_treats_every_labelling_alike_and_tracks_the_tail():
    values = np.random.default_rng(0).gamma(6, size=5000)
    order = np.random.default_rng(1).permutation(5000)
    np.testing.assert_allclose(surprise(values[order]), surprise(values)[order])
    np.testing.assert_allclose(surprise(values), -stats.gamma(6).logsf(values), rtol=0.12, atol=0.02)


@pytest.mark.parametrize("name", KINDS)
def test_one_overwhelming_component_gives_the_smallest_p_value(name):
    rng = np.random.default_rng(0)
    for _ in range(100):
        statistics = {other: 5 + rng.gumbel(size=200) for other in KINDS}
        statistics[name][0] += 60
        fused = Fused().combine({other: surprise(values) for other, values in statistics.items()})
        assert p_value(fused[0], fused[1:]) == 1 / 200


def one_column_among_many(x, y):
    y[:30, 0] = 3.5


def flipped_pair(x, y):
    x[:, 1], y[:, 1] = np.abs(x[:, 1]) * np.sign(x[:, 0]), -np.abs(y[:, 1]) * np.sign(y[:, 0])


def wider(x, y):
    y *= 1.1


def shifted(x, y):
    y += 0.15


def tight_cluster(x, y):
    y[:24] = 0.2 * y[:24] + 0.8 * y[0]


@pytest.mark.parametrize(
    ("plant", "strongest"),
    [
        (one_column_among_many, "column"),
        (flipped_pair, "pair"),
        (wider, "density"),
        (shifted, "shift"),
        (tight_cluster, "clump"),
    ],
)
def test_each_kind_of_drift_is_found_and_its_evidence_named(plant, strongest):
    results = []
    for seed in range(5):
        x, y = normal_pair(seed, 300, 300, 40)
        plant(x, y)
        results.append(detect(x, y, seed=seed, explain=False))
    assert [result.p_value for result in results] == [1 / 200] * 5
    assert sum(strongest in list(result.components)[:3] for result in results) >= 4
    assert all(result.strongest == next(iter(result.components)) for result in results)


def test_a_callable_kernel_works():
    result = detect(*clustered_pair(0, 100, 100), method=Fused(kernel=lambda a, b: 1 / (1 + cdist(a, b))))
    assert (result.is_drift, result.landmarks[0].position < 30) == (True, True)


@pytest.mark.slow
def test_level_on_very_unequal_tables():
    p_values = []
    for seed in range(400):
        rng = np.random.default_rng(seed)
        p_values.append(
            detect(customers(rng, 150), customers(rng, 8), seed=seed, n_permutations=19, explain=False).p_value
        )
    assert_level(p_values)


@pytest.mark.slow
def test_rings_find_a_cluster_of_a_few_rows_inside_the_bulk():
    """Its rows outweigh the thin rings around them, so they must be charged for crossing several."""
    found = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        reference, current = rng.normal(size=(2, 3000, 20))
        current[:14] = rng.normal(scale=0.8, size=20) + 0.35 * current[:14]
        found.append(detect(reference, current, seed=seed, explain=False).is_drift)
    assert sum(found) >= 17
