import json

import numpy as np
import pandas as pd
import pytest
from evidently import Report, Run
from evidently.core.metric_types import Metric
from evidently.metrics.group_by import GroupBy
from evidently.presets import DataDriftPreset
from evidently.tests import gt, lt

from mlw_evidently import LandmarkDrift, LandmarkDriftPreset
from mlw_plugins import MLW, InputError, detect
from mlw_plugins.hosting import METHODS
from tests.adapters.evidently.helpers import drifted, embedded, entry, findings, run, statuses, unchanged, widgets


@pytest.mark.parametrize("method", [*METHODS, MLW(p=1, sigma=(1, 2))], ids=str)
def test_every_method_gives_the_cores_result(method):
    snapshot, expected = run(LandmarkDrift(method=method), drifted()), detect(*drifted(), method=method)
    found = json.loads(snapshot.json(), parse_constant=pytest.fail)["metrics"][0]
    assert found["value"] == expected.p_value
    assert found.items() >= expected.to_dict().items()
    assert found["findings"][0]["position"] < 40
    assert Run.loads(snapshot.dumps()).dict()["metrics"][0]["value"] == expected.p_value


def test_a_callable_kernel_is_used_and_stored_by_name():
    def cauchy(x, y):
        return 1 / (1 + np.square(x[:, None] - y).sum(axis=-1))

    found = json.loads(run(LandmarkDrift(method=MLW(kernel=cauchy)), drifted()).json())["metrics"][0]
    assert found["statistic"] == detect(*drifted(), method=MLW(kernel=cauchy)).statistic
    assert found["config"]["method"]["kernel"] == "cauchy"


def test_the_snapshot_holds_the_whole_result():
    metric = LandmarkDrift()
    result = run(metric, drifted()).metric_results[metric.metric_id].result
    assert result.findings[0].contains(drifted()[1])[:40].mean() > 0.9


def test_a_metric_has_one_identity_for_each_setting():
    assert LandmarkDrift(method="MLW").metric_id == LandmarkDrift(method=MLW()).metric_id
    metric = LandmarkDrift(method=MLW(p=1), exclude="age", tests=[gt(0.01)])
    assert metric.metric_id != LandmarkDrift(method=MLW(p=3), exclude="age", tests=[gt(0.01)]).metric_id
    assert Metric.validate(json.loads(json.dumps(metric.dict()))).metric_id == metric.metric_id
    configs = [LandmarkDrift(n_jobs=n).to_calculation().to_metric_config().params for n in (1, 2)]
    assert configs[0] == configs[1]


@pytest.mark.parametrize("kind", [LandmarkDrift, LandmarkDriftPreset])
def test_bad_arguments_are_refused_at_once(kind):
    with pytest.raises(TypeError, match="Did you mean 'include_values'"):
        kind(include_value=False)
    with pytest.raises(InputError, match="no p-value can reach"):
        kind(n_permutations=5)
    with pytest.raises(InputError, match="Use one of"):
        kind(method="ks")
    with pytest.raises(InputError, match="not a column name"):
        kind(groups=[1, 2])


@pytest.mark.parametrize("kind", [LandmarkDrift, LandmarkDriftPreset])
def test_the_default_test_follows_is_drift(kind):
    assert statuses(run(kind(), drifted(), include_tests=True)) == ["FAIL"] * 4  # The table, and its three columns.
    assert statuses(run(kind(), unchanged(), include_tests=True)) == ["SUCCESS"] * 4
    assert statuses(run(kind(), drifted())) == []
    small = run(kind(min_effect=0.5), drifted(), include_tests=True)
    assert small.dict()["metrics"][0]["is_significant"]
    assert statuses(small) == ["SUCCESS"] * 4
    assert small.tests_results[0].description.startswith("No alarm")


def test_users_conditions_replace_the_default():
    assert statuses(run(LandmarkDrift(tests=[gt(0.001), gt(0.5)]), drifted(), include_tests=True)) == [
        "SUCCESS",
        "FAIL",
    ]
    preset = LandmarkDriftPreset(tests=[gt(0.001)], effect_size_tests=[lt(0.1), lt(0.3)])
    assert statuses(run(preset, drifted())) == ["SUCCESS", "FAIL", "SUCCESS"]
    assert statuses(run(LandmarkDriftPreset(include_tests=False), drifted(), include_tests=True)) == []


