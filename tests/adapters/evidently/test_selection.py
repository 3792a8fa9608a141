import numpy as np
import pandas as pd
import pytest
from evidently import BinaryClassification, MulticlassClassification, Recsys, Regression

from mlw_evidently import LandmarkDrift, save_report
from mlw_plugins import InputError, detect
from tests.adapters.evidently.helpers import drifted, embedded, entry, findings, page_widgets, run, widgets
from tests.encoding.cases import cases, check

FEATURES = {"age", "spend", "plan"}


def with_roles():
    rng = np.random.default_rng(2)
    return [
        table.assign(
            key=rng.normal(size=len(table)),
            when=pd.Timestamp(2024 + at, 1, 1) + pd.to_timedelta(table.index, unit="h"),
            truth=np.where(table.plan == "gold", 7, table.index % 2),
            guess=np.where(table.plan == "gold", 0.9, 0.1),
        )
        for at, table in enumerate(drifted())
    ]


@pytest.mark.parametrize(
    "task",
    [
        {"classification": [BinaryClassification(target="truth", prediction_probas="guess")]},
        {"classification": [MulticlassClassification(target="truth", prediction_probas=["guess"])]},
        {"regression": [Regression(target="truth", prediction="guess")]},
        {"ranking": [Recsys(target="truth", prediction="guess")]},
    ],
)
def test_ids_times_and_targets_are_left_out(task):
    expected = FEATURES if "ranking" in task else {*FEATURES, "guess"}
    assert set(entry(LandmarkDrift(), with_roles(), {"id_column": "key", **task})["features"]) == expected


@pytest.mark.parametrize("name", ["key", "when"])
def test_a_declared_id_or_time_that_is_empty_is_drift(name):
    rows = with_roles()[0]
    definition = {"id_column": "key", "timestamp": "when"}
    later = rows.assign(key=rows.key + 100, when=rows.when + pd.Timedelta(days=400))
    assert not entry(LandmarkDrift(), [rows, later], definition)["is_drift"]
    found = entry(LandmarkDrift(), [rows, later.assign(**{name: later[name].mask(later.index < 60)})], definition)
    assert found["findings"][0]["rule"] == f"{name} is missing"


@pytest.mark.parametrize("unlabelled", [None, 0, 1])
def test_outcomes_are_described_inside_the_region(unlabelled):
    tables = [table.drop(columns="truth") if at == unlabelled else table for at, table in enumerate(with_roles())]
    task = BinaryClassification(target="truth", prediction_probas="guess")
    snapshot = run(LandmarkDrift(), tables, {"id_column": "key", "classification": [task]})
    row = findings(widgets(snapshot))[0]
    assert unlabelled == 0 or row["described0"].startswith("current: mean 0.9 (0.1")
    assert unlabelled == 1 or row["described0" if unlabelled == 0 else "described1"].startswith(
        "current: 100.0% are “7”"
    )
    assert row["landmark"].startswith("#1: current row ")
    assert " (id " in row["landmark"]


def test_a_column_that_is_asked_for_is_compared_whatever_its_role():
    definition = {"id_column": "key", "regression": [Regression(target="truth", prediction="guess")]}
    named = entry(LandmarkDrift(columns=["truth", "when", "key"]), with_roles(), definition)
    assert set(named["features"]) == {"truth", "when", "key"}
    typed = entry(LandmarkDrift(column_types={"truth": "numeric"}), with_roles(), definition)
    assert set(typed["features"]) == {*FEATURES, "truth", "guess"}


def test_declared_lists_are_followed():
    definition = {"numerical_columns": ["age"], "categorical_columns": ["truth"], "unknown_columns": ["spend"]}
    found = entry(LandmarkDrift(), with_roles(), definition)
    assert set(found["features"]) == {"age", "truth"}
    assert {feature["name"]: feature["inside"] for feature in found["findings"][0]["features"]}["truth"] == "7"


def test_an_excluded_column_is_not_shown():
    snapshot = run(LandmarkDrift(exclude=["plan"]), drifted())
    assert "gold" not in snapshot.dumps()


def test_an_embedding_keeps_its_own_scale():
    tables, definition = embedded()
    tables = [table.assign(e0=100 * table.e0) for table in tables]
    expected = detect(*(table.filter(regex=r"e\d").to_numpy() for table in tables), method="mlw")
    assert entry(LandmarkDrift(method="mlw"), tables, definition)["statistic"] == pytest.approx(expected.statistic)


@pytest.mark.parametrize("option", ["columns", "exclude", "describe", "groups", "images", "embeddings"])
def test_a_misspelt_column_is_named(option):
    with pytest.raises(InputError, match="'agee'"):
        run(LandmarkDrift(**{option: "agee"}), drifted())


def as_table(rows):
    return (
        rows
        if isinstance(rows, pd.DataFrame)
        else pd.DataFrame(rows.reshape(len(rows), np.prod(rows.shape[1:], dtype=int)))
    )


# Evidently itself refuses repeated names, and tables name a column that arrays would count.
THROUGH_EVIDENTLY = [
    case for case in cases("table", "array") if case.name not in ("duplicate names", "different widths")
]


@pytest.mark.slow
@pytest.mark.parametrize("case", THROUGH_EVIDENTLY, ids=str)
def test_awkward_inputs_in_a_report(case):
    check(case, lambda *samples: entry(LandmarkDrift(), [as_table(rows) for rows in samples]))


@pytest.mark.slow
@pytest.mark.parametrize("case", [case for case in cases() if not case.error], ids=str)
def test_awkward_inputs_in_a_saved_page(case, tmp_path):
    samples = case.make()
    result = detect(*samples)
    save_report(result, *samples, tmp_path / "page.html")
    section = page_widgets(tmp_path / "page.html")
    assert section[0]["params"]["counters"][0]["label"].startswith("Drift is detected") == case.drift
    assert not result.findings or len(findings(section)) == len(result.findings)


def test_a_column_is_not_lost_when_a_small_batch_changes_its_inferred_type():
    reference, current = drifted()
    tables = reference.assign(visits=reference.index % 30), current.assign(visits=current.index % 5)
    assert "visits" in entry(LandmarkDrift(), tables, {"categorical_columns": ["plan"]})["features"]
