"""Files of format version 1 must open in every later release. Never rewrite the fixture; add another beside it.

It holds a detector of the first table below, the default method's results for the two tables and for the two arrays,
and every method.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import MLW, Detector, Fused, load
from mlw_plugins.hosting import METHODS

FIXTURE = Path(__file__).with_name("format_1.mlw")


def arrays():
    reference, current = np.sin(np.arange(2 * 40 * 6.0) ** 2).reshape(2, 40, 6)
    current[:16] += [1.5, -1.5, 1.5, -1.5, 1.5, -1.5]
    return reference, current


def tables():
    steps = np.arange(40)
    reference = pd.DataFrame(
        {
            "size": (steps * 7 % 11).astype(np.float32),
            "visits": pd.array([None if step % 9 == 0 else step % 4 for step in steps], dtype="Int64"),
            "city": pd.Categorical(np.array(["Lima", "Oslo"])[steps % 2]),
            "note": pd.array(["é"] * 40, dtype="string"),
        },
        index=pd.date_range("2024-01-01", periods=40, tz="Europe/Oslo"),
    )
    return reference, reference.assign(city=np.where(steps < 16, "Graz", reference.city))


@pytest.fixture(scope="module")
def stored():
    return load(FIXTURE)


def test_the_detector(stored):
    reference, current = tables()
    fresh = Detector(reference, method=MLW(p=1), alpha=0.1, exclude="note")
    assert stored["detector"].options == fresh.options
    assert stored["detector"].reference.to_dict() == reference.to_dict()
    assert stored["detector"].reference.dtypes.astype(str).tolist() == ["float32", "Int64", "category", "string"]
    assert stored["detector"].detect(current).to_dict() == fresh.detect(current).to_dict()


def test_a_result_with_a_rule(stored):
    result, current = stored["table"], tables()[1]
    finding = result.findings[0]
    assert (result.method, result.is_drift, result.p_value) == (Fused(), True, 0.005)
    assert (finding.rule, finding.row["city"], finding.row_id) == (
        "city is Graz",
        "Graz",
        current.index[finding.position],
    )
    assert finding.contains(current).tolist() == [True] * 16 + [False] * 24
    assert result.score_rows(current) == pytest.approx(result.current_scores, abs=1e-4)


def test_a_result_with_a_ball(stored):
    result, current = stored["array"], arrays()[1]
    finding = result.findings[0]
    assert (result.method, finding.rule) == (Fused(), None)
    assert finding.contains(current).mean() == finding.current_share > 0.3
    assert result.score_rows(current) == pytest.approx(result.current_scores, abs=1e-4)
    assert result.summary().startswith("Drift detected")


def test_the_methods(stored):
    assert {name: type(method) for name, method in stored["methods"].items()} == {
        name: METHODS[name] for name in ("fused", "mlw", "mmlw", "me1", "bures", "mmd")
    }
