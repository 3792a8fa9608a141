"""Stored segments, usual ranges and their detectors must open in every later release. Never rewrite the fixture.

It holds a result and a detector for each pair below.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from mlw_plugins import load

FIXTURE = Path(__file__).with_name("contexts_format_1.mlw")


def pairs():
    steps = np.arange(840)
    rows = pd.DataFrame({"week": steps // 40, "shop": np.array(["a", "b"])[steps % 2], "price": np.sin(steps**2.0)})
    shops = rows[["shop", "price"]]
    return {
        "given": (shops[:120], shops[120:240].assign(price=shops["price"] + 3 * (shops["shop"] == "b"))),
        "usual": (rows[:800], shops[800:].assign(price=shops["price"].mask(steps % 4 < 2, 9.0))),
    }


def test_segments():
    (result, detector), current = load(FIXTURE)["given"], pairs()["given"][1]
    for each in (result, detector.detect(current)):
        assert each.given == ("shop",)
        assert [(s.context, s.is_drift, s.n_current) for s in each.segments] == [
            ({"shop": "b"}, True, 60),
            ({"shop": "a"}, False, 60),
        ]
    assert result.findings[0].contains(current).sum() in (0, 60)


def test_usual_variation():
    (result, detector), current = load(FIXTURE)["usual"], pairs()["usual"][1]
    for each in (result, detector.detect(current)):
        assert (each.reference_windows, each.findings[0].usual_range, each.effect_size) == (20, (0, 0), 0.5)
        assert "50.0% of this week; usually 0%" in each.summary()
    assert result.score_rows(current).tolist() == (current["price"] == 9).tolist()
