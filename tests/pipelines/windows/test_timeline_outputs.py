"""The table, the JSON, the sentences and the plot of a timeline."""

import io
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import monitor

NAME = "cost $\\frac$\n\x1b[2J"


def timeline(**options):
    """Four days, of which the third has no rows and the last has a new shop."""
    rng = np.random.default_rng(0)
    times = np.repeat(pd.to_datetime(["2024-03-01 07:41", "2024-03-02 07:41", "2024-03-04 07:41"], utc=True), 120)
    table = pd.DataFrame({"at": times, "x": np.tile(rng.normal(size=120), 3), NAME: ["north", "south"] * 180})
    table["x"] += 1e-4 * rng.normal(size=360)
    table.loc[300:, NAME] = "secret-shop"
    return monitor(table.set_axis([f"secret-{at}" for at in range(360)]), **{"time": "at", "window": "day"} | options)


@pytest.fixture(scope="module")
def result():
    return timeline()


def texts(figure):
    from matplotlib.text import Text

    figure.savefig(io.BytesIO(), format="png")
    return "\n".join(text.get_text() for text in figure.findobj(Text))


def test_the_table_has_a_row_for_every_window(result):
    table = result.to_frame()
    assert table["status"].tolist() == ["reference", "no drift", "outage", "drift"]
    assert table["p_value"].isna().tolist() == [True, False, True, False]
    assert table["columns"].tolist() == ["", "", "", NAME]
    assert table["region_1"].tolist() == pytest.approx([0, 0, np.nan, 0.5], nan_ok=True)
    assert table["end"].iloc[-1] == pd.Timestamp("2024-03-05", tz="UTC")


def test_the_dict_is_strict_json_in_its_first_format(result):
    stored = json.loads((Path(__file__).parent / "timeline_format_1.json").read_text())
    made = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert made["format_version"] == stored["format_version"] == 1
    for new, old in [(made, stored), *zip(made["regions"], stored["regions"], strict=True)]:
        assert {key: type(new[key]) for key in old} == {key: type(value) for key, value in old.items()}
    stored["windows"][2]["status"] = "outage"  # A missing day was skipped then.
    for new, old in zip(made["windows"], stored["windows"], strict=True):
        measured = ("p_value", "effect_size", "n_permutations")
        assert [type(new.pop(key)) for key in measured] == [type(old.pop(key)) for key in measured]
        assert {key: new[key] for key in old} == old
    assert made["regions"][0]["shares"] == [0, 0, None, 0.5]


def test_a_window_names_its_drifted_columns_and_its_faults():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"cost": rng.gamma(4, 5, 600).round(2), "x": rng.random(600)})
    table.loc[400:, "cost"] *= 100
    result = monitor(table, window=200)
    quiet, broken = result.to_dict()["windows"][1:]
    assert (quiet["drifted_columns"], quiet["diagnoses"], broken["drifted_columns"]) == ([], [], ["cost"])
    assert [diagnosis["kind"] for diagnosis in broken["diagnoses"]] == ["rescaled"]
    assert "cost is 100 times its usual value" in result.summary()


def test_the_summary_says_when_and_where(result):
    lines = result.summary().splitlines()
    assert lines[0] == "Drift in 1 of 2 tested windows: 2024-03-04. An outage in 1 window: 2024-03-03."
    (region,) = [line for line in lines if line.startswith("Region 1")]
    assert "is secret-shop" in region
    assert "began in 2024-03-04 and is new: 0% of the reference, 50.0% of 2024-03-04" in region
    assert "any false alarm in 2 windows is at most 0.05" in lines[-1]
    assert all(line.isprintable() for line in lines)


def test_without_drift_there_are_no_regions():
    result = monitor(np.ones((60, 2)), window=20)
    assert (result.is_drift, result.regions, result.to_frame()["columns"].tolist()) == (False, [], [""] * 3)
    assert result.summary().startswith("No alarm in 2 tested windows.")


def test_a_timeline_survives_pickling(result):
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


def test_the_plot_shows_the_numbers_and_keeps_names_literal(result):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    before = pyplot.get_fignums()
    figure = result.plot()
    sizes, p_values, region = figure.axes
    assert [bar.get_height() for bar in sizes.patches] == [window.result.effect_size for window in result.tested]
    assert p_values.collections[-1].get_offsets().tolist() == [[w.number, w.result.p_value] for w in result.tested]
    assert np.array_equal(region.lines[-1].get_ydata(), result.regions[0].shares, equal_nan=True)
    assert "cost $\\frac$" in texts(figure)
    assert pyplot.get_fignums() == before


def test_the_plot_without_explanations_has_only_p_values():
    pytest.importorskip("matplotlib")
    figure = timeline(explain=False).plot()
    assert len(figure.axes) == 1
    assert "2024-03-04" in texts(figure)


@pytest.mark.parametrize("window", ["day", 120])
def test_withheld_values_appear_nowhere(window):
    pytest.importorskip("matplotlib")
    shown, withheld = (timeline(window=window, include_values=include) for include in (True, False))
    assert "secret" in json.dumps(shown.to_dict())
    assert np.array_equal(withheld.regions[0].shares, shown.regions[0].shares, equal_nan=True)
    for text in (json.dumps(withheld.to_dict()), withheld.to_frame().to_csv(), repr(withheld), texts(withheld.plot())):
        assert "secret" not in text
        assert "07:41" not in text
