import numpy as np
import pandas as pd
import pytest

from mlw_plugins import OnlineDetector, monitor
from tests.pipelines.online.helpers import broken_orders, orders


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("DO_NOT_TRACK", "true")


@pytest.fixture(scope="session")
def table():
    """Four days, of which the third has no rows and the last has a new shop."""
    days = np.repeat(pd.to_datetime(["2024-03-01", "2024-03-02", "2024-03-04"], utc=True), 100)
    amounts = np.tile(np.random.default_rng(0).normal(size=100), 3)
    table = pd.DataFrame({"day": days, "amount": amounts, 'shop "a"\\\n': ["north", "south"] * 150})
    table.iloc[260:, 2] = "secret-shop"
    return table.set_axis([f"secret-{at}" for at in range(300)])


@pytest.fixture(scope="session")
def timeline(table):
    return monitor(table, time="day", window="day")


@pytest.fixture(scope="session")
def stream():
    """An online detector's results, on prices that are in cents from row 10."""
    return OnlineDetector(orders(0, 300), alpha=0.01).update_many(broken_orders(1, 10, 120))


@pytest.fixture
def quiet(timeline):
    return timeline.windows[1].result


@pytest.fixture
def drifted(timeline):
    return timeline.windows[3].result
