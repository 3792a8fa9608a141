"""Loads that go wrong in ways that no single window's rows show."""

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import Job, draft_job, monitor
from tests.jobs.helpers import Site, day, label

USUAL = {"reference": "", "rest": "[options]\nusual_variation = true\nalpha = 0.01"}
with_or_without_history = pytest.mark.parametrize(
    "settings", [{"reference": "windows = 7"}, USUAL], ids=["rows", "counts"]
)


def kinds(window):
    return [outage.kind for outage in window.outages]


def daily(tables, **options):
    return monitor(pd.concat(tables, ignore_index=True), **{"time": "seen", "window": "day", "reference": 7} | options)


@pytest.mark.parametrize(("n_copies", "n_rows", "kind"), [(2, 200, "large"), (10, 200, "large"), (1, 80, "small")])
def test_a_day_loaded_twice_or_in_part(n_copies, n_rows, kind):
    timeline = daily([*(day(number, 200) for number in range(9)), *[day(9, 200)[:n_rows]] * n_copies])
    assert [kinds(window) for window in timeline.windows[7:]] == [[], [], [kind]]
    assert [incident.severity for incident in timeline.incidents] == ["high"]


def test_a_holiday_is_no_outage():
    tables = [day(number) for number in range(80, 92) if label(number) != "2024-03-29"]
    assert [window.label for window in daily(tables).alarms] == ["2024-03-29"]
    assert not daily(tables, holidays="GB").alarms
    assert not daily(tables, holidays=["2024-03-29"]).alarms


@with_or_without_history
@pytest.mark.parametrize("change", [lambda cells: cells * 100, lambda cells: cells * np.nan], ids=["cents", "emptied"])
@pytest.mark.slow
def test_a_full_refresh_is_held_against_what_was_stored(settings, change, tmp_path):
    site = Site(tmp_path, 9, **settings)
    assert not site.run().alarms
    site.add(day(9))
    for number in range(10):
        site.put(number, day(number).assign(amount=lambda rows: change(rows["amount"])))
    for _ in range(2):
        timeline = site.run()
        assert timeline.windows[-1].is_alarm
        assert [(own.columns, own.status) for own in timeline.incidents] == [(("amount",), "open")]
        site.add(day(site.n_days).assign(amount=lambda rows: change(rows["amount"])))


@with_or_without_history
def test_a_backfill_that_deletes_a_day_is_told_and_late_rows_are_not(settings, hook, tmp_path):
    site = Site(tmp_path, 11, **settings | {"rest": settings.get("rest", "") + f'\n[[alerts]]\nurl = "{hook.url}"'})
    site.put(9, day(9)[:-5])
    site.run()
    site.put(9, day(9))
    assert (site.run().incidents, hook.took) == ([], [])
    site.put(8, None)
    assert kinds(site.run().windows[8]) == ["rewritten"]
    assert [(alert["event"], "deleted" in alert["summary"]) for alert in hook.took] == [("alarm", True)]


@pytest.mark.parametrize("options", [{"given": "plan"}, {"groups": "plan"}, {"given": "plan", "usual_variation": True}])
def test_a_window_that_cannot_be_tested_is_never_quiet(options):
    tables = [day(number).assign(plan=np.arange(80) % 16).astype({"plan": str}) for number in range(8)]
    timeline = daily([*tables, day(8).assign(plan="new")], **options)
    assert (timeline.windows[7].is_alarm, timeline.windows[8].is_alarm) == (False, True)


@pytest.mark.parametrize("time", [None, "9999-12-31", "2031-01-01"])
def test_many_rows_in_no_window_alarm(time, tmp_path):
    site = Site(tmp_path, 4)
    site.run()
    rows = day(4, 320).astype({"seen": "M8[us]"})
    rows.loc[80:, "seen"] = pd.Timestamp(time)
    site.add(rows)
    (incident,) = site.run().incidents
    assert (incident.kind, incident.status, "240" in incident.summary()) == ("undated", "open", True)


def test_a_lost_column_that_comes_back_broken_is_tested(tmp_path):
    site = Site(tmp_path, 3)
    site.add(day(3).drop(columns="amount"))
    assert kinds(site.run().windows[3]) == ["lost"]
    site.put(3, day(3, moved=0.5))
    window = site.run().windows[3]
    assert (kinds(window), window.is_drift) == ([], True)


def test_codes_that_only_sometimes_start_with_a_letter_are_not_retyped():
    def coded(number, n_letters):
        return day(number).assign(code=[f"{'C' * (at < n_letters)}{536_000 + 80 * number + at}" for at in range(80)])

    assert kinds(daily([*(coded(number, 2) for number in range(7)), coded(7, 0)]).windows[7]) == []


@pytest.mark.parametrize("start", ["2024-03-22", "2024-10-18"])
@pytest.mark.slow
def test_windows_follow_the_local_clock(start):
    times = pd.date_range(start, periods=12 * 24 * 6, freq="10min", tz="Europe/London")
    rows = pd.DataFrame({"seen": times, "amount": np.random.default_rng(0).normal(size=len(times))})
    windows = daily([rows[times < times[-1].normalize()]], window="6h", timezone="Europe/London", explain=False).windows
    assert {window.start.hour for window in windows} == {0, 6, 12, 18}
    assert not any(window.outages for window in windows)


def test_hourly_rows_that_resemble_their_neighbours_get_blocks():
    rng, level = np.random.default_rng(0), np.zeros(168 * 12)
    for at in range(1, len(level)):
        level[at] = 0.9 * level[at - 1] + rng.normal()
    rows = pd.DataFrame({"seen": pd.date_range("2024-01-01", periods=len(level), freq="h"), "level": level})
    assert len(daily([rows], window="week", reference=4, explain=False).alarms) <= 1


def test_a_large_reference_is_not_judged_by_its_first_rows():
    reference = day(0, 150_000).drop(columns="seen")
    reference.loc[:110_000, "plan"] = None
    window = day(1, 200).assign(plan=lambda rows: rows["plan"].mask(rows.index < 147))
    assert kinds(daily([window], reference=reference, explain=False).windows[0]) == []


@pytest.mark.parametrize("n_days", [7, 12])
def test_init_waits_for_a_feed_that_lags_and_turns_nothing_off(n_days, tmp_path):
    rows, today = pd.concat(map(day, range(n_days))), pd.Timestamp.now("UTC").tz_localize(None).normalize()
    rows["seen"] += today - pd.Timestamp(label(n_days + 1))
    rows.to_csv(tmp_path / "rows.csv", index=False)
    text = draft_job(tmp_path / "job.toml", rows, {"path": "rows.csv"}, time="seen", window="day")
    (tmp_path / "job.toml").write_text(text)
    settings = [line.split("#")[0].strip() for line in text.splitlines()]
    assert {"usual_variation = true", "alpha = 0.01"} <= {*settings}
    assert [line.split()[0] for line in settings if line.startswith(("delay", "stale", "min_", "[ref"))] == ["delay"]
    with Job(tmp_path / "job.toml") as job:
        timeline = job.run()
        assert (len(timeline.tested), timeline.incidents) == (n_days - 7, [])
        assert job.view(timeline).text()
        assert "<html" in timeline.to_html()
