"""``usual_variation``: only what goes beyond the reference's own windows is an alarm, a finding or a fault."""

import json

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import Detector, InputError, detect, load, monitor, save

SETTINGS = {"time": "day", "window": "day", "reference": 20, "usual_variation": True}


def days(seed, count=24, size=400):
    """The weather moves the delays a lot from day to day, and the fares not at all."""
    rng = np.random.default_rng(seed)
    day = np.arange(count).repeat(size)
    return pd.DataFrame(
        {
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
            "delay": rng.normal(size=count)[day] + rng.normal(size=len(day)),
            "fare": np.round(rng.gamma(9, 10, len(day)), 2),
            "carrier": rng.choice(["AA", "DL", "VX"], len(day), p=[0.5, 0.3, 0.2]),
        }
    )


def renamed(rows, first, last="2030"):
    return rows.assign(
        carrier=rows["carrier"].mask(rows["day"].between(first, last) & (rows["carrier"] == "VX"), "VRD")
    )


def labels(timeline):
    return [window.label for window in timeline.alarms]


def test_only_the_break_alarms_and_only_the_break_is_told():
    rows = renamed(days(0), "2024-01-23", "2024-01-23")
    rows.loc[rows["day"] == "2024-01-23", "delay"] = np.random.default_rng(0).normal(1.2, 1, 400)
    plain = monitor(rows, **SETTINGS | {"usual_variation": False})
    assert len(plain.alarms) >= 3
    assert "usual_variation=True, which learns from the first seven windows" in plain.summary()
    assert "delay" in plain.windows[22].result.column_tests.drifted

    timeline = monitor(rows, **SETTINGS)
    assert labels(timeline) == ["2024-01-23"]
    result, day = timeline.alarms[0].result, rows[rows["day"] == "2024-01-23"]
    assert result.p_value < 0.005
    assert result.column_tests.drifted == ["carrier"]
    assert [(diagnosis.kind, diagnosis.columns) for diagnosis in result.diagnoses] == [("renamed", ("carrier",))]
    assert {finding.rule for finding in result.findings} == {"carrier is VRD"}
    assert result.effect_size == pytest.approx(share := (day["carrier"] == "VRD").mean(), abs=1e-4)
    assert ((result.current_scores > 0) == (day["carrier"] == "VRD")).all()
    assert f"are {share:.1%} of this day; usually 0%" in result.summary()
    gone = rows[(rows["day"] < "2024-01-23") | (rows["carrier"] != "VRD")]
    (finding,) = monitor(gone, **SETTINGS).windows[22].result.findings
    usual = (rows["carrier"] == "VX").groupby(rows["day"]).mean()[6:20]
    assert finding.usual_range == pytest.approx((usual.min(), usual.max()))
    assert f"usually between {usual.min():.1%} and {usual.max():.1%}" in finding.summary()
    assert {region.trend for region in timeline.regions} == {"gone"}
    assert json.loads(json.dumps(timeline.to_dict(), allow_nan=False))["usual_variation"] is True


def test_a_move_far_beyond_the_usual_alarms_in_a_column_that_always_moves():
    rows = days(1, 21)
    rows.loc[rows["day"] == "2024-01-21", "delay"] += 9
    assert monitor(rows, **SETTINGS).alarms[0].result.column_tests.drifted == ["delay"]


def test_a_few_rows_of_a_value_that_no_window_had_are_found_in_a_large_reference():
    rows = days(2, 21, 2000)
    rows.loc[rows.index[-20:], "fare"] = 77.777
    (finding,) = monitor(rows, **SETTINGS).alarms[0].result.findings
    assert (finding.current_share, finding.usual_range) == (0.01, (0, 0))


def test_a_new_cluster_is_found_where_no_column_or_pair_shows_it():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(8400, 300))
    rows[-80:] = rng.normal(size=300) + 0.1 * rng.normal(size=(80, 300))
    (finding, *_) = monitor(rows, window=400, reference=20, usual_variation=True).alarms[0].result.findings
    assert finding.rule is None
    assert finding.contains(rows).nonzero()[0].tolist() == list(range(8320, 8400))


@pytest.mark.slow
@pytest.mark.parametrize("given", [(), "carrier"])
def test_exchangeable_windows_alarm_at_most_at_the_level_and_p_values_are_not_all_large(given):
    p_values = np.array(
        [monitor(days(s, 21, 60), **SETTINGS, given=given, explain=False).tested[0].result.p_value for s in range(80)]
    )
    assert np.count_nonzero(p_values <= 0.05) <= 8
    assert 8 <= np.count_nonzero(p_values <= 0.5) <= 50


