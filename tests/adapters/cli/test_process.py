"""What shows only in a process of its own: imports, signals, pipes, terminals and servers."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys
import urllib.request
from contextlib import contextmanager, suppress

import numpy as np
import pytest

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("run")]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@contextmanager
def started(*arguments, **streams):
    with subprocess.Popen([sys.executable, "-m", "mlw_cli", *arguments], **PIPES | streams) as process:
        try:
            yield process
        finally:
            process.kill()


def without(modules, *arguments):
    code = f"import sys; sys.modules.update(dict.fromkeys({modules})); from mlw_cli import main; main()"
    return subprocess.run([sys.executable, "-c", code, *arguments], **PIPES)


def test_help_needs_no_numerical_library_and_a_broken_install_is_not_drift():
    assert without(["numpy", "pandas", "numba"], "compare", "--help").stdout.startswith("Usage: mlw-drift compare")
    assert without(["numpy"], "compare", "a.csv", "same.csv").returncode == 2


def test_a_plain_comparison_needs_no_slow_import():
    slow = ["scipy.stats", "scipy.optimize", "kneed", "tqdm", "rich.progress", "pyarrow.dataset", "pyarrow.parquet"]
    done = without(slow, "compare", "a.csv", "same.csv")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("module", "flag", "extra"), [("evidently", "--html", "evidently"), ("matplotlib", "--plot", "plot")]
)
def test_a_missing_extra_is_named_before_the_work(module, flag, extra):
    done = without([module], "compare", "a.csv", "same.csv", flag, "out.png")
    assert (done.returncode, done.stdout, f"'{extra}' extra" in done.stderr) == (2, "", True)


def test_a_closed_pipe_is_not_drift_and_loses_no_file():
    with started("compare", "a.csv", "same.csv", "--json", "r.json") as process:
        process.stdout.close()
        assert (process.wait(), "Traceback" in process.stderr.read()) == (2, False)
    with open("r.json") as file:
        assert json.load(file)["is_drift"] is False


def test_progress_shows_on_a_terminal_and_ctrl_c_stops_cleanly():
    np.save("big.npy", np.random.default_rng(0).normal(size=(60_000, 8)))
    ours, theirs = pty.openpty()
    arguments = "compare", "big.npy", "big.npy", "--exact", "--method", "mlw", "--jobs", "1", "--json", "r.json"
    with started(*arguments, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        shown = b""
        while shown.count(b"Testing") < 10:
            shown += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        while b"Interrupted." not in shown:
            shown += os.read(ours, 4096)
        assert process.wait() == 2
    os.close(ours)
    assert b"Traceback" not in shown
    assert sorted(os.listdir()) == ["a.csv", "big.npy", "drifted.csv", "same.csv"]


def test_a_terminal_is_told_of_compilation_once(tmp_path):
    arguments = "compare", "a.csv", "same.csv", "--method", "mlw"
    for notices in (1, 0):
        (ours, theirs), shown = pty.openpty(), b""
        with started(*arguments, stderr=theirs, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "new")}) as process:
            os.close(theirs)
            with open(ours, "rb", buffering=0) as terminal, suppress(OSError):  # Linux ends a terminal with an error.
                while part := terminal.read(4096):
                    shown += part
            assert (process.wait(), shown.count(b"Compiling for this machine")) == (0, notices)


def test_an_interrupt_that_is_swallowed_still_ends_the_process():
    code = """
import contextlib, pathlib, signal, time
from mlw_cli import interrupts
with interrupts.stopping_promptly(2):
    interrupts.unfinished_files.add(pathlib.Path("same.csv"))
    with contextlib.suppress(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)
    time.sleep(100)
"""
    done = subprocess.run([sys.executable, "-c", code], **PIPES)
    assert (done.returncode, done.stderr, os.path.exists("same.csv")) == (2, "Interrupted.\n", False)


def test_the_endpoint_follows_a_file_that_changes():
    pytest.importorskip("prometheus_client")
    with started("compare", "a.csv", "same.csv", "--serve", "0", "--every", "0.2") as process:
        url = process.stderr.readline().split()[-1]
        assert process.stdout.readline().startswith("No drift")
        os.rename("same.csv", "away.csv")
        assert "No such file" in process.stderr.readline()
        os.rename(shutil.copy("drifted.csv", "new.csv"), "same.csv")
        for _ in range(2):  # By the second report, the first has been exported.
            assert any(line.startswith("Drift detected") for line in process.stdout)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
            assert 'p_value{monitor="default"} 0.005' in answer.read().decode()
        process.terminate()
        assert process.wait() == 1


def test_a_cluster_gives_the_same_result(run):
    distributed = pytest.importorskip("distributed")
    arguments = "compare", "a.csv", "drifted.csv", "--approximate", "--json", "-"
    settings = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**settings) as cluster:
        done = run(*arguments, "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks > 0
    assert (done.status, done.out) == (1, run(*arguments).out)
    assert "No Dask scheduler answers" in run(*arguments, "--scheduler", "nonsense://").err
