"""How the library behaves in a process: at import, after a fork, under an interrupt and in memory."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import mlw_plugins
from mlw_plugins import MLW, Detector, detect
from tests.core.helpers import clustered_pair, normal_pair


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


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("method", ["fused", MLW(n_candidates=None), "mmd"], ids=str)
def test_nothing_of_size_rows_by_rows_is_held(method):
    pair = normal_pair(0, 5000, 5000, 3)
    detect(pair[0][:50], pair[1][:50], method=method)
    assert peak_bytes(lambda: detect(*pair, method=method, n_permutations=19, n_jobs=1)) < 10_000**2


@pytest.mark.slow
def test_a_mapped_file_is_read_in_blocks_within_the_budget(tmp_path):
    reference, current = (rows.astype(np.float32) for rows in clustered_pair(0, 150_000, 150_000, 100, moved=750))
    np.save(tmp_path / "reference.npy", reference)
    np.save(tmp_path / "current.npy", current)
    results, budget = [], 210 * 2**20

    def from_files():
        paths = tmp_path / "reference.npy", tmp_path / "current.npy"
        results.append(detect(*paths, method="mlw", n_permutations=19, memory_budget=budget))

    assert peak_bytes(from_files) < budget < 2 * (reference.nbytes + current.nbytes)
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
    with pytest.raises(KeyboardInterrupt):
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
