"""Many tables from one file."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import InputError, Job
from mlw_plugins.jobs.state import State
from mlw_plugins.storage import StorageError
from tests.jobs.helpers import Site, day, label, statuses

TOP = """
name = "shop"
link = "https://reports.example.org/shop/"
windows = { time = "seen", window = "day", horizon = 10 }
reference.windows = 2
outputs.html = "site"
alerts = [{ url = "${HOOK}", retries = 0 }]
"""


class Shop:
    """Each table is a folder with a file for each day."""

    def __init__(self, folder, names=("a", "b", "c"), top=TOP, n_days=3):
        self.folder, self.names, self.n_days, self.path = folder, names, 0, folder / "job.toml"
        self.path.write_text(top + "".join(f"[[tables]]\nname = '{n}'\nsource.path = '{n}'\n" for n in names))
        for _ in range(n_days):
            self.add()

    def add(self, **own):
        """None stands for a day without a file."""
        for name in self.names:
            (self.folder / name).mkdir(exist_ok=True)
            if (rows := own.get(name, day(self.n_days))) is not None:
                rows.to_parquet(self.folder / name / f"{self.n_days}.parquet")
        self.n_days += 1

    def run(self, **keywords):
        with Job(self.path, **keywords) as job:
            found = job.run(label(self.n_days))
        self.n_renewed = len(job.renewed)
        return found


def told(hook):
    found, hook.took[:] = [(each["event"], each["kind"], each["tables"]) for each in hook.took], []
    return sorted(found)


def test_each_table_has_the_top_levels_settings_under_its_own(tmp_path, hook):
    shop = Shop(tmp_path)
    shop.path.write_text(shop.path.read_text() + "options.exclude = ['amount']\n")
    shop.add(b=day(3, moved=0.4), c=day(3, moved=0.4))
    assert {name: statuses(own)[-1] for name, own in shop.run().items()} == {
        "a": "no drift",
        "b": "drift",
        "c": "no drift",
    }
    (alert,) = hook.took
    assert (alert["job"], alert["table"], alert["link"]) == ("shop", "b", "https://reports.example.org/shop/b.html")
    assert statuses(shop.run(table="b"))[-1] == "drift"
    with pytest.raises(InputError, match=r"no table 'bb'. Did you mean 'b'"):
        shop.run(table="bb")


@pytest.mark.parametrize("fault", ["rows", "state", "settings"])
def test_one_tables_failure_is_its_own_incident_and_stops_no_other(tmp_path, hook, fault):
    (shop := Shop(tmp_path)).run()
    path = tmp_path / {"rows": "a/0.parquet", "state": "job.tables/a.state", "settings": "job.toml"}[fault]
    sound = path.read_bytes()
    path.write_bytes(sound.replace(b"path = 'a'", b"path = '${UNSET}'") if fault == "settings" else b"broken" * 99)
    shop.add(b=day(3, moved=0.4))
    for expected in ([("alarm", "drift", ["b"]), ("alarm", "failure", ["a"])], []):
        with pytest.raises(InputError, match=r"^Table a: "):
            shop.run()
        assert told(hook) == expected
    path.write_bytes(sound)
    shop.run()
    assert told(hook) == [("recovery", "failure", ["a"])]


def test_the_same_outage_in_many_tables_is_one_page_that_lasts_until_the_last_is_mended(tmp_path, hook):
    (shop := Shop(tmp_path, "abcd")).run()
    shop.add(a=None, b=None, c=day(3, 3), d=day(3, moved=0.4))
    shop.run()
    (group,) = (each for each in hook.took if each["kind"] == "outage")
    assert (group["verdict"], group["table"]) == ("Alarm: 3 tables have the same outage.", None)
    assert told(hook) == [("alarm", "drift", ["d"]), ("alarm", "outage", ["a", "b", "c"])]
    for name, expected in (("a", []), ("b", []), ("c", [("recovery", "outage", ["a", "b", "c"])])):
        day(3).to_parquet(tmp_path / name / "3.parquet")
        shop.run()
        assert [each["incident"] for each in hook.took] == [group["incident"]] * len(expected)
        assert told(hook) == expected


def test_an_open_outage_of_many_hides_no_other_and_can_be_decided_by_its_id(tmp_path, hook):
    (shop := Shop(tmp_path)).run()
    shop.add(a=day(3, 3), b=day(3, 3))
    shop.run()
    group = hook.took.pop()["incident"]
    shop.add(a=day(4, 3), b=day(4, 3), c=day(4, 3))
    shop.run()
    own = hook.took[0]["incident"]
    assert told(hook) == [("alarm", "outage", ["c"])]
    with Job(shop.path) as job:
        job.dismiss(group)
        job.mute(own, "2030-01-01")
        with pytest.raises(InputError, match="name its table"):
            job.accept(label(4))
    found = {name: [each.status for each in timeline.incidents] for name, timeline in shop.run().items()}
    assert found == {"a": ["dismissed"], "b": ["dismissed"], "c": ["muted"]}
    assert told(hook) == [("recovery", "outage", ["a", "b"])]


@pytest.mark.parametrize("entry", ["name = 'job'", "name = 'orders'\nstate = 'job.state'"])
@pytest.mark.slow
def test_a_single_job_becomes_one_of_the_tables_with_its_history(tmp_path, hook, entry):
    options = "[options]\nusual_variation = true\n"
    site = Site(tmp_path, 9, reference="", rest=f'{options}alpha = 0.01\n[[alerts]]\nurl = "${{HOOK}}"')
    site.add(day(9, moved=0.5))
    (incident,) = site.run().incidents
    for number in range(9):  # So the history cannot be counted again.
        site.put(number, None)
    text = "false_pages_per_week = 1\n" + site.path.read_text().replace("alpha = 0.01", "")
    site.path.write_text(f"{text}\n[[tables]]\nname = 'other'")
    with pytest.raises(InputError, match=r'Give the table that it watched state = "job.state"'):
        Job(site.path)
    site.path.write_text(f"{text}\n[[tables]]\n{entry}")
    site.add(day(10), day(11), day(12))
    with Job(site.path) as job:
        (timeline,) = job.run(label(13)).values()
    assert ([window.number for window in job.renewed], len(timeline.tested)) == ([10, 11, 12], 6)
    assert [(each["event"], each["incident"]) for each in hook.took] == [
        ("alarm", incident.id),
        ("recovery", incident.id),
    ]


def test_a_budget_is_shared_by_all_windows_and_a_new_table_renews_no_test(tmp_path, hook):
    top = "false_pages_per_week = 0.7" + TOP.replace("reference.windows = 2", "options.usual_variation = true")
    shop = Shop(tmp_path, "ab", top, 9)
    assert shop.run()["a"].level == pytest.approx(0.7 / 14 / 3)
    shop.path.write_text(shop.path.read_text() + "[[tables]]\nname = 'c'\nsource.path = 'a'\nwindows.window = '12h'\n")
    assert (shop.run(table="a").level, shop.n_renewed) == (pytest.approx(0.7 / 28 / 3), 0)
    shop.path.write_text(shop.path.read_text() + "options.alpha = 0.01\n")
    with pytest.raises(InputError, match="Remove alpha"):
        Job(shop.path)


def test_no_tables_name_leads_out_of_the_folder(tmp_path, hook):
    shop = Shop(tmp_path, "a")
    entries = "".join(f"[[tables]]\nname = '{name}'\nsource.path = 'a'\n" for name in ("../x", "index", "_alerts", "é"))
    shop.path.write_text(TOP + entries)
    assert len(shop.run()) == 4
    assert len([*(tmp_path / "job.tables").glob("*.state")]) == 5
    assert {path.name for path in tmp_path.iterdir()} == {"a", "job.toml", "job.tables"}


@pytest.mark.slow
def test_a_disk_that_fills_at_any_write_loses_no_alert_and_repeats_none(tmp_path, hook, monkeypatch):
    (shop := Shop(tmp_path)).run()
    shop.add(a=None, b=None, c=day(3, moved=0.4))
    shutil.copytree(tmp_path / "job.tables", tmp_path / "before")
    room, execute = [0], State._all

    def filling(state, query, *values):
        # What a row's removal needs is still there, since a write has just gone before it.
        if query.startswith(("INSERT", "REPLACE")) and (room.__setitem__(0, room[0] - 1) or room[0] < 0):
            raise StorageError("The disk is full.")
        return execute(state, query, *values)

    monkeypatch.setattr(State, "_all", filling)
    room[0] = 10**6
    shop.run()
    expected, n_writes = told(hook), 10**6 - room[0]
    assert expected == [("alarm", "drift", ["c"]), ("alarm", "outage", ["a", "b"])]
    for n_left in (*range(0, n_writes - 12, 7), *range(n_writes - 12, n_writes)):
        shutil.copytree(tmp_path / "before", tmp_path / "job.tables", dirs_exist_ok=True)
        room[0] = n_left
        with pytest.raises(InputError):
            shop.run()
        assert told_of_disk(hook) == 1
        room[0] = 10**6
        shop.run()
        assert told(hook) == expected


def told_of_disk(hook):
    others = [each for each in hook.took if each["details"] != ["The disk is full."]]
    count, hook.took[:] = len(hook.took) - len(others), others
    return count


@pytest.mark.slow
def test_runs_that_are_killed_at_random_lose_no_alert_and_repeat_none(tmp_path, hook):
    shop, rng = Shop(tmp_path, "abcdefgh"), np.random.default_rng(0)
    shop.run()
    for number in range(3, 7):
        shop.add(a=None, b=None, c=None, d=day(number, moved=0.4))
    code = "from mlw_cli import commands, main; commands._loaded('scheduled'); print(flush=True); main()"
    command = [sys.executable, "-c", code, "run", shop.path, "--now", label(7)]
    for pause in np.cumsum(rng.uniform(0.1, 0.5, 8)):
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            time.sleep(pause)
            os.kill(process.pid, signal.SIGKILL)
    assert subprocess.run(command, capture_output=True).returncode == 1
    hook.took[:] = {each["id"]: each for each in hook.took}.values()  # One in flight at a kill comes again, as it was.
    assert told(hook) == [("alarm", "drift", ["d"]), ("alarm", "outage", ["a", "b", "c"])]
    assert [len(own.windows) for own in shop.run().values()] == [3] * 3 + [7] * 5


def test_the_stored_alerts_of_many_tables(tmp_path, hook):
    """The fixture's tables a and b share an outage, whose page has not been delivered. It is never made again."""
    shop = Shop(tmp_path, "ab", n_days=4)
    shutil.copytree(Path(__file__).with_name("tables_format_2"), tmp_path / "job.tables")
    shop.run()
    assert [(each["event"], each["tables"]) for each in hook.took] == [(e, ["a", "b"]) for e in ("alarm", "recovery")]


