"""`monitor`, one run of a job, and a run after each window give the same verdicts."""

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import monitor
from tests.jobs.helpers import Site, day

USUAL = "[options]\nusual_variation = true"
DESIGNS = {
    "fixed": ({"reference": "windows = 3"}, {"reference": 3, "horizon": 10}),
    "rolling": ({"reference": "windows = 3\nrolling = true"}, {"reference": 3, "rolling": True, "horizon": 10}),
    "growing history": ({"reference": "", "rest": USUAL}, {"usual_variation": True}),
    "rolling history": (
        {"reference": "windows = 7\nrolling = true", "rest": USUAL},
        {"usual_variation": True, "reference": 7, "rolling": True},
    ),
}
EVENTS = [
    lambda rows: None,
    lambda rows: rows[:3],
    lambda rows: pd.concat([rows, rows]),
    lambda rows: rows.assign(amount=rows["amount"] * 100),
    lambda rows: rows.assign(plan=None),
]


def verdicts(result):
    windows = [
        (own.label, own.status, own.result and own.result.p_value, [outage.kind for outage in own.outages])
        for own in result.windows
    ]
    return windows, [(own.kind, own.columns, own.opened, own.closed) for own in result.incidents]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("design", DESIGNS)
def test_with_gaps_faults_and_late_rows(design, seed, tmp_path):
    (settings, arguments), rng = DESIGNS[design], np.random.default_rng([seed, len(design)])
    first = 8 if "history" in design else 4
    tables = [day(number, 120) for number in range(first + 7)]
    for number, event in zip(first + rng.permutation(6)[:4], rng.permutation(len(EVENTS)), strict=False):
        tables[number] = EVENTS[event](tables[number])
    late = [at for at in rng.permutation(len(tables) - 2) if tables[at] is not None and len(tables[at]) == 120][:3]

    (tmp_path / "daily").mkdir()
    daily = Site(tmp_path / "daily", 0, **settings)
    for number, rows in enumerate(tables):
        daily.add(rows[:-6] if number in late else rows)
        if number - 2 in late:
            daily.put(number - 2, tables[number - 2])
        if number >= first - 1:
            last, page = daily.run(verdicts), daily.page
    (tmp_path / "once").mkdir()
    once = Site(tmp_path / "once", 0, **settings)
    once.add(*tables)
    rows = pd.concat([own for own in tables if own is not None], ignore_index=True)
    expected = verdicts(monitor(rows, time="seen", window="day", **arguments))
    assert once.run(verdicts) == expected
    assert last == expected
    assert len(expected[1]) >= 2
    assert "<html" in page
