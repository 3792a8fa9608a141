"""What the page says is true of the samples."""

import numpy as np
import pandas as pd
import pytest

from mlw_evidently import save_report
from mlw_plugins import detect
from mlw_plugins.hosting import share_text
from tests.adapters.evidently.helpers import customers, drifted, findings, page_widgets
from tests.present.cases import ADDED_TEXTS, with_additions


@pytest.fixture
def first_row(tmp_path):
    def make(tables, **options):
        result = detect(*tables, **options)
        save_report(result, *tables, tmp_path / "page.html")
        return result.findings[0], findings(page_widgets(tmp_path / "page.html"))[0]

    return make


def test_the_page_has_the_summarys_words(first_row):
    finding, row = first_row(drifted())
    assert f"({row['traits']}) are {row['current']} of the current data and {row['reference']}" in finding.summary()


def test_an_outcome_is_labelled_for_each_sample(first_row):
    tables = [pd.DataFrame({"age": np.repeat([30, 70], [400 - old, old])}) for old in (200, 40)]
    for table, every in zip(tables, (25, 2), strict=True):
        table["default"] = np.where((table.age == 70) & (table.index % every == 0), "yes", "no")
    finding, row = first_row(tables, describe="default")
    level = finding.described[0].level
    for sample, table in zip(("reference", "current"), tables, strict=True):
        inside, outside = (table.default[rows] == level for rows in (finding.contains(table), ~finding.contains(table)))
        figures = f"{share_text(inside.mean())} are “{level}” ({share_text(outside.mean())} elsewhere)"
        assert f"{sample}: {figures}" in row["described0"]


def test_a_narrow_column_keeps_its_digits(first_row):
    rng = np.random.default_rng(0)
    tables = [pd.DataFrame({"lat": rng.normal(at, 0.002, 300)}) for at in (40.75, 40.758)]
    finding, row = first_row(tables)
    _, own, *_, typical, usual, _ = row["tabs"]["Values"]["data"][0]
    expected = [finding.row["lat"], *tables[0].lat.quantile([0.5, 0.05, 0.95])]
    assert [float(text) for text in (own, typical, *usual.split(" to "))] == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize(
    "written", [lambda t: t, lambda t: t.tz_localize("UTC"), lambda t: t.astype(str)], ids=["naive", "zoned", "text"]
)
def test_a_compared_time_column_is_a_histogram_over_time(first_row, written):
    times = [pd.date_range(start, periods=200, freq="7h") for start in ("2024-01-01", "2024-02-10")]
    _, row = first_row([customers().assign(when=written(part)) for part in times], columns=["when", "age"])
    figure = row["tabs"]["when"]
    assert figure["layout"]["xaxis"]["ticktext"][0] == "2024-01-01"
    for bars, part in zip(figure["data"], times, strict=False):
        centres = bars["x0"] + bars["dx"] * np.arange(len(bars["y"]))
        assert np.average(centres, weights=bars["y"]) == pytest.approx(part.mean().timestamp(), abs=86_400)
        assert sum(bars["y"]) == pytest.approx(100, abs=0.1)


def test_ids_that_look_like_huge_numbers_are_shown_as_they_are(first_row):
    tables = [rows.assign(key=[f"4e3000000000a{at:03x}" for at in rows.index]) for rows in drifted()]
    finding, row = first_row(tables)
    assert {line[0]: line[1] for line in row["tabs"]["Values"]["data"]}["key"] == finding.row["key"]


def test_free_text_with_new_gaps_is_named_and_still_shown_as_text(first_row):
    tables = [
        customers(seed=k).assign(comment=[f"my order {2 * at + k} came late" for at in range(200)]) for k in (0, 1)
    ]
    tables[1].loc[:99, "comment"] = None
    finding, row = first_row(tables)
    assert row["traits"] == finding.rule
    assert finding.rule.startswith("comment is ")
    assert row["tabs"]["Nearest rows"]["header"].count("comment") == 1
    assert row["sentence"]


def test_an_added_sentence_and_table_reach_the_page(tmp_path, monkeypatch):
    save_report(with_additions(detect(*drifted()), monkeypatch), *drifted(), tmp_path / "page.html")
    assert all(text in str(page_widgets(tmp_path / "page.html")) for text in ADDED_TEXTS)