@pytest.mark.slow
def test_the_commands(tmp_path, hook, capsys):
    from mlw_cli import main

    def run(*arguments):
        with pytest.raises(SystemExit) as ending:
            main([arguments[0], str(shop.path), *arguments[1:]])
        return ending.value.code, capsys.readouterr().out

    pytest.importorskip("prometheus_client")
    shop, now = Shop(tmp_path, ["a", "<b>", "c"], TOP + 'outputs.prometheus_file = "drift.prom"\n'), ("--now", label(4))
    shop.add(**{"<b>": day(3, moved=0.4)})
    status, out = run("run", *now)
    assert (status, out.splitlines()[0]) == (1, "Alarm: of 3 tables, 1 with an open incident.")
    (incident,) = json.loads(run("incidents", "--json")[1])
    assert (incident["table"], run("incidents", "--table", "a")[1]) == ("<b>", "There has been no incident.\n")
    shutil.rmtree(tmp_path / "c")
    assert [run("run", *now)[0], run("run", "--table", "a", *now)[0]] == [2, 0]
    page, metrics = (tmp_path / "site/index.html").read_text(), (tmp_path / "drift.prom").read_text()
    assert "of 3 tables, 1 with an open incident and 1 failed" in page
    assert ("<b>" in page, page.index(incident["id"]) < page.index('href="./a.html"')) == (False, True)
    assert 'mlw_drift_open_incidents{monitor="shop/<b>",severity="high",table="<b>"} 1.0' in metrics
    assert run("accept", incident["id"])[0] == 0
    assert run("backtest", "--table", "a", "--table", "<b>", "--json", str(tmp_path / "tried"), *now)[0] == 0
    assert len([*(tmp_path / "tried").iterdir()]) == 2


