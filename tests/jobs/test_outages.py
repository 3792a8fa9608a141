"""Faults in the supply of rows and columns."""

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import InputError
from tests.jobs.helpers import Site, day, statuses


def faults(window):
    return [(outage.kind, outage.column) for outage in window.outages]


@pytest.mark.parametrize(
    ("table", "expected", "message"),
    [
        (None, [("missing", None)], "no rows, where about 80 are usual"),
        (day(3, 3), [("small", None)], "only 3 rows, where about 80 are usual"),
        (day(3, 14), [("small", None)], "only 14 rows"),
        (day(2).assign(seen=day(3)["seen"]), [("stale", None)], "a copy of those of 2024-01-03"),
        (day(3).drop(columns="plan"), [("lost", "plan")], "'plan' is gone"),
        (day(3).assign(plan=None), [("lost", "plan")], "'plan' is empty"),
        (day(3).assign(coupon=1), [("new", "coupon")], "'coupon' is new"),
        (day(3).rename(columns={"plan": "tier"}), [("lost", "plan"), ("new", "tier")], "'plan' is gone"),
        (day(3).astype({"amount": str}), [("retyped", "amount")], "holds numbers as text, where it held numbers"),
        (day(3).assign(plan=7), [("retyped", "plan")], "holds numbers, where it held text"),
    ],
)
def test_an_outage_is_an_alarm_in_its_window_alone(tmp_path, table, expected, message):
    site = Site(tmp_path)
    site.run()
    site.add(table, day(4))
    result = site.run()
    assert statuses(result)[2:] == ["no drift", "outage", "no drift"]
    assert (faults(result.windows[3]), result.alarms) == (expected, [result.windows[3]])
    assert message in result.summary()
    assert "No drift in" in result.summary()
    assert result.to_dict()["windows"][3]["outages"][0]["kind"] == expected[0][0]


def test_what_is_no_outage(tmp_path):
    site = Site(tmp_path, 0, rest='[options]\nexclude = ["note"]')
    days = [day(number).assign(note="a", coupon=np.where(np.arange(80) < 2, 5.0, np.nan)) for number in range(6)]
    days[2] = days[2].iloc[:60]
    days[3] = days[3].drop(columns="note").assign(coupon=np.nan)
    days[4] = days[4].rename(columns={"plan": "PLAN"}).astype({"amount": "float32"})
    days[5]["amount"] = days[5]["amount"].round().astype(int)
    site.add(*days)
    assert [faults(window) for window in site.run().windows] == [[]] * 6


def test_the_other_columns_are_still_tested(tmp_path):
    site = Site(tmp_path)
    site.add(day(3, moved=0.4).drop(columns="plan"))
    window = site.run().windows[3]
    assert (window.status, window.is_drift, window.columns) == ("outage", True, ["amount"])
    assert site.view.verdict == "Alarm in 2024-01-04: an outage and drift."


def test_rows_that_stop_are_stale_unless_that_is_off(tmp_path):
    site = Site(tmp_path)
    site.add(None, None)
    result = site.run()
    assert (len(result.windows), result.is_alarm, site.view.verdict) == (3, True, "Alarm: the data is stale.")
    assert result.stale.message == "No rows have arrived for 2024-01-04 or any later window."
    site.path.write_text(site.path.read_text().replace("[reference]", "stale = false\n[reference]"))
    assert not site.run().is_alarm


def test_quiet_weekends_are_expected_once_seen(tmp_path):
    site = Site(tmp_path, 0, reference="windows = 7")
    site.add(*map(day, range(5)), day(5, 12), None, *map(day, range(7, 11)), day(11, 12), day(12, 12), None)
    result = site.run()
    assert ([window.number for window in result.alarms], result.stale) == ([11], None)


def test_a_lasting_change_alarms_until_it_is_accepted(tmp_path):
    site = Site(tmp_path, reference="windows = 2\nrolling = true")
    site.add(*(day(number, 14).drop(columns="plan") for number in range(3, 6)))
    assert [faults(window) for window in site.run().windows[3:]] == [[("small", None), ("lost", "plan")]] * 3
    site.accept(4)
    assert statuses(site.run())[3:] == ["outage", "accepted", "no drift"]


def test_a_window_that_cannot_be_tested_does_not_stop_the_later_ones(tmp_path):
    site = Site(tmp_path, rest='[options]\ngroups = "user"')
    days = [day(number).assign(user=np.arange(80) + 100 * number) for number in range(5)]
    days[3]["user"] = days[3]["user"].where(days[3].index > 3)
    site.n_days = 0
    site.add(*days)
    result = site.run()
    assert (statuses(result)[2:], faults(result.windows[3])) == (
        ["no drift", "outage", "no drift"],
        [("unreadable", None)],
    )


def test_a_fault_of_the_file_is_an_error_and_no_outage(tmp_path):
    with pytest.raises(InputError, match="exclude names 'amuont'"):
        Site(tmp_path, rest='[options]\nexclude = ["amuont"]').run()


def test_a_timeline_with_nothing_but_outages_can_be_shown(tmp_path):
    site = Site(tmp_path, 2)
    site.add(day(2, 3))
    result = site.run()
    assert (result.tested, site.view.tone, len(result.plot().axes)) == ([], "alarm", 1)
    assert pd.isna(result.to_frame()["p_value"]).all()
