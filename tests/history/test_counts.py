"""Profiles and evidence, against plain code that shares nothing with them."""

import numpy as np
import pandas as pd
import pytest

from mlw_plugins.history import cells
from mlw_plugins.history.calibration import Calibration
from mlw_plugins.history.evidence import LEAST_ERROR, beyond_usual
from mlw_plugins.pipelines.watch import Part
from mlw_plugins.sources.samples import open_sample
from tests.history.tables import detector_of, windows


def counted(rows, tables):
    watch = detector_of(tables)._past[0]
    profile = watch.counting.count(Part.whole(open_sample(rows, "rows", None), ()), watch.options)
    return watch.counting.tokenizer, profile


@pytest.mark.parametrize("seed", range(3))
def test_counts_are_those_of_the_cells(seed):
    *tables, rows = windows(seed, 8)
    tokenizer, profile = counted(rows, tables)
    views = tokenizer.split(profile.total())

    def counts(view, *names):
        return views[view][[tokenizer.names(view, at) for at in range(len(views[view]))].index(names)]

    delay = rows["delay"]
    signs = counts("sign", "delay")[[0, cells.NEGATIVE, cells.ZERO, cells.POSITIVE]]
    assert signs.tolist() == [delay.isna().sum(), (delay < 0).sum(), (delay == 0).sum(), (delay > 0).sum()]
    assert sorted(filter(None, counts("level", "city"))) == sorted(rows["city"].value_counts())
    assert {at: n for at, n in enumerate(counts("length", "city")) if n} == rows[
        "city"
    ].str.len().value_counts().to_dict()
    assert sorted(filter(None, counts("pair", "city", "channel"))) == sorted(rows.groupby(["city", "channel"]).size())
    decimals = rows["fare"].map(lambda fare: len(f"{fare:.2f}".rstrip("0").partition(".")[2]))
    assert counts("digits", "fare")[np.flatnonzero(counts("digits", "fare"))[-2:]].tolist() == [
        (decimals == 1).sum(),
        (decimals == 2).sum(),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_the_profiles_of_parts_add_up_to_that_of_the_whole_in_any_order(seed):
    *tables, rows = windows(seed, 8)
    rows = pd.concat([rows, rows[:50]]).sample(frac=1, random_state=seed)
    whole, first, second = (counted(part, tables)[1] for part in (rows.sort_index(), rows[:123], rows[123:]))
    assert np.array_equal((first + second).total(), whole.total())
    assert sorted((first + second).copies[0][1]) == sorted(rows.value_counts(dropna=False))


def test_a_range_tokens_middle_is_close_to_its_values():
    values = np.sinh(np.random.default_rng(0).normal(0, 4, 5000))
    tokens = np.empty((4, len(values)), np.uint16)
    cells.number_tokens(values, 0.0, 1.0, 64, np.empty(len(values), np.uint64), tokens)
    error = np.abs(np.log1p(np.abs(cells.range_middles(tokens[1].astype(int)))) - np.log1p(np.abs(values)))
    assert error[np.abs(values) < 15].max() < 0.04
    assert error.max() < 0.25
    assert np.all(np.diff(tokens[1][np.argsort(values)].astype(int)) >= 0)


@pytest.mark.parametrize("seed", range(5))
def test_evidence_is_half_the_squared_distance_beyond_the_range(seed):
    """Every window comes twice, so that none stands alone."""
    rng = np.random.default_rng(seed)
    before, now = rng.uniform(0.3, 0.5, (6, 40)).repeat(2, axis=0), rng.uniform(0.05, 0.9, 40)
    found = beyond_usual(before, np.full(12, 400), now, 400)
    for at, share in enumerate(now):
        low, high, own = (np.arcsin(value**0.5) for value in (before[:, at].min(), before[:, at].max(), share))
        distance = own - np.clip(own, low, high)
        expected = distance * abs(distance) / (0.25 / 400 + LEAST_ERROR**2 + (0.4 * (high - low)) ** 2) / 2
        assert found.evidence[at] == pytest.approx(expected, rel=0.01, abs=0.01)
    assert found.high == pytest.approx(before.max(axis=0))


@pytest.mark.parametrize("alpha", [0.5, 0.05, 0.002, 1e-6])
@pytest.mark.parametrize("n_windows", [7, 400])
def test_any_alpha_has_a_threshold(alpha, n_windows):
    calibration = Calibration([1.0] * 7, n_windows)
    assert calibration.p_value(calibration.threshold(alpha)) == pytest.approx(alpha)
