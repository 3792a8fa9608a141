"""A timeline hides no broken window, is not thrown by a stray date, and says only what its numbers show."""

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import InputError, monitor
from tests.pipelines.windows.test_monitor import SIZE, stream

QUICK = {"time": "at", "method": "mmd", "n_jobs": 1}


def days(n_days=4, size=40):
    at = pd.date_range("2024-03-01", periods=n_days).repeat(size).strftime("%Y-%m-%d")
    rng = np.random.default_rng(0)
    return pd.DataFrame({"at": at, "x": np.tile(rng.normal(size=size), n_days) + 1e-4 * rng.normal(size=len(at))})


def with_rows(table, times):
    return pd.concat([table, pd.DataFrame({"at": times, "x": 0.0})], ignore_index=True)


def statuses(result):
    return [(window.label, window.status) for window in result.windows]


@pytest.mark.parametrize("horizon", [None, 10])
def test_a_window_that_cannot_be_read_is_an_outage_that_names_the_column(horizon):
    table = days().astype({"x": object})
    table.loc[table["at"] == "2024-03-03", "x"] = [f"{weight} kg" for weight in range(130, 170)]
    (window,) = monitor(table, window="day", column_types={"x": "numeric"}, horizon=horizon, **QUICK).alarms
    assert (window.label, window.outages[0].column) == ("2024-03-03", "x")


def test_a_window_of_one_unreadable_value_is_an_alarm():
    table = days().astype({"x": object})
    table.loc[table["at"] == "2024-03-03", "x"] = "150 kg"
    result = monitor(table, window="day", column_types={"x": "numeric"}, **QUICK)
    assert [window.label for window in result.alarms] == ["2024-03-03"]


def test_a_window_too_small_to_split_alarms():
    result = monitor(with_rows(days(), ["2024-03-05"] * 2), window="day", time="at", method="bures", min_rows=1)
    assert statuses(result)[-2:] == [("2024-03-04", "no drift"), ("2024-03-05", "outage")]


@pytest.mark.parametrize(
    "strays",
    [
        ["1970-01-01"],
        ["9999-12-31"],
        ["0001-01-01"],
        ["2204-03-02"],
        ["2023-03-02"],
        ["1970-01-01"] * 30,
        ["1900-01-01", "1970-01-01", "2099-01-01", "9999-12-31"],
    ],
)
@pytest.mark.parametrize("spelling", ["text", "datetime", "epoch"])
def test_stray_dates_are_named_and_change_nothing_else(strays, spelling):
    table, options = with_rows(days(), strays), {"window": "day", "explain": False, **QUICK}
    moments = table["at"].to_numpy(dtype=object).astype("datetime64[s]")
    table["at"] = {"text": table["at"], "datetime": moments, "epoch": moments.astype(np.int64)}[spelling]
    result = monitor(table, time_format="s" if spelling == "epoch" else None, timezone="Asia/Tokyo", **options)
    assert statuses(result) == statuses(monitor(days(), **options))
    assert f"row 160 ({table['at'][160]}" in result.warnings[0]


def test_a_stray_date_is_not_quoted_if_values_are_withheld():
    [warning] = monitor(with_rows(days(), ["1970-01-01"]), window="day", include_values=False, **QUICK).warnings
    assert "row 160." in warning
    assert "1970" not in warning


def test_a_full_period_long_before_the_rest_is_no_stray():
    table = days().replace("2024-03-01", "2023-03-01")
    result = monitor(table, window="week", explain=False, **QUICK)
    assert (result.windows[0].status, result.windows[0].n_rows, result.warnings) == ("reference", 40, [])


@pytest.mark.parametrize("rolling", [False, True])
def test_the_reference_begins_at_the_first_window_with_enough_rows(rolling):
    result = monitor(with_rows(days(), ["2024-02-28"]), window="day", reference=2, rolling=rolling, **QUICK)
    assert [status for _, status in statuses(result)] == ["skipped"] * 2 + ["reference"] * 2 + ["no drift"] * 2
    assert (result.horizon, result.tested[0].result.n_reference) == (2, 80)


