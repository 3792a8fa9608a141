"""What a run tests, and that it agrees with `monitor`."""

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import InputError, Job, monitor
from mlw_plugins.sources.parts import Part
from tests.jobs.helpers import Site, day, label, statuses, write_job


@pytest.mark.parametrize(
    ("settings", "keywords"),
    [
        ({}, {"reference": 2}),
        ({"reference": "windows = 2\nrolling = true"}, {"reference": 2, "rolling": True}),
        ({"rest": '[options]\ngiven = ["plan"]'}, {"reference": 2, "given": "plan"}),
        (
            {"reference": "windows = 4\nrolling = true", "rest": "[options]\nusual_variation = true\nalpha = 0.2"},
            {"reference": 4, "rolling": True, "usual_variation": True, "alpha": 0.2, "horizon": 1},
        ),
    ],
    ids=["fixed", "rolling", "given", "usual"],
)
@pytest.mark.slow
def test_day_by_day_it_gives_what_monitor_gives_at_once(tmp_path, settings, keywords):
    days = [day(number, moved=0.4 * (number > 4)) for number in range(7)]
    site = Site(tmp_path, 5, **settings)
    for table in days[5:]:
        site.run()
        site.add(table)
    result = site.run()
    assert site.renewed == [6]
    whole = monitor(pd.concat(days, ignore_index=True), time="seen", window="day", **{"horizon": 10} | keywords)
    assert statuses(result) == statuses(whole)
    assert result.windows[5].is_drift
    for name in ("p_value", "effect_size", "columns"):
        assert result.to_frame()[name].equals(whole.to_frame()[name])
    assert result.regions[0].began == whole.regions[0].began == 5
    assert result.regions[0].shares[5:] == pytest.approx(whole.regions[0].shares[5:], abs=0.03)


def test_a_second_run_changes_nothing(tmp_path):
    site = Site(tmp_path)
    site.add(day(3, moved=0.4))
    first, page, state = site.run().to_dict(), site.page, (tmp_path / "job.state").read_bytes()
    assert site.renewed == [2, 3]
    assert site.run().to_dict() == first
    assert (site.renewed, site.page, (tmp_path / "job.state").read_bytes()) == ([], page, state)


def test_only_finished_windows_are_tested(tmp_path):
    path = Site(tmp_path, 5, windows='delay = "2h"').path
    with Job(path) as job:
        assert [len(job.run(now).windows) for now in ("2024-01-05T01:59", "2024-01-05T02:00")] == [3, 4]


def test_changed_rows_are_tested_again_and_reordered_ones_are_not(tmp_path):
    site = Site(tmp_path, 5)
    site.run()
    site.put(2, day(2).iloc[::-1])
    site.put(3, day(3, moved=0.4))
    assert statuses(site.run())[2:] == ["no drift", "drift", "no drift"]
    assert site.renewed == [3]
    site.put(0, day(0, n=90))
    site.run()
    assert site.renewed == [2, 3, 4]


def test_two_cells_that_change_places_are_a_change(tmp_path):
    site = Site(tmp_path)
    site.run()
    site.put(2, day(2).assign(amount=lambda rows: rows["amount"].to_numpy()[[1, 0, *range(2, 80)]]))
    site.run()
    assert site.renewed == [2]


def test_a_growing_csv_is_not_tested_again_when_its_types_change(tmp_path):
    """One gap turns whole numbers into floats, and one word turns them into text."""
    days = [day(number).assign(items=np.random.default_rng(number).integers(9, size=80)) for number in range(6)]
    days[3]["items"], days[4]["items"] = days[3]["items"].where(days[3].index > 0), "many"
    path = write_job(tmp_path, 'path = "rows.csv"')
    for n_days in range(3, 7):
        pd.concat(days[:n_days]).to_csv(tmp_path / "rows.csv", index=False)
        with Job(path) as job:
            result = job.run(label(n_days))
        assert [window.number for window in job.renewed] == [n_days - 1]
    assert statuses(result)[2:] == ["no drift", "no drift", "outage", "no drift"]


def scored(number, labelled, flipped=False):
    rows, rng = day(number, 300), np.random.default_rng([1, number])
    score = 1 / (1 + np.exp((50 - rows["amount"]) / 3))
    rows["score"] = score
    return rows.assign(churned=(rng.uniform(size=300) < score) ^ flipped) if labelled else rows


@pytest.mark.slow
def test_late_labels_renew_their_window_and_are_told_once(tmp_path, hook):
    rest = '[options]\nalarm_on = "harm"\n[model]\nprediction = "score"\ntarget = "churned"\ntolerance = 0.1'
    site = Site(tmp_path, 0, rest=rest + '\n[[alerts]]\nurl = "${HOOK}"')
    site.add(scored(0, True), scored(1, True), *(scored(number, False) for number in range(2, 6)))
    assert not site.run().is_alarm
    for number in (2, 3, 4):
        site.put(number, scored(number, True, flipped=number < 4))
        result = site.run()
        assert site.renewed == [number]
    assert statuses(result)[2:] == ["harm", "harm", "no drift", "no drift"]
    assert [(alert["event"], alert["window"]["label"]) for alert in hook.took] == [
        ("alarm", label(2)),
        ("recovery", label(4)),
    ]
    assert hook.took[0]["harm"]["is_harmful"] is True
    assert "The model is harmed" in " ".join(hook.took[0]["details"])