@pytest.mark.parametrize("rolling", [False, True])
def test_a_window_that_alarmed_becomes_usual_only_if_accepted(rolling):
    rows = renamed(days(3, 25), "2024-01-22")
    timeline = monitor(rows, **SETTINGS, rolling=rolling)
    assert labels(timeline) == ["2024-01-22", "2024-01-23", "2024-01-24", "2024-01-25"]
    assert "accept=" in timeline.summary()
    accepted = monitor(rows, **SETTINGS, rolling=rolling, accept="2024-01-23")
    assert labels(accepted) == ["2024-01-22", "2024-01-23"]
    assert accepted.tested[-1].result.reference_windows == (20 if rolling else 21)
    assert "Accepted as usual: 2024-01-23." in accepted.summary()


def test_an_accepted_change_does_not_hide_the_next_break():
    rows = renamed(days(4, 25), "2024-01-22")
    rows.loc[(rows["day"] == "2024-01-25") & (rows.index % 8 == 0), "fare"] = 0
    assert labels(monitor(rows, **SETTINGS, accept=[21])) == ["2024-01-22", "2024-01-25"]


@pytest.mark.slow
def test_a_rolling_reference_follows_a_slow_trend_that_a_fixed_one_cannot():
    rows = days(5, 60, 100).drop(columns="delay")
    rows["fare"] += 1.2 * (rows["day"] - rows["day"][0]).dt.days
    assert len(monitor(rows, **SETTINGS, explain=False).alarms) >= 15
    assert len(monitor(rows, **SETTINGS, explain=False, rolling=True).alarms) <= 2


def test_a_separate_reference_is_cut_alike_and_detect_takes_its_labels(tmp_path):
    rows = renamed(days(6, 21), "2024-01-21")
    reference, current = rows[rows["day"] < "2024-01-21"], rows[rows["day"] == "2024-01-21"]
    expected = monitor(rows, **SETTINGS).tested[0].result.to_dict()
    assert expected["is_drift"]
    assert monitor(current, **SETTINGS | {"reference": reference}).tested[0].result.to_dict() == expected
    result = detect(reference, current, usual_variation="day")
    assert result.to_dict() == expected
    save([Detector(reference.drop(columns="day"), usual_variation=reference["day"]), result], tmp_path / "both.mlw")
    detector, again = load(tmp_path / "both.mlw")
    assert again.to_dict() == expected
    assert detector.detect(current.drop(columns="day")).summary() == expected["summary"]


@pytest.mark.parametrize("options", [{}, {"usual_variation": False, "given": "weekday"}])
def test_rows_of_a_separate_reference_that_have_no_time_are_reported(options):
    rows = days(6, 21, 60)
    reference = rows[:1200].assign(day=rows["day"].mask(rows.index < 7))
    timeline = monitor(rows[1200:], **SETTINGS | {"reference": reference} | options)
    assert "In the reference: 7 rows have no time, and are left out." in timeline.warnings


def test_with_contexts_a_window_is_judged_by_its_own_mix():
    rows = days(7, 37, 100).drop(columns="delay")
    rows["fare"] += 200 * (rows["day"].dt.day_of_week >= 5)
    rows.loc[rows["day"] == "2024-02-06", "fare"] += 200  # A Tuesday that looks like a weekend.
    settings = SETTINGS | {"reference": 35}
    assert labels(monitor(rows, **settings)) == []
    timeline = monitor(rows, **settings, given="weekday")
    assert labels(timeline) == ["2024-02-06"]
    assert [segment.name for segment in timeline.alarms[0].result.segments] == ["weekday is Tuesday"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": 6}, "needs at least 7 reference windows, and has 6"),
        ({"min_rows": 500}, "400 rows, and min_rows is 500"),
        ({"accept": "2024-1-22"}, "by its label, such as '2024-01-24'"),
        ({"accept": 21, "usual_variation": False}, "only usual_variation=True keeps"),
        ({"method": "mlw"}, "Leave method out"),
        ({"usual_variation": "day"}, "Use True"),
    ],
)
def test_what_cannot_work_is_an_error_with_a_cure(options, message):
    with pytest.raises(InputError, match=message):
        monitor(days(0), **SETTINGS | options)


def test_detect_needs_to_be_told_the_windows():
    with pytest.raises(InputError, match="name the column"):
        detect(days(0), days(1), usual_variation=True)
