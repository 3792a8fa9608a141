"""Dates and numbers that one value settles, for every sample and every part."""

from pathlib import Path

import pandas as pd
import pytest

from mlw_cli import main
from mlw_plugins import InputError, Job, detect, monitor
from tests.jobs.helpers import day, label, write_job
from tests.sources.test_formats import whole

ROWS = pd.concat([day(number, 30, moved=0.6 * (number == 14)) for number in range(9, 15)], ignore_index=True)
DAYS = "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%Y/%m/%d", "%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y"
DAYS += "%d/%m/%y", "%-m/%-d/%y", "%d. %m. %Y"


def write(path, rows, form, **settings):
    rows.assign(seen=rows["seen"].dt.strftime(form)).to_csv(path, index=False, **settings)
    return path


@pytest.mark.parametrize("form", DAYS)
def test_dates_are_read_as_the_clean_files(tmp_path, form):
    for time in ("", " %H:%M:%S", " %-I:%M:%S %p"):
        clean = ROWS["seen"].dt.strftime("%Y-%m-%d" + " %H:%M:%S" * bool(time))
        assert whole(write(tmp_path / "a.csv", ROWS, form + time))["seen"].tolist() == clean.tolist()


@pytest.mark.parametrize(("n_days", "form"), [(3, "%d/%m/%Y"), (6, "%y/%m/%d")])
def test_dates_with_two_readings_name_the_option(tmp_path, n_days, form):
    path = write(tmp_path / "a.csv", ROWS[: 30 * n_days], form)
    with pytest.raises(InputError, match="time_format"):
        monitor(path, time="seen", window="day")
    assert monitor(path, time="seen", window="day", time_format=form).windows[0].label == label(9)


def test_a_format_that_is_given_for_settled_dates_still_works(tmp_path):
    timeline = monitor(write(tmp_path / "a.csv", ROWS, "%d/%m/%Y"), time="seen", window="day", time_format="%d/%m/%Y")
    assert [window.label for window in timeline.alarms] == [label(14)]


def test_one_sample_settles_the_other(tmp_path):
    def run(form, write_number):
        first, second = ROWS[:90].assign(n=range(1000, 1090)), ROWS[90:150].assign(n=[1000.5, *range(1001, 1060)])
        paths = [
            write(tmp_path / f"{at}.csv", own.assign(n=own["n"].map(write_number)), form)
            for at, own in enumerate((first, second))
        ]
        result = detect(*paths, columns=["seen", "n"], method="mmd")
        return result.statistic, result.warnings

    assert run("%d/%m/%Y", "{:,g}".format) == run("%Y-%m-%d", "{:g}".format)


def test_a_later_part_settles_the_earlier_and_is_remembered(tmp_path):
    (tmp_path / "rows").mkdir()
    for numbers, now in ((range(9, 14), 14), ([31], 32)):
        for number in numbers:
            write(tmp_path / "rows" / f"{number}.csv", day(number), "%d/%m/%Y")
        with Job(write_job(tmp_path)) as job:
            windows = job.run(label(now)).windows
        (tmp_path / "rows" / "12.csv").unlink(missing_ok=True)
    assert (windows[0].label, windows[-1].label, windows[-1].n_rows) == (label(9), "2024-02-01", 80)


@pytest.mark.slow
def test_a_german_sheet_through_every_command(tmp_path, monkeypatch, capsys):
    def answers(form, title="", **settings):
        path = write(Path("rows.csv"), ROWS, form, **settings)
        path.write_text(title + path.read_text(), "utf-16" if title else "utf-8")
        for name in ("job.toml", "job.state"):
            Path(name).unlink(missing_ok=True)
        for command in (
            "compare rows.csv rows.csv",
            "monitor rows.csv --time seen --window day",
            "init rows.csv",
            "run job.toml --now 2024-01-22",
        ):
            with pytest.raises(SystemExit) as ending:
                main(command.split() + ["--window", "day"] * command.startswith("init"))
            yield ending.value.code, capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    clean = [*answers("%Y-%m-%d")]
    assert [*answers("%d.%m.%Y", "Umsätze;;\n", sep=";", decimal=",")] == clean
    assert [status for status, _ in clean] == [0, 1, 0, 1]
