"""``model``: the metric without labels and with them, what is admitted, and what each finding costs."""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from mlw_plugins import Detector, InputError, MissingExtraError, Model, detect, load, monitor, save
from tests.helpers import loans

MODEL = Model("score", "repaid")
CAVEAT = "cannot see a changed relation"


def accuracy(rows):
    return ((rows["score"] > 0.5) == rows["repaid"]).mean()


def impact_of(reference, current, model=MODEL, **options):
    return detect(reference, current, model=model, explain=False, **options).impact


@pytest.fixture(scope="module")
def younger():
    reference, current = loans(0, 4000), loans(1, 4000, young=0.5)
    return reference, current, detect(reference, current.drop(columns="repaid"), model=MODEL)


def test_a_harmful_change_of_mix_is_estimated_without_labels(younger):
    reference, current, result = younger
    impact = result.impact
    assert (impact.metric, impact.reference, impact.realised) == ("accuracy", pytest.approx(accuracy(reference)), None)
    assert impact.interval[0] < accuracy(current) < impact.interval[1] < impact.interval[0] + 0.08
    assert (impact.is_harmful, impact.relation_p_value) == (True, None)
    assert impact.uncovered_share < 0.005  # In a region that grew fivefold, a few top ranks are all current by chance.
    assert set(result.column_tests) == {"age", "income", "signal", "score"}
    assert all(CAVEAT in text for text in (result.summary(), result._repr_html_(), json.dumps(impact.to_dict())))


def test_the_findings_costs_and_the_remainder_add_up(younger):
    reference, current, result = younger
    finding, impact = result.findings[0], result.impact
    assert sum(f.impact for f in result.findings) + impact.remainder == pytest.approx(
        impact.estimated - impact.reference
    )
    assert finding.impact < 2 / 3 * impact.change
    assert finding.performance[1] == pytest.approx(accuracy(current[finding.contains(current)]), abs=0.04)
    assert f"that costs {-100 * finding.impact:.1f} points of accuracy" in finding.summary()

    labelled = detect(reference, current, model=MODEL).findings[0]
    parts = [rows[labelled.contains(rows)] for rows in (reference, current)]
    before, now = (len(part) / 4000 * (accuracy(part) - accuracy(reference)) for part in parts)
    assert labelled.impact == pytest.approx(now - before)
    assert labelled.performance == pytest.approx(tuple(map(accuracy, parts)))


def test_drift_that_does_no_harm_does_not_page_on_harm():
    reference, current = loans(0, 4000), loans(1, 4000).drop(columns="repaid")
    result = detect(reference, current.assign(income=current["income"] + 0.4), model=MODEL, alarm_on="harm")
    assert (result.is_drift, result.impact.is_harmful, result.is_alarm) == (True, False, False)
    assert result.summary().startswith("No harm to the model is expected")
    assert impact_of(reference, current, Model("score", "repaid", tolerance=0.001)).is_harmful is None


@pytest.mark.slow
def test_intervals_cover_and_the_estimate_beats_assuming_no_change():
    errors, covered = [], 0
    for seed in range(40):
        current = loans(2 * seed + 1, 1000, young=0.4)
        impact = impact_of(loans(2 * seed, 1000), current.drop(columns="repaid"), alpha=0.1)
        errors.append([abs(value - accuracy(current)) for value in (impact.estimated, impact.reference)])
        covered += impact.interval[0] <= accuracy(current) <= impact.interval[1]
        assert impact.interval[1] - impact.interval[0] < 0.2
    assert covered >= 33
    assert np.mean(errors, axis=0)[0] < np.mean(errors, axis=0)[1] / 4


def test_an_overconfident_model_is_recalibrated_and_the_features_add_what_the_score_lacks():
    reference, current = (
        rows.assign(score=1 / (1 + np.exp(-9 * rows["signal"]))) for rows in (loans(0, 4000), loans(1, 4000, 0.6))
    )
    assert impact_of(reference, current.drop(columns="repaid")).estimated == pytest.approx(accuracy(current), abs=0.04)
    assert accuracy(reference) - accuracy(current) > 0.12


def test_with_no_target_the_probabilities_are_trusted_and_that_is_said():
    reference, current = (rows.drop(columns="repaid") for rows in (loans(0), loans(1, young=0.5)))
    result = detect(reference, current, model=Model("score"), explain=False)
    assert result.impact.estimated == pytest.approx(np.maximum(current["score"], 1 - current["score"]).mean())
    assert "no-target" in [warning.code for warning in result.warnings]