def test_the_preset_works_beside_the_stock_one():
    drift, size, stock = run([LandmarkDriftPreset(), DataDriftPreset()], drifted()).dict()["metrics"][:3]
    assert size["value"] == drift["effect_size"] == pytest.approx(0.2, abs=0.05)
    assert stock["value"] == entry(DataDriftPreset(), drifted())["value"]


def test_the_preset_tests_each_embedding_apart():
    tables, definition = embedded()
    tables = [table.assign(age=np.linspace(20, 60, len(table))) for table in tables]
    columns, _, meaning, _ = run(LandmarkDriftPreset(), tables, definition).dict()["metrics"]
    assert (columns["config"]["section"], list(columns["features"]), columns["is_drift"]) == ("columns", ["age"], False)
    assert (meaning["config"]["section"], meaning["features"], meaning["is_drift"]) == ("meaning", {}, True)
    together = entry(LandmarkDrift(), tables, definition)
    assert (list(together["features"]), together["is_drift"]) == (["age"], True)  # No coordinate is named.
    assert len(run(LandmarkDriftPreset(), *embedded()).dict()["metrics"]) == 2


def test_only_the_broken_columns_test_fails():
    reference, current = unchanged()
    snapshot = run(LandmarkDrift(), (reference, current.assign(spend=current.spend * 100)), include_tests=True)
    by_name = {test.name.split(": ")[-1]: test.status.value for test in snapshot.tests_results[1:]}
    assert by_name == {"spend": "FAIL", "age": "SUCCESS", "plan": "SUCCESS"}
    assert widgets(snapshot)[0]["insights"][0]["text"].startswith("spend is 100 times its usual value")


def shops():
    """Only the second shop has drifted."""
    pairs = zip(unchanged(), drifted(), strict=True)
    return [
        pd.concat([calm.assign(shop="east"), moved.assign(shop="west")], ignore_index=True) for calm, moved in pairs
    ]


@pytest.mark.parametrize("metric", [GroupBy(LandmarkDrift(), "shop"), LandmarkDriftPreset(group_by="shop")])
def test_each_group_is_tested_alone(metric):
    snapshot = run(metric, shops(), include_tests=True)
    assert [(m["n_current"], m["is_drift"]) for m in snapshot.dict()["metrics"]] == [(200, False), (200, True)]
    assert statuses(snapshot) == ["SUCCESS"] * 4 + ["FAIL"] * 4
    assert "'west'" in snapshot.tests_results[4].name
    assert 200 <= int(findings(widgets(snapshot))[0]["landmark"].split()[-1][:-1]) < 240  # The index label follows.


def test_a_group_without_reference_rows_is_named():
    reference, current = shops()
    with pytest.raises(InputError, match="'west': the reference data is empty"):
        run(GroupBy(LandmarkDrift(), "shop"), (reference[:200], current))


@pytest.mark.parametrize("kind", [LandmarkDrift, LandmarkDriftPreset])
def test_missing_data_is_named(kind):
    reference, current = drifted()
    with pytest.raises(InputError, match="needs a reference"):
        Report([kind()]).run(current)
    with pytest.raises(InputError, match="current data is empty"):
        run(kind(), (reference, current[:0]))
    with pytest.raises(InputError, match="no usable column among 'age'"):
        run(kind(), (reference[["age"]], current[["age"]]), {"id_column": "age"})


def test_groups_and_blocks_reach_the_core():
    tables = [table.assign(visit=at * 100 + table.index // 5) for at, table in enumerate(drifted())]
    grouped = entry(LandmarkDrift(groups="visit"), tables)
    assert grouped["null_distribution"] == detect(*tables, groups="visit").to_dict()["null_distribution"]
    blocked = entry(LandmarkDrift(block_length=10), drifted())
    assert blocked["null_distribution"] == detect(*drifted(), block_length=10).to_dict()["null_distribution"]
