"""How the library behaves in a process: at import, after a fork, under an interrupt and in memory."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import mlw_plugins
from mlw_plugins import MLW, Detector, InputError, detect
from mlw_plugins.runtime import budget, workers
from tests.helpers import clustered_pair, normal_pair


def run_python(code, **options):
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=280, **options)
    assert run.returncode == 0, run.stderr
    return run.stdout.strip()


def test_import_compiles_nothing_and_loads_nothing_heavy():
    code = """
import gc, sys, numba, mlw_plugins
kernels = [k for k in gc.get_objects() if type(k) is numba.core.registry.CPUDispatcher]
kernels = [k for k in kernels if "mlw" in k.py_func.__module__]
heavy = {"alibi_detect", "dask", "evidently", "kneed", "matplotlib", "scipy.stats", "sklearn", "torch"}
print(len(kernels) > 10, [k for k in kernels if k.signatures], heavy & set(sys.modules))
"""
    assert run_python(code) == "True [] set()"


@pytest.mark.slow
def test_works_after_a_fork_beside_a_busy_thread():
    code = """
import multiprocessing, threading, numpy as np
from mlw_plugins import detect
x, y = np.random.default_rng(0).normal(size=(2, 400, 3))
def statistic(_=None):
    return detect(x, y).statistic
expected, stop = statistic(), threading.Event()
def keep_busy():
    while not stop.is_set():
        statistic()
threading.Thread(target=keep_busy, daemon=True).start()
with multiprocessing.get_context("fork").Pool(2) as children:
    print(children.map_async(statistic, range(4)).get(120) == [expected] * 4)
stop.set()
"""
    assert run_python(code) == "True"


@pytest.mark.slow
def test_works_where_no_cache_can_be_written(tmp_path):
    package = tmp_path / "mlw_plugins"
    shutil.copytree(Path(mlw_plugins.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in each folder's place stops even root from writing there.
    for blocked in [tmp_path / "home", *(source.parent / "__pycache__" for source in package.rglob("*.py"))]:
        blocked.touch()
    env = {key: value for key, value in os.environ.items() if key not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    code = "import mlw_plugins as m; print(m.__file__, m.detect(range(30), range(50, 80), explain=False).p_value)"
    assert (
        run_python(code, cwd=tmp_path, env=env | {"HOME": str(tmp_path / "home")}) == f"{package / '__init__.py'} 0.005"
    )
    assert not list(tmp_path.rglob("*.nbi"))


KERNEL = "from mlw_plugins.runtime.jit import compiled\n@compiled\ndef f(x):\n    return x + {}\n"


@pytest.mark.slow
def test_a_cache_that_fails_costs_only_a_compilation(tmp_path):
    """A limit on the size of files lets numba write its small index and not the code, as a full disk may."""
    code = f"""
import importlib, pathlib, resource, sys
sys.path.insert(0, {str(tmp_path)!r})
sys.dont_write_bytecode = True
folder = pathlib.Path(sys.path[0])
def call():
    sys.modules.pop("kernel", None)
    importlib.invalidate_caches()
    f = importlib.import_module("kernel").f
    print(f(1), sum(f.stats.cache_hits.values()))
(folder / "kernel.py").write_text({KERNEL.format(1)!r})
call(), call()
(folder / "kernel.py").write_text({KERNEL.format(10)!r})
usual = resource.getrlimit(resource.RLIMIT_FSIZE)
for limit in 0, 3000, usual[0]:
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, usual[1]))
    call()
for path in folder.rglob("*.nbi"):
    path.write_bytes(b"")