@pytest.mark.parametrize("share", [0.03, 0.3, 1.0])
@pytest.mark.slow
def test_uncovered_rows_widen_the_interval_and_are_never_called_harmless(share):
    reference, current = loans(0, 3000), loans(1, 3000)
    is_new = np.arange(3000) < share * 3000
    current = current.assign(
        income=current["income"] + 20 * is_new, repaid=current["repaid"].mask(is_new, (current["score"] < 0.5) * 1)
    )
    result = detect(
        reference,
        current.drop(columns="repaid"),
        model=Model("score", "repaid", tolerance=0.1),
        alarm_on="harm",
        explain=False,
    )
    assert result.impact.uncovered_share == pytest.approx(share, abs=0.01)
    assert result.impact.interval[0] <= accuracy(current) + 0.01
    assert result.impact.is_harmful is None
    assert result.is_alarm == (share > 0.1)
    assert "unlike any in the reference" in result.summary()

    labelled = impact_of(reference, current)
    assert labelled.causes["new_regions"] == pytest.approx(-share * accuracy(reference), abs=0.01)
    assert sum(labelled.causes.values()) == pytest.approx(accuracy(current) - accuracy(reference))


def test_labels_show_a_changed_relation_and_where_errors_grew():
    reference, current = loans(0, 4000), loans(1, 4000, young=0.3, flipped=0.4)
    result = detect(reference, current, model=MODEL)
    impact, unchanged = result.impact, accuracy(loans(1, 4000, young=0.3))
    assert impact.realised == pytest.approx(accuracy(current))
    assert impact.estimated == impact_of(reference, current.drop(columns="repaid")).estimated
    assert (impact.relation_p_value, impact.is_harmful) == (0.005, True)
    assert impact.causes == pytest.approx(
        {"mix": unchanged - impact.reference, "relation": impact.realised - unchanged, "new_regions": 0}, abs=0.02
    )
    inside = impact.findings[0].contains(current)
    assert np.mean(inside == (current["income"] > 0.8)) > 0.85
    assert impact.findings[0].performance[1] == pytest.approx(accuracy(current[inside]))
    assert "Errors grew in rows like current row" in result.summary()


def test_harm_with_no_drift_pages_unless_only_drift_should():
    reference, current = loans(0, 3000), loans(0, 3000, flipped=0.6)
    results = [detect(reference, current, model=MODEL, **choice) for choice in ({"alarm_on": "drift"}, {})]
    assert [(r.is_drift, r.is_alarm, r.findings, len(r.impact.findings) > 0) for r in results] == [
        (False, False, [], True),
        (False, True, [], True),
    ]
    assert results[1].summary().startswith("The model is harmed")
    assert results[1].plot().axes


@pytest.mark.slow
def test_a_changed_mix_is_seldom_taken_for_a_changed_relation():
    p_values = np.array(
        [impact_of(loans(2 * s, 700), loans(2 * s + 1, 700, young=0.5)).relation_p_value for s in range(50)]
    )
    assert np.count_nonzero(p_values <= 0.05) <= 7
    assert np.count_nonzero(p_values <= 0.5) >= 14


def test_labels_that_come_early_for_easy_rows_do_not_hide_the_harm():
    reference, current = loans(0, 4000), loans(1, 4000, young=0.5)
    is_known = current["age"] > 45
    impact = impact_of(reference, current.assign(repaid=current["repaid"].where(is_known)))
    assert (impact.realised, impact.labelled_share) == pytest.approx((accuracy(current[is_known]), is_known.mean()))
    assert impact.realised > impact.reference
    assert impact.realised_interval[0] < accuracy(current) < impact.realised_interval[1]
    assert impact.is_harmful is True
    few = impact_of(reference, current.assign(repaid=current["repaid"].where(current.index < 5)))
    assert (few.realised_interval, "too few to judge by" in few.summary()) == (None, True)


def animals(seed, hard):
    rng = np.random.default_rng(seed)
    is_hard = rng.random(2500) < hard
    scores = np.array([rng.dirichlet(np.full(3, 5 if each else 0.15)) for each in is_hard])
    truth = np.array(["cat", "dog", "emu"])[(rng.random((2500, 1)) > scores.cumsum(axis=1)).sum(axis=1).clip(max=2)]
    return pd.DataFrame(scores, columns=["p_cat", "p_dog", "p_emu"]).assign(
        blur=is_hard + 0.2 * rng.normal(size=2500), animal=truth
    )


