"""Settings for every test."""

import gc
import os
import signal
from collections import Counter

import pytest

os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MPLBACKEND", "Agg")
# Each worker has one core. BLAS keeps a second thread, which sleeps when idle, so that our limit on it is still tested.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "2")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

# In these, n_jobs defaults to all cores, as for a user. Elsewhere it defaults to 1, since on small samples a second
# thread adds up to half to the CPU time.
THREADED = (
    "tests/adapters/alibi/test_predictions.py::test_copies_pickles_and_threads",
    "tests/adapters/cli/test_process.py",
    "tests/adapters/mlserver/",
    "tests/pipelines/online/test_detector.py",
    "tests/pipelines/test_contract.py::test_concurrent",
    "tests/release/",
    "tests/runtime/test_process.py",
    *(f"tests/sources/test_{name}.py" for name in ("files", "parquet", "s3", "spark", "sql")),
    "tests/test_docs.py",
    "tests/text_and_images/test_models.py",
)

# None of their quick tests needs a host, and CI runs those only in the environment without one.
ONCE = (
    "tests/methods/",
    "tests/permutation/",
    *(f"tests/explain/test_{name}.py" for name in ("column_tests", "diagnoses", "effect", "explanation")),
    *(f"tests/pipelines/test_{name}.py" for name in ("given", "impact", "options")),
    "tests/encoding/test_hidden_drift.py",
    "tests/pipelines/test_contract.py::test_level",
    "tests/pipelines/windows/test_usual_variation.py",
    "tests/text_and_images/test_topics.py",
    *(f"tests/jobs/test_{name}.py" for name in ("alerts", "incidents", "loads", "tables")),
    "tests/explain/test_repairs.py",
    "tests/history/test_judging.py",
    "tests/explain/test_words.py",
    "tests/jobs/test_outages.py",
    "tests/pipelines/test_model_faults.py",
    "tests/pipelines/windows/test_timeline_truth.py",
    "tests/present/test_plot.py",
)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail where a missing host or program would skip a test")
    parser.addoption("--lean", action="store_true", help="leave out the quick tests that need to run only once")


def pytest_collection_modifyitems(config, items):
    """The slow ones stay, and with the tests of kernels, results and adapters they compile every statistic."""
    if config.getoption("--lean"):
        left_out = [item for item in items if item.nodeid.startswith(ONCE) and not item.get_closest_marker("slow")]
        config.hook.pytest_deselected(items=left_out)
        # Files with slow tests go first, so that the workers end together, on short ones.
        n_slow = Counter(item.path for item in items if item.get_closest_marker("slow"))
        items[:] = sorted((item for item in items if item not in left_out), key=lambda item: -n_slow[item.path])


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Imports make a great many objects that last, which the collector would walk again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """joblib counts our cores and obeys this variable, as it does in the programs that a test starts."""
    os.environ["LOKY_MAX_CPU_COUNT"] = str(os.cpu_count() if item.nodeid.startswith(THREADED) else 1)


def _fail_if_skipped(report, config):
    if report.skipped and config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"Skipped under --no-skips: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _fail_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _fail_if_skipped((yield), collector.config)


@pytest.fixture(autouse=True, scope="session")
def _interruptible():
    """A shell starts background jobs with SIGINT ignored, and the programs that tests start would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
