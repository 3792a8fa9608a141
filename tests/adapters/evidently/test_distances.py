"""The column tests' distances are Evidently's."""

import numpy as np
import pandas as pd
import pytest
from evidently import DataDefinition, Dataset, Report
from evidently.metrics import ValueDrift

from mlw_plugins.explain.column_tests import compare_columns
from tests.helpers import customers, pool_of

METHODS = {"psi": "psi", "jensen_shannon": "jensenshannon", "wasserstein": "wasserstein"}
NUMBERS, CATEGORIES = ["age", "income", "stars", "tiny"], ["plan", "region", "renewed"]


@pytest.mark.parametrize(("size", "tolerance"), [(512, 1e-9), (15_000, 1e-3)])
def test_distances_agree_with_evidently(size, tolerance):
    rng = np.random.default_rng(size)
    reference, current = (
        customers(rng, size).assign(stars=rng.integers(1, most, size), tiny=rng.normal(size=size) / 10**most)
        for most in (5, 7)
    )
    current["income"] *= 1.3
    current.loc[:40, "plan"], current.loc[:20, "region"] = "student", None
    tests = compare_columns(pool_of(reference, current))

    wanted = [(name, kind) for name in tests for kind in METHODS if name in NUMBERS or kind != "wasserstein"]
    definition = DataDefinition(numerical_columns=NUMBERS, categorical_columns=CATEGORIES)
    report = Report([ValueDrift(column=name, method=METHODS[kind]) for name, kind in wanted])
    run = report.run(*(Dataset.from_pandas(pd.DataFrame(table), definition) for table in (current, reference)))
    theirs = dict(zip(wanted, (metric["value"] for metric in run.dict()["metrics"]), strict=True))
    assert {(name, kind): tests[name].distances[kind] for name, kind in wanted} == pytest.approx(theirs, rel=tolerance)
