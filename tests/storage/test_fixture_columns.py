"""Stored column tests, diagnoses, filters and new levels must open in every later release. Never rewrite the fixture.

It holds the default method's result for each of the pairs below.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import load

FIXTURE = Path(__file__).with_name("columns_format_1.mlw")


def noise(*shape):
    return np.sin(np.arange(np.prod(shape), dtype=float) ** 2).reshape(shape)


def pairs():
    steps = np.arange(120)
    trips = pd.DataFrame({"carrier": np.array(["AA", "DL", "WN"])[steps % 3], "miles": 100.0 + steps * 37 % 101})
    codes = pd.DataFrame({"product": [f"old{step % 60}" for step in range(300)]})
    points = noise(2, 150, 4)
    points[1, :40] = 0.1 * points[1, :40] + [0.2, -0.2, 0.1, 0]
    return {
        "fault": (trips, trips.assign(miles=trips.miles.where(trips.carrier != "WN", trips.miles * 1000))),
        "levels": (codes, codes.replace("old", "new", regex=True)),
        "ball": tuple(pd.DataFrame(side, columns=list("abcd")) for side in points),
    }


@pytest.fixture(scope="module")
def stored():
    return load(FIXTURE)


def test_column_tests_and_a_diagnosis(stored):
    result, (reference, current) = stored["fault"], pairs()["fault"]
    assert (result.column_tests.drifted, result.column_tests["carrier"].p_value) == (["miles"], 1)
    assert result.column_tests["miles"].ks_distance == pytest.approx(1 / 3, abs=0.02)
    assert sum(result.column_tests["miles"].histogram.current) == 120
    assert result.effect_interval[0] < 1 / 3 < result.effect_interval[1]
    (diagnosis,) = result.diagnoses
    assert (diagnosis.kind, diagnosis.where, diagnosis.parameters["factor"]) == ("rescaled", "carrier is WN", 1000)
    pd.testing.assert_frame_equal(diagnosis.repair(current), reference)
    assert current.query(result.findings[0].to_query()).equals(current[current.carrier == "WN"])


def test_new_levels(stored):
    finding, (reference, current) = stored["levels"].findings[0], pairs()["levels"]
    assert finding.rule.startswith("product is one of the 60 values")
    assert (finding.contains(reference).mean(), finding.contains(current).mean()) == (0, 1)
    assert len(current.query(finding.to_query())) == 300


def test_a_balls_closest_rule(stored):
    finding, rows = stored["ball"].findings[0], pd.concat(pairs()["ball"], ignore_index=True)
    selected = rows.query(finding.to_query())
    assert finding.rule is None
    assert finding.closest_rule.precision == pytest.approx(finding.contains(selected).mean())
