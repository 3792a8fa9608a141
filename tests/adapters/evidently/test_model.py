"""The definition's task as a model, and the test for harm."""

import json

import pytest
from evidently import BinaryClassification, MulticlassClassification, Regression

from mlw_evidently import LandmarkDrift, LandmarkDriftPreset
from mlw_plugins import InputError, Model, detect
from tests.adapters.evidently.helpers import entry, findings, run, statuses, widgets
from tests.helpers import loans

BINARY = {"classification": [BinaryClassification(target="repaid", prediction_probas="score")]}


def test_the_section_shows_the_estimate_its_limit_and_each_cost():
    tables = loans(0), loans(1, young=0.6).drop(columns="repaid")
    snapshot = run(LandmarkDriftPreset(), tables, BINARY)
    assert snapshot.dict()["metrics"][0]["impact"] == detect(*tables, model=Model("score", "repaid")).impact.to_dict()
    assert all(
        words in json.dumps(widgets(snapshot)) for words in ("Estimated accuracy", "cannot see a changed relation")
    )
    assert "points of accuracy" in findings(widgets(snapshot))[0]["traits"]
    assert entry(LandmarkDrift(impact=False), tables, BINARY)["impact"] is None


def test_on_request_only_harm_fails():
    metric, reference = LandmarkDrift(alarm_on="harm", tolerance=0.05), loans(0)
    richer = statuses(run(metric, (reference, loans(1).eval("income = income + 0.5")), BINARY, include_tests=True))
    assert (richer[:2], "FAIL" in richer) == (["SUCCESS", "WARNING"], False)
    assert statuses(run(metric, (reference, loans(0, flipped=0.8)), BINARY, include_tests=True))[:2] == [
        "FAIL",
        "SUCCESS",
    ]


def test_other_tasks():
    tables = [
        rows.assign(**{"0": 1 - rows["score"], "1": rows.pop("score")}) for rows in (loans(0, 300), loans(1, 300))
    ]
    several = {"classification": [MulticlassClassification(target="repaid", prediction_probas=["0", "1"])]}
    found = entry(LandmarkDrift(model_metric="brier"), tables, several)["impact"]
    assert found["realised"] == pytest.approx(((tables[1]["1"] - tables[1]["repaid"]) ** 2).mean())
    found = entry(LandmarkDrift(), tables, {"regression": [Regression(target="income", prediction="signal")]})["impact"]
    assert found["realised"] == pytest.approx((tables[1]["income"] - tables[1]["signal"]).abs().mean())


def test_a_model_that_cannot_be_assessed_is_an_error_only_if_it_was_asked_about():
    tables = [loans(seed, 200).drop(columns="repaid") for seed in (0, 1)]
    assert any("The model is not assessed" in text for text in entry(LandmarkDrift(), tables, BINARY)["warnings"])
    with pytest.raises(InputError, match="No column 'repaid'"):
        run(LandmarkDrift(alarm_on="harm"), tables, BINARY)
    with pytest.raises(InputError, match="need a model"):
        run(LandmarkDrift(alarm_on="harm"), tables)