def test_an_id_among_times_since_1970_is_named():
    table = days().assign(at=["4e3000000000a1f7", *map(str, range(159))])
    with pytest.raises(InputError, match=r"row 0 \('4e3000000000a1f7'"):
        monitor(table, window="day", time_format="s", **QUICK)


@pytest.mark.parametrize(
    ("counts", "trend"),
    [
        ([0, *[20] * 8, *[90] * 4], "steady"),
        ([0, 30, 90, 90], "steady"),
        ([0, *range(20, 150, 14)], "growing"),
        ([70, 140, 140, 0, 0], "steady"),  # It is as far below the reference as it was above.
    ],
)
def test_the_trend_is_that_of_the_last_windows(counts, trend):
    result = monitor(stream(counts), window=SIZE, method="mmd", horizon=1, n_jobs=1)
    assert result.regions[0].trend == trend
    assert f"the gap is {trend} in {result.windows[-1].label}" in result.summary()


def test_drift_never_begins_in_a_window_without_an_alarm():
    result = monitor(stream([0, 0, 12, 90]), window=SIZE, min_effect=0.3, n_jobs=1)
    assert [window.is_drift for window in result.tested] == [False, False, True]
    assert result.regions[0].began == 3


def test_the_promise_is_conditional_and_notes_name_their_windows():
    table = days(size=120)
    table.loc[240:359, "x"] = np.sort(table["x"][:120])
    result = monitor(table, window="day", **QUICK)
    [warning] = result.warnings
    assert warning.startswith("In 2024-03-03: Consecutive rows")
    assert "If rows or groups are independent" in result.summary()
    assert "here consecutive rows resemble" in result.summary()
    assert "here consecutive" not in monitor(days(), window="day", **QUICK).summary()


@pytest.mark.parametrize(
    ("name", "spell", "is_named"),
    [
        ("m", lambda at: at.month - 1, True),
        ("label", lambda at: at.month_name(), True),
        ("fiscalYear", lambda at: at.year - 2023, True),
        ("season", lambda at: at >= "2023-12-21", True),
        ("version", lambda at: np.where(at >= "2024-01-01", "new", "old"), False),
        ("price", lambda at: at.month**2 / 7, False),
    ],
)
def test_columns_that_only_spell_the_time_are_pointed_out(name, spell, is_named):
    at = pd.date_range("2023-11-01", "2024-02-29").repeat(3)
    table = pd.DataFrame({"at": at, name: spell(at), "x": np.random.default_rng(0).normal(size=len(at))})
    result = monitor(table, time="at", window="month", n_jobs=1, horizon=1)
    assert result.is_drift
    assert any(f"Leave out {name!r} with exclude=" in warning for warning in result.warnings) == is_named
    assert (f"sets their values: {name}." in result.summary()) == is_named


@pytest.mark.parametrize("rolling", [False, True])
def test_a_regions_name_shares_and_rows_agree(rolling):
    rng, table = np.random.default_rng(0), days(n_days=5, size=150)
    table["temp"] = (rng.integers(20, size=750) + np.repeat([0, 0, 8, 14, 3], 150)) / 50
    result = monitor(table, time="at", window="day", rolling=rolling, n_jobs=1)
    relations = {"is below": "<", "is above": ">", "is at most": "<=", "is at least": ">=", " is ": " == "}
    assert any(region.landmark.rule for region in result.regions)
    for region in result.regions:
        inside = pd.Series(region.landmark.contains(table))
        assert region.shares == pytest.approx(inside.groupby(table["at"]).mean().to_numpy())
        assert region.shares[region.window] == pytest.approx(region.landmark.current_share)
        assert region.reference_share == region.shares[region.found_in[0] - 1 if rolling else 0]
        if query := region.landmark.rule:
            assert region.name == query
            for words, sign in relations.items():
                query = query.replace(words, sign)
            assert table.eval(query).tolist() == inside.tolist()
