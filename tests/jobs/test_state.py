"""The state under a kill, a full disk and two runs at once; and its format."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from mlw_plugins import Job, StorageError
from tests.jobs.helpers import Site, day, label, statuses

ALERTS = '[[alerts]]\nurl = "${HOOK}"\n'
HERE = Path(__file__).parent

# Runs the job in forks, each of which is killed at a later statement than the last, until one ends.
KILLER = """
import itertools, os, shutil, signal, sqlite3, sys
from mlw_plugins import Job
path, now = sys.argv[1:]
def run(path):
    with Job(path) as job:
        job.run(now)
run(path.replace("job.toml", "warm.toml"))
connect = sqlite3.connect
def doomed(*arguments, **keywords):
    database = connect(*arguments, **keywords)
    def count(statement):
        if not statement.startswith(("SELECT", "PRAGMA")) and next(counter) == last:
            os.kill(os.getpid(), signal.SIGKILL)
    database.set_trace_callback(count)
    return database
sqlite3.connect = doomed
state = path.replace(".toml", ".state")
shutil.copy(state, state + ".first")
for last in itertools.count():
    counter = itertools.count()
    if (child := os.fork()) == 0:
        run(path)
        os._exit(0)
    if (status := os.waitpid(child, 0)[1]) == 0:
        break
    assert status == signal.SIGKILL, status
    print("killed", flush=True)
"""


def eventful(folder):
    folder.mkdir(exist_ok=True)
    site = Site(folder, rest=ALERTS)
    site.run()
    site.add(day(3, moved=0.4), day(4, 3), day(5))
    return site


@pytest.mark.slow
def test_kills_at_every_step_lose_nothing(tmp_path, hook):
    expected = eventful(tmp_path / "calm").run().to_dict()
    told, site = hook.took.copy(), eventful(tmp_path / "killed")
    hook.took.clear()
    (site.folder / "warm.toml").write_text(site.path.read_text().replace(ALERTS, ""))
    ran = subprocess.run([sys.executable, "-c", KILLER, site.path, label(6)], capture_output=True, text=True)
    assert (ran.returncode, ran.stdout.count("killed") > 10) == (0, True), ran.stderr
    assert (site.run().to_dict(), site.renewed) == (expected, [])
    assert len(told) == 4
    assert list({alert["id"]: alert for alert in hook.took}.values()) == told


@pytest.mark.slow
def test_a_full_disk_loses_nothing(tmp_path, hook):
    expected, site = eventful(tmp_path / "calm").run().to_dict(), eventful(tmp_path / "full")
    hook.took.clear()
    room = (site.folder / "job.state").stat().st_size
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    command = [sys.executable, "-B", "-c", f"{limit}; from mlw_cli import main; main()", "run", site.path]
    ran = subprocess.run([*command, "--now", label(6)], capture_output=True, text=True)
    assert (ran.returncode, "its disk" in ran.stderr, "Traceback" in ran.stderr) == (2, True, False), ran.stderr
    assert site.run().to_dict() == expected
    assert ["job failed" in alert["verdict"] for alert in hook.took] == [True, False, False, False, False]


@pytest.mark.slow
def test_two_runs_at_once_do_the_work_once(tmp_path, hook):
    site = eventful(tmp_path)
    command = [sys.executable, "-m", "mlw_cli", "run", site.path, "--now", label(6), "--wait", "600"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    work = sorted(run.communicate()[0].splitlines()[1] for run in runs)
    assert work == ["No window needed a test.", "Tested 2 windows: 2024-01-04, 2024-01-06."]
    assert ([run.returncode for run in runs], len(hook.took)) == ([0, 0], 4)


def test_a_run_that_waits_too_long_says_why(tmp_path):
    site = Site(tmp_path)
    with Job(site.path) as job:
        job.run(label(3))
        with pytest.raises(StorageError, match="Another run has held"), Job(site.path, wait=0):
            pass
    assert len(site.run().tested) == 1


@pytest.mark.parametrize(
    ("script", "message"),
    [("CREATE TABLE t (a)", "another program's database"), (None, "not a database. Name another file")],
)
def test_another_file_is_left_as_it_is(tmp_path, script, message):
    site, path = Site(tmp_path), tmp_path / "job.state"
    if script:
        with closing(sqlite3.connect(path)) as database:
            database.executescript(script)
    else:
        path.write_text("some notes " * 100)
    before = path.read_bytes()
    with pytest.raises(StorageError, match=message):
        site.run()
    assert path.read_bytes() == before


def test_a_newer_format_is_refused(tmp_path):
    site = Site(tmp_path)
    site.run()
    with closing(sqlite3.connect(tmp_path / "job.state")) as database:
        database.execute("PRAGMA user_version = 3")
    with pytest.raises(StorageError, match=r"format version 3.*Upgrade"):
        site.run()


def test_a_state_of_format_1_goes_on(tmp_path, hook):
    """It holds a drift that is still on, whose alert is undelivered. Never regenerate it."""
    shutil.copytree(HERE / "format_1", tmp_path, dirs_exist_ok=True)
    with Job(tmp_path / "job.toml") as job:
        result = job.run(label(7))
        assert [window.number for window in job.renewed] == [6]
        assert result.windows[5].result.findings[0].rule.startswith("amount is above")
    assert statuses(result)[2:] == ["no drift", "outage", "accepted", "drift", "no drift"]
    assert result.regions[0].found_in == [5]
    first, recovery = hook.took
    assert (first, recovery["incident"]) == (json.loads((tmp_path / "alert.json").read_text()), first["id"])