@pytest.mark.parametrize("metric", ["roc_auc", "f1", "log_loss"])
def test_several_classes(metric):
    reference, current = animals(0, 0.15), animals(1, 0.6)
    impact = impact_of(reference, current, Model(["p_emu", "p_cat", "p_dog"], "animal", metric))
    scores = current.filter(like="p_")
    truth = {
        "roc_auc": metrics.roc_auc_score(current["animal"], scores, multi_class="ovr"),
        "f1": metrics.f1_score(current["animal"], scores.idxmax(axis=1).str[2:], average="macro"),
        "log_loss": metrics.log_loss(current["animal"], scores),
    }[metric]
    assert impact.realised == pytest.approx(truth)
    assert abs(impact.estimated - truth) < abs(impact.reference - truth) / 4
    assert impact.is_harmful is True


@pytest.mark.parametrize("metric", [None, "rmse"])
def test_a_regression_whose_errors_depend_on_the_features(metric):
    def houses(seed, large):
        rng = np.random.default_rng(seed)
        rooms = np.where(rng.random(3000) < large, 8, 3) + rng.integers(2, size=3000)
        return pd.DataFrame(
            {"rooms": rooms, "guess": 5e4 * rooms, "price": rooms * (5e4 + 2e3 * rng.normal(size=3000))}
        )

    reference, current = houses(0, 0.15), houses(1, 0.6)
    impact, errors = impact_of(reference, current, Model("guess", "price", metric)), current["price"] - current["guess"]
    assert impact.realised == pytest.approx(np.sqrt(np.mean(errors**2)) if metric else errors.abs().mean())
    assert impact.estimated == pytest.approx(impact.realised, rel=0.08)
    assert (impact.metric, impact.is_harmful, impact.tolerance) == (metric or "mae", True, 0.1 * impact.reference)


def test_labels_are_one_class_however_they_are_spelt():
    reference, current = loans(0, 400), loans(1, 400)
    expected = impact_of(reference, current, Model("score", "repaid", "recall")).to_dict()
    for before, now, positive in (
        (bool, str, None),
        (float, "Int64", None),
        ({0: "No", 1: "Yes"}, {0: " no", 1: "YES"}, None),
        ({0: "owing", 1: "clear"},) * 2 + ("clear",),
    ):
        tables = [
            t.assign(repaid=t["repaid"].map(how) if isinstance(how, dict) else t["repaid"].astype(how))
            for t, how in ((reference, before), (current, now))
        ]
        assert impact_of(*tables, Model("score", "repaid", "recall", positive=positive)).to_dict() == expected
    assert impact_of(*tables, Model("score", "repaid", "recall")).to_dict() == expected  # The reference shows which.
    mixed_up = detect(*tables, model=Model("score", "repaid", positive="owing"), explain=False)
    assert "worse-than-chance" in [warning.code for warning in mixed_up.warnings]


def test_decisions_come_from_a_threshold_or_a_column_or_are_the_prediction():
    reference, current = (rows.assign(approved=rows["score"] >= 0.8) for rows in (loans(0, 400), loans(1, 400)))
    truth = metrics.precision_score(current["repaid"], current["approved"])
    for model, unused in (
        (Model("score", "repaid", "precision", decision=0.8), "approved"),
        (Model("score", "repaid", "precision", decision="approved"), ()),
        (Model("approved", "repaid", "precision"), "score"),
    ):
        assert impact_of(reference, current, model, exclude=unused).realised == pytest.approx(truth)


def test_rows_with_no_prediction_are_counted_and_left_out():
    reference, current = loans(0, 400), loans(1, 400)
    result = detect(reference, current.assign(score=current["score"].where(current.index >= 30)), model=MODEL)
    assert result.impact.realised == pytest.approx(accuracy(current[30:]))
    assert any("30 rows of the current data have no prediction" in text for text in result.warnings)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Model("scroe", "repaid"), "No column 'scroe'"),
        (lambda: Model("score", "paid"), "No column 'paid' in the reference"),
        (lambda: Model("signal", "repaid"), "outside 0 to 1"),
        (lambda: Model("score", "age", "f1"), "One probability tells two classes apart"),
        (lambda: Model("age", "repaid", "roc_auc"), "needs probabilities"),
        (lambda: Model("income", metric="mae"), "the reference's true values"),
        (lambda: Model({0: "score", 1: "half"}, "repaid"), "do not add up to 1"),
        (lambda: Model("score", "repaid", positive="yes"), "not one of the two classes"),
        (lambda: Model("score", "late"), "0 rows with a prediction and a true value"),
        (lambda: Model("score", "repaid", "auc"), "metric is 'auc'"),
        (lambda: Model("score", "score"), "Name each once"),
        (lambda: Model(np.zeros((9, 2))), "Name one column"),
        (lambda: "score", "Pass Model"),
    ],
)
def test_a_model_that_cannot_be_read_is_an_error_with_a_cure(make, message):
    tables = [loans(seed, 100).assign(half=0.5, late=np.nan) for seed in (0, 1)]
    with pytest.raises(InputError, match=message):
        detect(*tables, model=make())


