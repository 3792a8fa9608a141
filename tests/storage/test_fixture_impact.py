"""A stored impact, and a detector with a model, must open in every later release. Never rewrite the fixture."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import Model, load

FIXTURE = Path(__file__).with_name("impact_format_1.mlw")


def pair():
    steps = np.arange(300)
    size, score = np.sin(steps**2.0), np.where(steps % 2, 0.9, 0.1)
    rows = pd.DataFrame({"size": size, "score": score, "truth": (steps % 2 == 1) ^ (steps % 11 == 0)})
    return rows, rows.assign(truth=rows["truth"] ^ (size > 0.7))


def test_an_impact_and_its_detector():
    (result, detector), current = load(FIXTURE), pair()[1]
    assert detector.options.model == Model("score", "truth", tolerance=0.05)
    for each in (result, detector.detect(current)):
        assert (each.is_drift, each.is_alarm, each.impact.is_harmful) == (False, True, True)
        assert each.impact.realised == pytest.approx(((current["score"] > 0.5) == current["truth"]).mean())
        assert "Errors grew in rows like" in each.summary()
    assert np.mean(result.impact.findings[0].contains(current) == (current["size"] > 0.7)) > 0.9