def test_changed_settings_are_noticed(tmp_path):
    site = Site(tmp_path)
    site.add(day(3, moved=0.4))
    assert site.run().is_alarm
    write_job(tmp_path, windows="min_share = 0.3", rest='[outputs]\nhtml = "a.html"')
    site.run()
    assert site.renewed == []
    write_job(tmp_path, rest="[options]\nmin_effect = 0.9")
    assert statuses(site.run())[2:] == ["no drift", "small drift"]
    assert (site.renewed, "options.min_effect" in site.view.setting) == ([2, 3], True)
    write_job(tmp_path, windows='timezone = "Asia/Tokyo"')
    with pytest.raises(InputError, match=r"windows\.timezone changed.*another file"):
        site.run()


def test_an_accepted_window_is_the_new_normal_until_that_is_undone(tmp_path):
    site = Site(tmp_path)
    site.add(day(3, moved=0.6), day(4, moved=0.6), day(5))
    assert statuses(site.run())[2:] == ["no drift", "drift", "drift", "no drift"]
    site.accept(3)
    assert statuses(site.run())[2:] == ["no drift", "accepted", "no drift", "drift"]
    site.accept(3, undo=True)
    assert statuses(site.run())[2:] == ["no drift", "drift", "drift", "no drift"]
    with pytest.raises(InputError, match="no window '2024-01-01' after its reference"):
        site.accept(0)


def test_rows_that_expire_leave_their_verdicts(tmp_path):
    site = Site(tmp_path, 6, reference="windows = 2\nrolling = true")
    before = statuses(site.run())
    for number in range(3):
        site.put(number, None)
    site.put(3, day(3).iloc[75:])
    site.add(day(6))
    assert statuses(site.run()) == [*before, "no drift"]
    assert site.renewed == [6]


def test_a_fixed_reference_that_expires_is_an_error_with_a_cure(tmp_path):
    site = Site(tmp_path)
    site.run()
    site.put(0, None)
    site.add(day(3))
    with pytest.raises(InputError, match=r"0 of the 80 rows of 2024-01-01.*let the reference roll"):
        site.run()


def test_recheck_bounds_how_far_back_changes_are_sought(tmp_path):
    site = Site(tmp_path, 6, windows="recheck = 2")
    site.run()
    for number in (3, 4):
        site.put(number, day(number, moved=0.4))
    assert statuses(site.run())[2:] == ["no drift", "no drift", "drift", "no drift"]


def test_a_reference_of_its_own(tmp_path):
    day(99, 200).drop(columns="seen").to_csv(tmp_path / "training.csv", index=False)
    site = Site(tmp_path, 1, reference='path = "training.csv"')
    site.add(day(1, moved=0.4))
    assert statuses(site.run()) == ["no drift", "drift"]
    day(99, 200, moved=0.4).drop(columns="seen").to_csv(tmp_path / "training.csv", index=False)
    assert statuses(site.run()) == ["drift", "no drift"]


def test_stray_and_missing_times_are_left_out_with_a_warning(tmp_path):
    site, rows = Site(tmp_path), day(3)
    rows.loc[:1, "seen"] = [pd.NaT, pd.Timestamp("1970-01-01")]
    site.add(rows)
    for _ in range(2):
        result = site.run()
        assert [window.n_rows for window in result.windows] == [80, 80, 80, 78]
        assert [text.split(",")[0] for text in result.warnings[:2]] == [
            "1 row has no time",
            "1 row is dated far from the others",
        ]


def test_a_stored_result_opens_inside_the_block(tmp_path):
    site, rows = Site(tmp_path), day(3, moved=0.4)
    site.add(rows)
    site.run()
    with Job(site.path) as job:
        result = job.run(label(4))
        assert result.windows[3].result.findings[0].contains(rows).tolist() == (rows["amount"] > 100).tolist()
    with pytest.raises(InputError, match="inside `with Job"):
        _ = result.windows[2].result


def test_a_region_that_is_found_late_is_traced_to_its_start(tmp_path):
    site = Site(tmp_path, 0)
    days = [day(number, 400, moved=0.3 * (number > 1)) for number in range(5)]
    days[2].loc[:11, "plan"], days[3].loc[:199, "plan"], days[4].loc[:199, "plan"] = "gift", "gift", "gift"
    site.add(*days[:3])
    site.run()
    site.add(*days[3:])
    (gifts,) = [region for region in site.run().regions if region.name == "plan is gift"]
    assert (gifts.began, gifts.shares.tolist()) == (2, [0, 0, 0.03, 0.5, 0.5])


def test_a_folder_whose_names_hold_the_time_is_read_only_where_it_is_new(tmp_path, monkeypatch):
    def write(number):
        (folder := tmp_path / "rows" / f"seen={label(number)}").mkdir(parents=True)
        day(number, moved=0.4 * (number == 4)).drop(columns="seen").to_csv(folder / "part.csv", index=False)

    opened, open_part = [], Part.open
    monkeypatch.setattr(Part, "open", lambda part: opened.append(part.name.split("=")[1][:10]) or open_part(part))
    for n_days, new in ((4, range(4)), (5, [4])):
        opened.clear()
        list(map(write, new))
        with Job(write_job(tmp_path)) as job:
            result = job.run(label(n_days))
    assert (statuses(result)[2:], opened) == (["no drift", "no drift", "drift"], [label(4), label(0), label(1)])