def test_a_missing_extra_and_a_missing_model_are_named(monkeypatch):
    with pytest.raises(InputError, match="needs a model"):
        detect(loans(0), loans(1), alarm_on="harm")
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(MissingExtraError, match="'model' extra"):
        detect(loans(0), loans(1), model=MODEL)


@pytest.mark.parametrize(
    "options", [{"approximate": True}, {"block_length": 25}, {"given": "region"}, {"include_values": False}]
)
@pytest.mark.slow
def test_other_options_saving_and_threads(options, tmp_path):
    reference, current = (rows.assign(region=rows.index % 3) for rows in (loans(0, 1000), loans(1, 1000, 0.6, 0.5)))
    result = detect(reference, current, model=MODEL, n_jobs=1, **options)
    assert result.impact.is_harmful is True
    assert sum(f.impact for f in result.findings) + result.impact.remainder == pytest.approx(
        accuracy(current) - accuracy(reference)
    )
    save([result, Detector(reference, model=MODEL, n_jobs=3, **options)], tmp_path / "both.mlw", include_values=True)
    again, detector = load(tmp_path / "both.mlw")
    assert (
        again.to_dict()
        == detector.detect(current).to_dict()
        == json.loads(json.dumps(result.to_dict(), allow_nan=False))
    )


def test_a_timeline_with_late_labels():
    months = [loans(0, 3000), loans(1, 3000), loans(2, 3000, flipped=0.6), loans(3, 3000, 0.6).assign(repaid=np.nan)]
    months[1]["income"] += 0.4
    timeline = monitor(pd.concat(months), window=3000, model=MODEL, alarm_on="harm", alpha=0.15)
    assert [window.status for window in timeline.windows] == ["reference", "drift only", "harm", "harm"]
    assert timeline.summary().startswith("Harm to the model in 2 of 3 tested windows: rows 6000-11999.")
    assert "The verdict is an estimate in rows 9000-11999. An estimate cannot see" in timeline.summary()
    frame, chart = timeline.to_frame(), timeline.view().series["performance"].values
    np.testing.assert_allclose(frame["realised"], [np.nan, accuracy(months[1]), accuracy(months[2]), np.nan])
    np.testing.assert_array_equal(chart["y"], frame["estimated"])
    assert frame["is_harmful"].tolist() == [None, False, True, True]
    assert CAVEAT in " ".join(text.get_text() for text in timeline.plot().axes[0].texts)
    assert json.loads(json.dumps(timeline.to_dict(), allow_nan=False))["windows"][3]["impact"]["realised"] is None


@pytest.mark.slow
def test_the_example(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/model_impact.py"))
    verdicts = [line for line in capsys.readouterr().out.splitlines() if line.startswith("drift: ")]
    assert verdicts == ["drift: True, harmful: False", "drift: True, harmful: True", "drift: False, harmful: True"]


def test_a_sliver_of_uncovered_rows_only_widens_the_interval():
    reference, current = loans(0, 6000), loans(1, 6000).drop(columns="repaid")
    impact = impact_of(reference, current.assign(income=current["income"] + 20 * (current.index < 50)))
    assert impact.uncovered_share == pytest.approx(50 / 6000, abs=0.002)
    assert impact.interval[0] < impact_of(reference, current).interval[0] - 0.004
    assert impact.is_harmful is False


def test_far_values_in_a_small_batch_are_uncovered_beside_a_large_reference():
    current = loans(1, 200).drop(columns="repaid")
    impact = impact_of(loans(0, 11_000), current.assign(income=current["income"] + 20 * (current.index < 20)))
    assert (impact.uncovered_share, impact.is_harmful) == (pytest.approx(0.1, abs=0.011), None)
