"""--given and --usual-variation."""

import json
from pathlib import Path

import pandas as pd

from tests.helpers import shops, weeks


def test_given(run):
    for name, table in zip(("before", "after"), shops(), strict=True):
        table.to_csv(f"{name}.csv", index=False)
        table[table["shop"] != "south"].to_csv(f"{name}_others.csv", index=False)
    assert run("compare", "before_others.csv", "after_others.csv").status == 1
    assert run("compare", "before_others.csv", "after_others.csv", "--given", "shop").status == 0
    ran = run("compare", "before.csv", "after.csv", "--given", "shop", "--json", "out.json")
    assert ran.status == 1
    assert "Where shop is south, roughly" in ran.out
    assert json.loads(Path("out.json").read_text())["segments"][0]["context"] == {"shop": "south"}


def test_usual_variation(run):
    reference, current = weeks()
    reference.to_csv("before.csv", index=False)
    current.to_csv("after.csv", index=False)
    assert (
        "20.0% of this week; usually 0%" in run("compare", "before.csv", "after.csv", "--usual-variation", "week").out
    )

    pd.concat([reference.drop(columns="week"), current, weeks(1)[1]]).to_csv("all.csv", index=False)
    monitor = "monitor", "all.csv", "--window", "100", "--latest", "--reference-windows"
    assert "use --usual-variation, which learns" in run(*monitor, "12").out
    assert "--usual-variation needs at least 7 reference windows" in run(*monitor, "6", "--usual-variation").err
    assert run(*monitor, "20", "--usual-variation").status == 1
    assert run(*monitor, "20", "--usual-variation", "--accept", "rows 2000-2099").status == 0