call(), call(), call()
"""
    env = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    assert run_python(code, env=env).splitlines() == ["2 0", "2 1", *["11 0"] * 5, "11 1"]


@pytest.fixture
def system_files(tmp_path, monkeypatch):
    """Puts files of the test's own in place of the control groups, which only root could change."""

    def moved(path):
        return f"{tmp_path}{path}" if str(path).startswith(("/sys/fs/cgroup", "/proc/self/cgroup")) else path

    def install(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        monkeypatch.setattr("builtins.open", lambda path, *a, real=open, **k: real(moved(path), *a, **k))
        monkeypatch.setattr("os.path.exists", lambda path, real=os.path.exists: real(moved(path)))
        monkeypatch.setattr(budget, "_ROOT", tmp_path)

    return install


@pytest.mark.parametrize(
    ("group", "limits"),
    [
        ("0::/", {"memory.max": 2**25, "cpu.max": "50000 100000"}),
        ("0::/jobs/a", {"jobs/a/memory.max": "max", "jobs/memory.max": 2**25, "cpu.max": "100000 100000"}),
        (
            "5:cpu,cpuacct:/docker/1f\n4:memory:/docker/1f\n0::/",
            {"memory/memory.limit_in_bytes": 2**25, "cpu/cpu.cfs_quota_us": 50000, "cpu/cpu.cfs_period_us": 100000},
        ),
    ],
    ids=["version 2", "nested", "version 1"],
)
def test_a_containers_limits_are_the_defaults(group, limits, system_files):
    system_files({"proc/self/cgroup": group} | {f"sys/fs/cgroup/{name}": text for name, text in limits.items()})
    assert workers.available_cores() == 1
    with pytest.raises(InputError, match="the budget is 16 MiB"):
        detect(*normal_pair(0, 40, 40, 2))


@pytest.mark.parametrize("files", [{}, {"proc/self/cgroup": "0::/", "sys/fs/cgroup/memory.max": "max"}])
def test_without_a_limit_half_of_the_machines_memory_is_used(files, system_files):
    system_files(files)
    assert budget.default_memory() == os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2


@pytest.mark.slow
@pytest.mark.parametrize("n_jobs", [1, 4])
def test_an_interrupt_among_many_permutations_costs_under_a_second_of_cpu(n_jobs):
    pair, sent, finished = normal_pair(0, 5000, 5000, 10), [], threading.Event()
    detect(pair[0][:300], pair[1][:300])  # Compiles.

    def interrupt(due):
        while not finished.wait(0.01):
            if time.process_time() > due:
                sent.append(time.process_time())
                return signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt, args=[time.process_time() + 1.5]).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            detect(*pair, n_permutations=9999, n_jobs=n_jobs)
    finally:
        finished.set()
    assert time.process_time() - sent[0] < 1


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_steps_between_interrupts_change_no_result(n_jobs, monkeypatch):
    pair = clustered_pair(0)
    whole = detect(*pair).to_dict(row_scores=True)
    monkeypatch.setattr(workers, "_LABELS_AT_ONCE", 1)
    assert detect(*pair, n_jobs=n_jobs).to_dict(row_scores=True) == whole


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("method", ["fused", MLW(n_candidates=None), "mmd"], ids=str)
@pytest.mark.slow
def test_nothing_of_size_rows_by_rows_is_held(method):
    pair = normal_pair(0, 5000, 5000, 3)
    detect(pair[0][:50], pair[1][:50], method=method)
    assert peak_bytes(lambda: detect(*pair, method=method, n_permutations=19, n_jobs=1)) < 10_000**2


@pytest.mark.slow
def test_a_mapped_file_is_read_in_blocks_within_the_budget(tmp_path):
    reference, current = (rows.astype(np.float32) for rows in clustered_pair(0, 150_000, 150_000, 100, moved=750))
    np.save(tmp_path / "reference.npy", reference)
    np.save(tmp_path / "current.npy", current)
    results, limit = [], 210 * 2**20

    def from_files():
        paths = tmp_path / "reference.npy", tmp_path / "current.npy"
        results.append(detect(*paths, method="mlw", n_permutations=19, memory_budget=limit))

    assert peak_bytes(from_files) < limit < 2 * (reference.nbytes + current.nbytes)
    assert results[0].findings[0].position < 750


@pytest.mark.slow
def test_a_cluster_in_a_small_batch_gets_a_candidate_beside_a_large_reference():
    reference, current = clustered_pair(0, 200_000, 400, 6, moved=12)
    landmark = detect(reference, current, n_permutations=39).landmarks[0]
    assert (landmark.sample, landmark.position < 12) == ("current", True)


def test_progress_is_reported_and_an_interrupt_leaves_nothing_running():
    pair, stages = normal_pair(0, 1500, 1500, 3), []
    detect(*pair, method="mlw", explain=False, progress=lambda *report: stages.append(report))
    assert [done for stage, done, _ in stages if stage == "Landmarks"] == list(range(1, stages[0][2] + 1))

    def interrupt(stage, done, total):
        signal.raise_signal(signal.SIGINT)

    blas_threads = [pool["num_threads"] for pool in threadpool_info()]
    with pytest.raises(KeyboardInterrupt) as _kept:  # With its traceback, as a notebook keeps it.
        detect(*pair, progress=interrupt, n_jobs=2)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("mlw")]
    assert [pool["num_threads"] for pool in threadpool_info()] == blas_threads


def test_a_detector_preprocesses_its_reference_once_and_keeps_its_own_copy():
    reference, current = clustered_pair(0)
    sizes = []
    detector = Detector(reference[:200], preprocess=lambda rows: sizes.append(len(rows)) or rows)
    before = detector.detect(current).statistic
    reference += 100
    assert detector.detect(current).statistic == before
    assert sizes == [200, 300, 300]


def test_no_seed_draws_a_fresh_one_that_reproduces_the_result():
    pair = normal_pair(0, 40, 40, 2)
    first, second = detect(*pair, seed=None), detect(*pair, seed=None)
    assert first.seed != second.seed
    assert detect(*pair, seed=first.seed).statistic == first.statistic


def test_blas_has_one_thread_for_a_caller_on_any_thread_and_gets_the_rest_back():
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    seen, before, pair = set(), blas_threads(), normal_pair(0, 200, 200, 2)

    def call():
        detect(*pair, explain=False, progress=lambda *report: seen.update(blas_threads()))

    call()
    callers = [threading.Thread(target=call) for _ in range(3)]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    assert (seen, blas_threads()) == ({1}, before)
