from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import Model, OnlineResult, detect, monitor
from mlw_plugins.common.words import interval_text
from mlw_plugins.hosting import as_pictures, share_text
from tests.present.cases import ADDED_TEXTS, CASES, blobs, result_of, with_additions


def shouted(setting):
    return setting.name.upper()


@pytest.mark.parametrize("case", CASES)
def test_the_view_holds_the_results_values_beside_their_text(case):
    result = result_of(case)
    view = result.view()
    assert (view.tone == "alarm", view.tone == "quiet") == (result.is_drift, not result.is_significant)
    assert view.counters["p-value"].value == result.p_value
    assert view.series["null"].marks["observed"].value == result.statistic
    for shown, finding in zip(view.findings, result.findings, strict=True):
        assert shown.shares["current"][:2] == (share_text(finding.current_share), finding.current_share)
        assert next(iter(shown.nearest.items()))[1][0] == finding.position
    for name, p_value, effect, psi, _ in view.columns.rows if view.columns else ():
        test = result.column_tests[name.value]
        assert (p_value.value, effect.value, psi.value) == (test.p_value, test.effect_size, test.distances["psi"])


def test_a_p_value_reads_on_its_own_side_of_alpha_everywhere():
    view = replace(result_of("no drift"), p_value=0.0504).view()
    assert view.counters["p-value"].text == "0.0504"
    assert "p = 0.0504" in view.verdict
    assert "p = 0.0504" in view.series["null"].marks["observed"].text


def test_columns_that_mean_nothing_to_a_reader_are_not_named():
    result = result_of("ten findings")
    embeddings = {name: "meaning" for name in result.features if name != "11"}
    view = result.view(columns={"11"}, embeddings=embeddings)
    assert all(finding.traits for finding in result.view().findings)
    assert not any(finding.traits for finding in view.findings)
    assert list(view.series["columns"].values) == ["meaning", "column 11"]


def test_an_added_sentence_and_table_reach_the_summary_and_the_notebook(monkeypatch):
    result = with_additions(result_of("categories"), monkeypatch)
    lines = result.summary().splitlines()
    assert (lines[1], lines[-1]) == (ADDED_TEXTS[0], "One test failed.")
    assert all(text.replace("<b>", "&lt;b&gt;") in result._repr_html_() for text in ADDED_TEXTS)


def test_an_added_sentence_reaches_the_figure(monkeypatch):
    pytest.importorskip("matplotlib")
    figure = with_additions(result_of("categories"), monkeypatch).plot()
    assert ADDED_TEXTS[0] in [text.get_text() for text in figure.texts]


def test_notes_name_options_in_the_doors_terms():
    tables = [
        pd.DataFrame({"x": rows[:, 0], "key": [f"k{n}-{at}" for at in range(300)]}) for n, rows in enumerate(blobs())
    ]
    result = detect(*tables, n_permutations=19)
    assert result.view().warnings == result.warnings
    assert "column_types=" in str(result.warnings)
    assert "COLUMN_TYPES" in str(result.view(shouted).warnings)


def test_a_timeline_has_a_row_and_a_point_for_each_window():
    days = pd.date_range("2024-01-01", periods=364, freq="6h")
    rows = pd.DataFrame({"day": days, "month": days.month, "x": blobs(364)[0, :, 0]})
    timeline = monitor(rows, time="day", window="month")
    view, p_values = timeline.view(shouted), timeline.to_frame()["p_value"]
    assert [row[3].value for row in view.tables[0].rows] == [None, *p_values[1:]]
    np.testing.assert_array_equal(view.series["p_value"].values["y"], p_values)
    assert "Leave them out with exclude=." in timeline.summary()
    assert "Leave them out with EXCLUDE." in view.text()


def test_an_online_alarm_names_its_row_and_columns():
    calm = OnlineResult(is_drift=False, time=1, statistic=0, threshold=1)
    landmark = result_of("not explained").landmarks[0]
    alarm = replace(calm, is_drift=True, time=1200, landmark=landmark, features=dict.fromkeys("0bcd", 4.0))
    assert (calm.view().tone, calm.summary()) == ("quiet", "No drift detected after 1 row.")
    assert alarm.view().verdict == "Drift detected after 1,200 rows."
    assert alarm.view().sentences == [landmark.summary(), "Most involved: column 0, b, c."]


@pytest.mark.parametrize(
    ("largest", "dtype", "shown"),
    [(0.5, float, 0.5), (0.01, float, 1), (51, np.uint8, 0.2), (16, np.uint8, 1), (0, float, 0)],
)
def test_only_pictures_with_no_agreed_range_are_stretched(largest, dtype, shown):
    (picture,) = as_pictures([(largest * np.eye(6)).astype(dtype)])
    assert (picture.min(), picture.max()) == (0, shown)


@pytest.mark.parametrize(
    ("alpha", "level"), [(0.05, "95"), (0.025, "97.5"), (0.05 / 23, "99.8"), (0.05 / 365, "99.99")]
)
def test_an_interval_has_a_level_that_people_read(alpha, level):
    assert interval_text(alpha, "1%", "2%") == f"{level}% interval 1% to 2%"


def test_a_model_is_told_apart_as_estimated_partly_labelled_and_measured():
    rng = np.random.default_rng(0)
    score = rng.uniform(size=1600)
    rows = pd.DataFrame({"x": rng.normal(size=1600), "score": score, "label": 1.0 * (rng.uniform(size=1600) < score)})
    rows.loc[1000:, "label"] = np.nan
    timeline = monitor(rows, window=400, model=Model("score", "label"), horizon=1, explain=False)
    view = timeline.view()
    realised = [row[view.tables[0].headers.index("Realised")].text for row in view.tables[0].rows[1:]]
    assert [(bool(text), text.endswith("% labelled)")) for text in realised] == [(1, 0), (1, 1), (0, 0)]
    drawn = view.series["performance"].values
    assert [np.flatnonzero(np.isfinite(drawn[name])).tolist() for name in ("realised", "partly")] == [[1], [2]]
    assert "with labels for 50" in timeline.windows[2].result.view().text()
