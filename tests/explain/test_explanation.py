"""Findings, their p-values, scores and the effect size."""

import json

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import detect
from tests.helpers import assert_level, clustered_pair, customers, normal_pair

LAYOUTS = {
    "axes": 8 * np.eye(6)[:3],
    "sharing a column": np.array([[7, 7, 0, 0, 0, 0], [7, -7, 0, 0, 0, 0], [7, 0, 9, 0, 0, 0]]),
    "in a line": np.outer([4, 8, 12], np.ones(6)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_three_clusters_give_three_findings(layout):
    right = 0
    for seed in range(10):
        reference, current = normal_pair(seed, 700, 700, 6)
        current[:90] = 0.5 * current[:90] + LAYOUTS[layout].repeat(30, axis=0)
        findings = detect(reference, current, seed=seed).findings
        right += sorted((found.sample, found.position // 30) for found in findings) == [
            ("current", k) for k in range(3)
        ]
    assert right >= 9


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize(("clusters", "size"), [(10, 38), (5, 120), (3, 280)])
@pytest.mark.slow
def test_clusters_that_thin_out_the_bulk_are_each_found(wrap, clusters, size):
    right = 0
    for seed in range(5):
        reference, current = normal_pair(seed, 1000, 1000, 12)
        current[: clusters * size] += 9 * np.eye(12)[:clusters].repeat(size, axis=0)
        findings = detect(wrap(reference), wrap(current), seed=seed).findings
        right += sorted((found.sample, found.position // size) for found in findings) == [
            ("current", k) for k in range(clusters)
        ]
    assert right >= 4


@pytest.mark.parametrize(("factor", "direction"), [(0.7, "over"), (1.3, "under")])
def test_a_changed_spread_is_told_by_the_middle_and_not_by_every_tail(factor, direction):
    reference, current = normal_pair(0, 1000, 1000, 8)
    findings = detect(reference, factor * current).findings
    assert (findings[0].direction, findings[0].rule) == (direction, None)
    assert len(findings) <= 3


@pytest.mark.slow
def test_a_surplus_in_one_place_is_not_reported_as_a_shortfall_elsewhere():
    counts = [len(detect(*clustered_pair(seed, 500, 500, moved=200), seed=seed).findings) for seed in range(30)]
    assert min(counts) == 1
    assert sum(count > 1 for count in counts) <= 4


def test_no_drift_no_findings_and_honest_landmark_p_values():
    results = [detect(*normal_pair(seed, 80, 60, 3), seed=seed, method="mlw", n_permutations=39) for seed in range(200)]
    assert not any(result.findings for result in results if not result.is_drift)
    assert_level([result.landmarks[0].p_value for result in results], reached=False)
    assert np.mean([result.effect_size for result in results]) < 0.02
    calm = next(result for result in results if not result.is_drift)
    assert "Rows like" not in calm.summary()
    assert not calm.to_frame()["is_finding"].any()


def test_a_hole_is_found_from_inside():
    rng = np.random.default_rng(0)
    reference, current = rng.random((1500, 2)), rng.random((1600, 2))
    current = current[np.hypot(*(current - 0.4).T) > 0.13]
    for method in ("fused", "mlw"):
        finding = detect(reference, current, method=method, alpha=0.2).findings[0]
        assert (finding.sample, finding.direction) == ("reference", "under")
        assert np.hypot(*(finding.row - 0.4)) < 0.13


@pytest.mark.parametrize("approximate", [False, True])
def test_effect_size_is_the_share_of_a_new_segment(approximate):
    pairs = [clustered_pair(seed, 800, 800, moved=80) for seed in range(4)]
    assert np.mean([detect(*pair, approximate=approximate).effect_size for pair in pairs]) == pytest.approx(
        0.1, rel=0.15
    )


def test_effect_size_of_a_shift_approaches_total_variation_from_below():
    reference, current = normal_pair(0, 2000, 2000, 8)
    truth = 0.383  # 2 Phi(1 / 2) - 1, for a shift of length 1.
    sizes = [detect(reference, current + 8**-0.5, method=method).effect_size for method in ("fused", "mmd")]
    assert 0.9 * truth < min(sizes) <= max(sizes) < truth + 0.03


@pytest.mark.slow
def test_a_tiny_shift_in_many_rows_is_significant_but_small():
    reference, current = normal_pair(0, 50_000, 50_000, 8)
    result = detect(reference, current + 0.02, min_effect=0.05)
    assert (result.is_significant, result.is_drift, result.findings) == (True, False, [])
    assert result.effect_size < 0.03
    assert "real" in result.summary()


def test_scores_rank_the_drifted_rows_first_and_extend_to_new_rows():
    reference, current = clustered_pair(0)
    result = detect(reference, current)
    assert result.current_scores[:30].min() > max(result.current_scores[30:].max(), result.reference_scores.max())
    np.testing.assert_allclose(result.score_rows(current), result.current_scores, atol=1e-5)
    fresh = clustered_pair(1)[1]
    assert result.score_rows(fresh)[:30].mean() > 0.8 > 0.2 > result.score_rows(fresh)[30:].mean()
    np.testing.assert_array_equal(result.findings[0].contains(fresh), np.arange(300) < 30)
    assert result.score_rows(fresh[:0]).shape == result.findings[0].contains(fresh[:0]).shape == (0,)


def test_a_changed_relation_names_both_columns():
    reference, current = (pd.DataFrame(rows, columns=list("abcdefgh")) for rows in normal_pair(0, 800, 800, 8))
    reference["f"] = 0.7 * reference["c"] + 0.71 * reference["f"]
    current["f"] = -0.7 * current["c"] + 0.71 * current["f"]
    result = detect(reference, current)
    assert set(list(result.features)[:2]) == {"c", "f"}
    assert {feature.name for feature in result.findings[0].features[:2]} == {"c", "f"}


@pytest.fixture
def segment():
    rng = np.random.default_rng(0)
    reference, current = customers(rng, 900), customers(rng, 700)
    current.index = [f"customer-{k}" for k in range(700)]
    current.iloc[::10, 2] = "student"
    current["error"] = np.where(current["plan"] == "student", 0.9, 0.1)
    return reference, current


def test_a_finding_speaks_in_the_users_terms(segment):
    result = detect(*segment, describe="error")
    finding = result.findings[0]
    assert finding.row_id == f"customer-{finding.position}"
    assert (finding.row["plan"], finding.rule) == ("student", "plan is student")
    assert (finding.features[0].name, finding.features[0].inside, finding.features[0].elsewhere) == (
        "plan",
        "student",
        "basic",
    )
    assert finding.summary() == (
        f"Rows like current row {finding.position} (plan is student) are 10.0% of the current data "
        "and 0% of the reference (p = 0.005)."
    )
    (error,) = finding.described
    assert (error.current_inside, error.current_outside, error.reference_inside) == pytest.approx((0.9, 0.1, None))
    assert "error" not in result.features
    assert "error averages 0.9 in these rows and 0.1 elsewhere" in result.summary()
    assert (segment[1]["plan"].iloc[finding.current_neighbours] == "student").any()
    assert len(finding.reference_neighbours) == 5


def test_withheld_values_appear_in_no_output(segment):
    shown, hidden = (detect(*segment, describe="error", include_values=flag) for flag in (True, False))

    def outputs(result):
        return json.dumps(result.to_dict()) + result.summary() + result.to_frame().to_csv() + repr(result)

    for secret in ("student", "customer-", str(shown.findings[0].row["income"])):
        assert secret in outputs(shown)
        assert secret not in outputs(hidden)
    assert hidden.findings[0].position == shown.findings[0].position
    assert "set apart by plan" in hidden.summary()


def test_a_summary_cannot_drive_the_terminal(segment):
    reference, current = segment
    summary = detect(reference, current.replace("student", "a\x1b[2J\nb"), exclude="error").summary()
    assert "a\\x1b[2J\\nb" in summary
    assert "\x1b" not in summary


def test_landmarks_point_at_the_users_rows_through_preprocess():
    rng = np.random.default_rng(0)
    reference, current = (["x" * length for length in rng.integers(5, 40, 200)] for _ in range(2))
    current[50:80] = ["?" * length for length in rng.integers(5, 40, 30)]
    result = detect(reference, current, preprocess=lambda texts: [[text.count("x"), text.count("?")] for text in texts])
    assert set(result.findings[0].row) == {"?"}
    assert result.findings[0].contains(["?" * 20, "x" * 20]).tolist() == [True, False]
