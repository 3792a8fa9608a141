"""Giving a model hides nothing, and claims nothing that its rows do not show."""

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import InputError, Model, detect

pytest.importorskip("sklearn")
MODEL = Model("score", target="churned")


def customers(seed, size=1000):
    rng = np.random.default_rng(seed)
    calls = rng.normal(size=size)
    score = 1 / (1 + np.exp(-3 * calls))
    return pd.DataFrame({"calls": calls, "score": score, "churned": (rng.random(size) < score).astype(int)})


@pytest.mark.parametrize("has_labels", [False, True])
@pytest.mark.parametrize("fault", [lambda cells: 0.0, lambda cells: cells.mask(cells.index % 5 > 0)], ids=["0", "gaps"])
def test_a_dead_score_alarms(fault, has_labels):
    current = customers(1).assign(score=lambda rows: fault(rows["score"]))
    result = detect(customers(0), current if has_labels else current.drop(columns="churned"), model=MODEL)
    assert (result.is_alarm, result.column_tests.drifted[0]) == (True, "score")


def test_labels_that_are_recoded_keep_the_references_task():
    result = detect(customers(0), customers(1).assign(churned=lambda rows: rows["churned"] + 1), model=MODEL)
    assert (result.impact.metric, result.is_alarm) == ("accuracy", True)
    assert "classes that the reference lacks" in result.summary()


@pytest.mark.parametrize("word", [None, "None", "missing", "N/A", ""])
def test_a_word_for_a_gap_is_no_class(word):
    reference, current = (customers(seed).replace({"churned": {0: "no", 1: "yes"}}) for seed in (0, 1))
    current.loc[:399, "churned"] = word
    result = detect(reference, current, model=MODEL)
    assert (result.impact.labelled_share, result.is_alarm) == (0.6, False)


def three_classes(seed, names):
    rng = np.random.default_rng(seed)
    truth = rng.choice(len(names), 900)
    chances = np.full((900, 3), 0.05)
    chances[np.arange(900), np.where(rng.random(900) < 0.85, truth, rng.choice(len(names), 900))] = 0.9
    rows = pd.DataFrame(chances, columns=["p_pear", "p_apple", "p_fig"])
    return rows.assign(size=rng.normal(size=900), fruit=np.array(names)[truth])


def test_columns_named_for_their_classes_are_not_taken_in_sorted_order():
    reference, current = (three_classes(seed, ["pear", "apple", "fig"]) for seed in (0, 1))
    truly = (reference.filter(like="p_").idxmax(axis=1).str[2:] == reference["fruit"]).mean()
    result = detect(reference, current, model=Model(["p_pear", "p_apple", "p_fig"], target="fruit"))
    assert result.impact.reference == pytest.approx(truly)
    renamed = [rows.rename(columns={"p_pear": "a", "p_apple": "b", "p_fig": "c"}) for rows in (reference, current)]
    with pytest.raises(InputError, match="class"):
        detect(*renamed, model=Model(["a", "b", "c"], target="fruit"))


def test_a_class_that_a_window_lacks_is_no_harm():
    reference, current = three_classes(0, ["pear", "apple", "fig"]), three_classes(1, ["pear", "apple"])
    result = detect(reference, current, model=Model(["p_pear", "p_apple", "p_fig"], target="fruit", metric="f1"))
    assert not result.impact.is_harmful


def test_a_regression_that_sticks_is_estimated_on_the_datas_scale():
    def trips(seed):
        rng = np.random.default_rng(seed)
        km = rng.gamma(4, 1, 1000)
        return pd.DataFrame({"km": km, "predicted": 3 * km, "minutes": rng.normal(3 * km, 1 + km / 2)})

    current = trips(1).assign(predicted=12.0).drop(columns="minutes")
    result = detect(trips(0), current, model=Model("predicted", target="minutes", metric="rmse"))
    assert result.is_alarm
    assert result.impact.estimated is None or result.impact.estimated < 3 * trips(0)["minutes"].std()
