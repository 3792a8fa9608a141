import pytest
from evidently import Run
from evidently.metrics import ValueDrift
from evidently.metrics.embeddings import EmbeddingsDrift
from evidently.presets import DataDriftPreset

from mlw_evidently import LandmarkDriftMethod, hooks
from mlw_plugins import MLW, detect
from tests.adapters.evidently.helpers import drifted, embedded, entry, run, statuses, unchanged


def test_the_stock_preset_tests_each_column_once(monkeypatch):
    calls = []
    monkeypatch.setattr(hooks, "_p_values", {})
    monkeypatch.setattr(hooks, "detect", lambda *samples, **options: calls.append(1) or detect(*samples, **options))
    reference, current = drifted()
    tables = reference.assign(flat=1.0), current.assign(spend=reference.spend, flat=1.0)
    count, *columns = run(DataDriftPreset(method="mlw"), tables).dict()["metrics"]
    p_values = {column["config"]["column"]: column["value"] for column in columns}
    assert p_values == {"age": 0.005, "plan": 0.005, "spend": 1, "flat": 1}
    assert count["value"]["count"] == 2
    assert len(calls) == 4


def test_a_columns_threshold_is_the_tests_level():
    snapshot = run(ValueDrift(column="age", method="fused", threshold=0.001), drifted(), include_tests=True)
    assert (snapshot.dict()["metrics"][0]["value"] < 0.001, statuses(snapshot)) == (True, ["FAIL"])
    assert entry(ValueDrift(column="age", method="fused"), unchanged())["value"] > 0.5


@pytest.mark.slow
def test_the_embedding_method_gives_the_cores_p_value():
    tables, definition = embedded(60)
    tables = [rows.filter(regex=r"e\d")[10:] for rows in tables]  # So few drifted rows that the p-value can vary.
    metric = EmbeddingsDrift(embeddings_name="meaning", drift_method=LandmarkDriftMethod(method=MLW(p=1)))
    snapshot, expected = run(metric, tables, definition), detect(*(t.to_numpy() for t in tables), method=MLW(p=1))
    assert Run.loads(snapshot.dumps()).dict()["metrics"][0]["value"] == expected.p_value > 0.005
