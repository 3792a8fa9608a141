"""The default test's evidence from subgroups, residuals, rare values and clumps: oracles, invariances and power."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from scipy.spatial.distance import cdist

from mlw_plugins import Fused, detect
from mlw_plugins.methods.base import pool_kernel
from mlw_plugins.methods.fused.evidence import gather
from mlw_plugins.scans.candidates import choose_candidates
from mlw_plugins.scans.centres import map_centres
from mlw_plugins.scans.features import WEIGHTS
from mlw_plugins.scans.residuals import misfits, scan_residuals
from mlw_plugins.scans.rules import choose_rules
from mlw_plugins.scans.subgroups import pool_features
from tests import naive
from tests.helpers import assert_level, customers, labels_of, normal_pair, pool_of


def trips(rng, size, others=0):
    """Fares that follow the distance on 80 routes. The first ``others`` rows are on routes of their own."""
    lengths = np.random.default_rng(0).integers(200, 2500, 80)
    distance = rng.choice(lengths, size, p=special.softmax(-np.arange(80) / 15))
    distance[:others] += rng.integers(1, 9, others)
    fare = 30 + distance / 10 + rng.normal(scale=8, size=size)
    return pd.DataFrame({"distance": distance, "fare": fare, "seat": rng.choice(["aisle", "window", "middle"], size)})


def evidence_of(pool):
    return gather(pool, choose_candidates(pool), pool_kernel(pool, "gaussian", None))


def summed(ratios):
    return np.logaddexp(0, np.where(ratios > 0, 0.8, -0.48) * ratios - 3.75).sum()


def signed_ratios(sets, current):
    signs = [np.sign(np.sum(inside & current) - inside.sum() * current.mean()) for inside in sets]
    return np.array([naive.log_likelihood_ratio(inside, current) for inside in sets]) * signs


def test_features_match_their_definitions():
    rng = np.random.default_rng(1)
    tables = trips(rng, 150), trips(rng, 100)
    pool = pool_of(*tables, n_permutations=19)
    rows, features = pd.concat(tables).iloc[pool.ids], pool_features(pool)
    found, values = features.of(pool.sketch), pool.sketch.matrix[:, :2].astype(float)
    ranks = (stats.rankdata(values, axis=0) - 0.5) / 250 - 0.5
    standard = stats.zscore(values)
    residuals = standard @ np.linalg.inv(np.corrcoef(values.T) + 0.003 * np.eye(2))
    residuals -= np.median(residuals, axis=0)
    residuals /= np.median(np.abs(residuals), axis=0)
    counts = rows["distance"].map(rows["distance"].value_counts()).to_numpy()
    expected = {
        "value": values,
        "spread": ranks**2,
        "residual": residuals / (1.5 + np.abs(residuals)),
        "misfit": np.log1p(np.abs(residuals)),
        "rarity": 1 / (counts[:, None] + 5),
        "rank": ranks,
    }
    for name, own in expected.items():
        # Ranks are read off a grid, on which near values tie.
        np.testing.assert_allclose(found[:, features.spans[name]], WEIGHTS[name] * stats.zscore(own), atol=0.1)
    seats = pd.get_dummies(rows["seat"], dtype=float)
    flags = ((seats - seats.mean()) / np.sqrt(seats.var(ddof=0) + 0.03)).to_numpy()
    np.testing.assert_allclose(np.sort(found[:, features.spans["flag"]]), np.sort(flags), atol=1e-4)


@pytest.mark.parametrize("approximate", [False, True])
def test_components_match_their_definitions(approximate):
    rng = np.random.default_rng(2)
    pool = pool_of(trips(rng, 110), trips(rng, 70, 12), n_permutations=19, approximate=approximate)
    found, features, rows = evidence_of(pool), pool_features(pool), pool.rows(pool.ids)
    matrix, conditions = features.of(rows).astype(float), choose_rules(pool)[0]
    scan = scan_residuals(pool, features)

    def members(rules, readings):
        cells = readings[:, rules.column].T
        return np.where(
            np.isnan(rules.low)[:, None],
            np.isnan(cells),
            (cells >= rules.low[:, None]) & (cells <= rules.high[:, None]),
        )

    for labelling, current in enumerate(labels_of(pool)[:3]):
        labels = stats.zscore(current * 1.0) / np.sqrt(180)
        gaps = stats.zscore(matrix).T @ labels
        (rare,) = gaps[features.spans["rarity"]]
        tails = signed_ratios(members(scan.conditions, misfits(features, rows)), current)
        far = tails[scan.is_distance]
        expected = {
            "ranks": np.linalg.norm(gaps[features.spans["rank"]]),
            "rarity": np.logaddexp(2.5 * rare, -2.5 * rare - 1.5),
            "many_columns": summed(signed_ratios(members(conditions, rows.readings), current)),
            "residuals": summed(tails[~scan.is_distance]),
            "outliers": special.logsumexp(np.maximum(far, -far - 1.5)),
        }
        for name, last, ridge in (("subgroup", "rarity", 1.5), ("faint_subgroup", "flag", 0.05)):
            own = matrix[:, : features.spans[last].stop]
            alike = own @ np.linalg.solve(own.T @ own / 180 + ridge * np.eye(own.shape[1]), own.T)
            scores = [np.delete(alike[row], row) @ np.delete(labels, row) for row in range(180)]
            expected[name] = np.maximum(scores / np.sqrt(np.mean(alike**2)) - 0.3, 0) @ labels
        for name, value in expected.items():
            assert found[name].statistics[labelling] == pytest.approx(value, rel=2e-3, abs=1e-3), name


def test_clumps_match_their_definition():
    x, y = normal_pair(3, 100, 100, 8)
    y[:9] = 0.2 * y[:9] + 0.8
    pool = pool_of(x, y, n_permutations=19)
    rows, balls = pool.sketch.matrix.astype(float), []
    rings = np.concatenate(list(map_centres(pool, pool.sketch.matrix, lambda around: around.counts.inside, "Testing")))
    for squared, sizes in zip(cdist(rows, rows, "sqeuclidean"), rings, strict=True):
        radii, options = np.sort(squared), []
        for size in sizes[(sizes >= 6) & (sizes <= 48)]:
            wider = sizes[sizes >= 3 * size][0]
            tightness = -np.log(radii[size - 1] / radii[wider - 1] + 0.01) / np.log(wider / size) * np.log(size)
            options.append((tightness, squared <= radii[size - 1]))
        balls.append(max(options, key=lambda option: option[0]))
    tightest = [inside for _, inside in sorted(balls, key=lambda ball: -ball[0])[:16]]
    assert sorted(pool.ids[tightest[0]]) == list(range(100, 109))
    for current, found in zip(labels_of(pool)[:3], evidence_of(pool)["clump"].statistics, strict=False):
        ratios = [naive.log_likelihood_ratio(inside, current) for inside in tightest]
        assert found == pytest.approx(special.logsumexp(ratios, b=1 / np.arange(1, 17)), abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_the_evidence_does_not_depend_on_a_columns_unit(seed):
    x, y = normal_pair(seed, 120, 90, 4)
    units = np.array([1, 12, 0.1, 5])  # Beyond 300-fold, an array is scaled.
    plain, scaled = (evidence_of(pool_of(x * unit + 3, y * unit + 3, n_permutations=19)) for unit in (1, units))
    for name in ("subgroup", "faint_subgroup", "ranks", "outliers"):
        np.testing.assert_allclose(scaled[name].statistics, plain[name].statistics, rtol=0.03, atol=0.03, err_msg=name)


def test_rounding_makes_no_rare_values():
    rng = np.random.default_rng(0)
    reference, current = (trips(rng, 400).assign(distance=lambda rows: rows["distance"] / 10) for _ in range(2))
    rounded = current.assign(distance=current["distance"] * 3 / 7 / 3 * 7)
    assert (rounded["distance"] != current["distance"]).mean() > 0.2
    first, second = (detect(reference, rows, explain=False).components["rarity"] for rows in (current, rounded))
    assert first == pytest.approx(second, abs=1e-3)


def new_routes(rng):
    return trips(rng, 400), trips(rng, 400, 45)


def surcharge(rng):
    reference, current = trips(rng, 400), trips(rng, 400)
    current.loc[:44, "fare"] += 22
    return reference, current


def few_with_a_trait(rng):
    """Eight factors drive 40 columns, and 25 rows lie a little off their span."""
    loadings = rng.normal(size=(8, 40))
    reference, current = rng.normal(size=(2, 300, 8)) @ loadings + rng.normal(scale=0.5, size=(2, 300, 40))
    current[:25] += rng.normal(scale=1.0, size=40)
    return reference, current


def wild_tails(rng):
    reference, current = rng.standard_t(1.2, (2, 300, 8))
    return reference, current + 0.22 * rng.choice([-1, 1], 8)


class OnDistancesAndRules(Fused):
    def combine(self, surprises):
        kept = ("mlw", "shift", "density", "neighbours", "share", "column", "pair")
        return super().combine({name: surprises[name] for name in kept})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "mixed_in"), [(new_routes, 45), (surcharge, 45), (few_with_a_trait, 25), (wild_tails, None)]
)
def test_power_where_distances_and_rules_have_little(make, mixed_in):
    pairs = [make(np.random.default_rng(seed)) for seed in range(20)]
    results = [detect(*pair, explain=False) for pair in pairs]
    found = sum(result.is_drift for result in results)
    without = sum(detect(*pair, method=OnDistancesAndRules(), explain=False).is_drift for pair in pairs)
    assert found >= max(14, without + 4)
    if mixed_in:
        firsts = [result.landmarks[0] for result in results]
        assert sum(first.sample == "current" and first.position < mixed_in for first in firsts) >= 12


@pytest.mark.slow
def test_level_with_tied_residuals_in_the_linear_form():
    """Each block holds one sample, so rounding that differs by block would show as drift."""
    p_values = []
    for seed in range(120):
        rng = np.random.default_rng(seed)
        tables = (
            customers(rng, size).assign(age=lambda rows: rows["age"] // 30, income=lambda rows: rows["age"] * 0.1)
            for size in (120, 12)
        )
        p_values.append(detect(*tables, seed=seed, n_permutations=19, approximate=True, explain=False).p_value)
    assert_level(p_values, reached=False)


def test_the_linear_form_has_a_candidate_in_a_cluster_of_fewer_rows_than_the_covers_neighbours():
    x, y = normal_pair(0, 2500, 2500, 12)
    centres = np.random.default_rng(1).normal(scale=0.7, size=(4, 12))
    y[:24] = centres.repeat(6, axis=0) + 0.1 * y[:24]
    ids = choose_candidates(pool_of(x, y, approximate=True, n_permutations=19)).ids - 2500
    assert set(ids[(ids >= 0) & (ids < 24)] // 6) == {0, 1, 2, 3}
