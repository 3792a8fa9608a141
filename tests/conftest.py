"""Settings for every test."""

import os
import signal

import pytest

os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MPLBACKEND", "Agg")

# None of their quick tests needs a host.
STATISTICS = (
    "tests/methods/",
    "tests/permutation/",
    *(f"tests/explain/test_{name}.py" for name in ("column_tests", "diagnoses", "effect", "explanation")),
    *(f"tests/pipelines/test_{name}.py" for name in ("given", "impact", "options")),
    "tests/encoding/test_hidden_drift.py",
    "tests/pipelines/test_contract.py::test_level",
    "tests/pipelines/windows/test_usual_variation.py",
    "tests/text_and_images/test_topics.py",
)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail where a missing host or program would skip a test")
    parser.addoption("--lean", action="store_true", help="leave out the quick tests of statistics, which tests/run has")


def pytest_collection_modifyitems(config, items):
    """The slow ones stay, and with the tests of kernels, results and adapters they compile every statistic."""
    if config.getoption("--lean"):
        left_out = [
            item for item in items if item.nodeid.startswith(STATISTICS) and not item.get_closest_marker("slow")
        ]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]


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
