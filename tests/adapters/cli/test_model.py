"""--prediction and the flags that go with it."""

import json
from pathlib import Path

import pandas as pd

from tests.helpers import loans

MODEL = "--prediction", "score", "--target", "repaid"


def test_the_exit_status_follows_drift_or_harm(run):
    loans(0, 3000).to_csv("before.csv", index=False)
    loans(1, 3000).drop(columns="repaid").eval("income = income + 0.4").to_csv("richer.csv", index=False)
    loans(0, 3000, flipped=0.6).to_csv("flipped.csv", index=False)
    harmless = run("compare", "before.csv", "richer.csv", *MODEL)
    assert (harmless.status, "cannot see a changed relation" in harmless.out) == (1, True)
    assert run("compare", "before.csv", "richer.csv", *MODEL, "--alarm-on", "harm").status == 0
    ran = run(
        "compare",
        "before.csv",
        "flipped.csv",
        *MODEL,
        "--alarm-on",
        "harm",
        "--metric",
        "f1",
        "--tolerance",
        "0.05",
        "--decision",
        "0.4",
        "--json",
        "out.json",
    )
    impact = json.loads(Path("out.json").read_text())["impact"]
    assert (ran.status, impact["metric"], impact["tolerance"], impact["is_harmful"]) == (1, "f1", 0.05, True)
    assert "Errors grew in rows like" in ran.out


def test_a_timeline_with_a_column_for_each_class(run):
    rows = pd.concat([loans(0, 800), loans(1, 800, young=0.8)]).eval("other = 1 - score")
    rows.to_csv("all.csv", index=False)
    ran = run(
        "monitor",
        "all.csv",
        "--window",
        "800",
        "--prediction",
        "1=score,0=other",
        "--target",
        "repaid",
        "--table",
        "out.csv",
    )
    assert "Realised" in ran.out
    assert pd.read_csv("out.csv")["is_harmful"].tolist()[1] is True


def test_flags_that_need_a_prediction_say_so(run):
    assert "Name its output with --prediction" in run("compare", "a.csv", "same.csv", "--target", "x").err
    assert (
        "--alarm-on harm needs a model. Give its --prediction."
        in run("compare", "a.csv", "same.csv", "--alarm-on", "harm").err
    )
