"""Cutting rows into windows, and reading their times."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import InputError, monitor

DAYS = pd.date_range("2024-01-30", periods=72, freq="h")


def run(times=DAYS, **options):
    table = pd.DataFrame({"at": times, "x": np.random.default_rng(0).normal(size=len(times))})
    defaults = {"time": "at", "window": "day", "method": "mmd", "explain": False, "horizon": 1, "min_rows": 1}
    return monitor(table, **defaults | options)


def shape(result):
    return [(window.label, window.positions.tolist()) for window in result.windows]


def sizes(result):
    return {window.label: window.n_rows for window in result.windows}


@pytest.mark.parametrize(
    ("times", "time_format"),
    [
        (DAYS, None),
        (DAYS.as_unit("s"), None),
        (DAYS.to_period("h"), None),
        (DAYS.strftime("%Y-%m-%d %H:%M"), None),
        (DAYS.strftime(" %Y-%m-%dT%H:%M:%SZ "), None),
        (pd.Categorical(DAYS.strftime("%Y-%m-%d")), None),
        (DAYS.date, None),
        (DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo").map(pd.Timestamp.isoformat), None),
        (DAYS.strftime("%d/%m/%Y %H:%M"), "%d/%m/%Y %H:%M"),
        (DAYS.strftime("%Y%m%d").astype(int), "%Y%m%d"),
        (DAYS.strftime("%Y%m%d").astype(float), "%Y%m%d"),
        (DAYS.as_unit("s").asi8, "s"),
        (DAYS.as_unit("ms").asi8.astype(str), "ms"),
    ],
)
def test_every_spelling_of_the_times_gives_the_same_days(times, time_format):
    days = ["2024-01-30", "2024-01-31", "2024-02-01"]
    assert shape(run(times, time_format=time_format)) == list(
        zip(days, np.arange(72).reshape(3, 24).tolist(), strict=True)
    )


@pytest.mark.parametrize(
    ("window", "expected"),
    [
        ("month", {"2023-11": 16, "2023-12": 31, "2024-01": 31, "2024-02": 2}),
        ("M", {"2023-11": 16, "2023-12": 31, "2024-01": 31, "2024-02": 2}),
        ("quarter", {"2023-10": 47, "2024-01": 33}),
        ("Y", {"2023-01": 47, "2024-01": 33}),
        ("6 weeks", {"2023-11-13": 40, "2023-12-25": 40}),
        ("30D", {"2023-11-15": 30, "2023-12-15": 30, "2024-01-14": 20}),
        (timedelta(days=40), {"2023-11-15": 40, "2023-12-25": 40}),
        ("960h", {"2023-11-15 00:00": 40, "2023-12-25 00:00": 40}),
        (50, {"2023-11-15 12:00": 50, "2024-01-04 12:00": 30}),
    ],
)
def test_periods_follow_the_calendar(window, expected):
    assert sizes(run(pd.date_range("2023-11-15 12:00", periods=80), window=window)) == expected


def test_days_begin_at_local_midnight_when_the_clocks_change():
    hours = pd.date_range("2024-10-25 23:00", periods=73, freq="h", tz="UTC")
    local = hours.tz_convert("Europe/London")
    expected = {"2024-10-26": 24, "2024-10-27": 25, "2024-10-28": 24}
    assert sizes(run(local)) == expected
    for times in (hours, hours.tz_localize(None), local.map(pd.Timestamp.isoformat)):
        assert sizes(run(times, timezone="Europe/London")) == expected


def test_a_day_whose_midnight_does_not_exist():
    hours = pd.date_range("2018-11-03", periods=71, freq="h", tz="America/Sao_Paulo")
    assert list(sizes(run(hours)).values()) == [24, 23, 24]


def test_a_repeated_hour_is_two_windows():
    minutes = pd.date_range("2024-10-27 00:00", periods=24, freq="10min", tz="Europe/London")
    assert [window.n_rows for window in run(minutes, window="hour").windows] == [6] * 4


@pytest.mark.parametrize(("first", "changed"), [("2024-03-09", 5), ("2024-11-02", 7)])
def test_windows_within_a_day_follow_the_local_clock(first, changed):
    hours = pd.date_range(first, periods=66 + changed, freq="h", tz="America/New_York")
    windows = run(hours, window="6h").windows
    assert [window.label[-5:] for window in windows] == ["00:00", "06:00", "12:00", "18:00"] * 3
    assert [window.n_rows for window in windows] == [6] * 4 + [changed] + [6] * 7


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Pacific/Auckland", "America/Sao_Paulo"])
@pytest.mark.parametrize("spell", [lambda days: days, lambda days: days.date, lambda days: days.strftime("%Y-%m-%d")])
def test_a_plain_date_has_no_zone(spell, zone):
    days = pd.date_range("2018-11-03", periods=3).repeat([4, 5, 6])
    assert sizes(run(spell(days), timezone=zone)) == {"2018-11-03": 4, "2018-11-04": 5, "2018-11-05": 6}


def test_the_order_of_the_rows_changes_nothing():
    table = pd.DataFrame({"x": np.random.default_rng(1).normal(size=72)}, index=DAYS)
    shuffled = table.sample(frac=1, random_state=0)
    results = [monitor(rows, window="day", block_length=3, explain=False) for rows in (table, shuffled)]
    pd.testing.assert_frame_equal(*(result.to_frame() for result in results))
    assert shuffled.index[results[1].windows[1].positions].equals(DAYS[24:48])


def test_numbers_order_windows_cut_by_count():
    assert shape(run(np.arange(6)[::-1], window=3)) == [("rows 0-2", [5, 4, 3]), ("rows 3-5", [2, 1, 0])]


@pytest.mark.parametrize("gap", [None, "", " "])
def test_rows_without_a_time_are_left_out_with_a_warning(gap):
    texts = DAYS.strftime("%Y-%m-%d").tolist()
    texts[30:33] = [gap] * 3
    result = run(texts)
    assert list(sizes(result).values()) == [24, 21, 24]
    assert "3 rows have no time" in result.warnings[0]


def test_empty_and_tiny_windows_are_outages_and_not_counted():
    times = DAYS[:48].append(pd.DatetimeIndex(["2024-02-02 10:00"] * 3))
    result = run(times, min_rows=10, horizon=None)
    assert [window.status for window in result.windows] == ["reference", "no drift", "outage", "outage"]
    assert result.horizon == 1
    assert "An outage in 2 windows: 2024-02-01 to 2024-02-02" in result.summary()
    assert "3 rows" in result.windows[-1].note


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        (DAYS.strftime("%d/%m/%Y"), {}, r"row 0 \('30/01/2024'\).*time_format"),
        (["01/02/2024"] * 20 + ["02/02/2024"] * 20, {}, "time_format"),
        (["01-02-03"] * 20 + ["02-02-03"] * 20, {}, "time_format"),
        (DAYS.strftime("%d/%m/%Y"), {"time_format": "%m/%d/%Y"}, "48 times do not fit"),
        (DAYS.strftime("%d/%m/%Y"), {"time_format": "%Q"}, "time_format"),
        (["2024-01-01T10:00+02:00", "2024-01-02T10:00"], {}, "UTC offset"),
        (DAYS.asi8, {}, "plain numbers"),
        (DAYS.asi8, {"timezone": "UTC"}, "time_format"),
        ([None] * 9, {}, "Every time is missing"),
        (DAYS, {"timezone": "Mars/Olympus"}, "IANA"),
        (DAYS, {"time": "when"}, "No column 'when'"),
        (DAYS, {"time": None}, "no times"),
        (DAYS, {"time": DAYS[:5]}, "one time a row"),
        (DAYS, {"window": "1s"}, "limit is 10,000"),
        (DAYS, {"window": "year"}, "leaves none to test"),
        (DAYS, {"min_rows": 30}, "No window could be tested.*min_rows"),
        *[(DAYS, {"window": window}, "window is") for window in ("5m", "0D", "fortnight", 0, 2.5, True, timedelta(0))],
    ],
)
def test_unusable_times_and_windows_are_named(times, options, message):
    with pytest.raises(InputError, match=message):
        run(times, **options)


def test_an_error_quotes_no_cell_if_values_are_withheld():
    with pytest.raises(InputError) as error:
        run(["secret"] * 9, include_values=False)
    assert "secret" not in str(error.value)