@pytest.mark.parametrize("kind", ["duckdb", "sqlite", "folder"])
@pytest.mark.slow
def test_init_drafts_each_table_that_has_a_time(tmp_path, capsys, monkeypatch, kind):
    from mlw_cli import main
    from tests.jobs.test_databases import Database

    rows = pd.concat(map(day, range(30)), ignore_index=True)
    tables = {
        "orders": rows.assign(updated_at=rows["seen"], month=rows["seen"].dt.day).iloc[:, ::-1],
        "few rows": rows[::7].assign(seen=rows["seen"].astype(str).astype(object)),
        "plans": rows[["plan", "amount"]],
        "new": rows[:80],
    }
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    for name, own in tables.items():
        if kind == "folder":
            own.to_parquet(f"data/{name}.parquet")
        else:
            (database := Database(kind, tmp_path, None)).load(own)
            database.execute(f'ALTER TABLE orders RENAME TO "{name} "')
    with pytest.raises(SystemExit, match="0"):
        main(["init", "data" if kind == "folder" else database.url])
    new, plans, wrote = capsys.readouterr().out.splitlines()
    assert ("1 finished day" in new, "no column of times" in plans, "with 2 of 4 tables" in wrote) == (True,) * 3
    assert 'exclude = ["month"]' in Path("job.toml").read_text()
    with Job("job.toml") as job:
        found = {name.strip(): len(own.windows) for name, own in job.run(label(30)).items()}
    assert found == {"few rows": 4, "orders": 30}
