"""Streams whose rows come in runs, and rare faults in those whose rows do not."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from mlw_plugins import InputError, OnlineDetector
from mlw_plugins.methods.online import strays
from tests import markers


def series(seed, n, correlation=0.9):
    rng = np.random.default_rng(seed)
    x, y = lfilter([1], [1, -correlation], rng.normal(size=(2, n + 100)))[:, 100:]
    shops = rng.choice([f"{markers.WORD}-{name}" for name in "abcd"], n).repeat(5 if correlation > 0.5 else 1)[:n]
    return pd.DataFrame({"level": 50 + x, "other": y, "shop": shops.astype(object)})


def orders(seed, n):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"price": rng.lognormal(3, 0.5, n), "city": rng.choice(["Oslo", "Lima"], n).astype(object)})


def first_alarm(detector, rows):
    return next((result for result in detector.update_many(rows) if result.is_drift), None)


def reloaded(detector):
    detector.save(file := io.BytesIO())
    return OnlineDetector.load(file), file.getvalue()


@pytest.mark.slow
@pytest.mark.parametrize("correlation", [0.3, 0.9])
def test_series_are_quiet(correlation):
    """Taken as independent, over a third of these alarm."""
    tables = (series(seed, 6000, correlation) for seed in range(10))
    last = [OnlineDetector(rows[:1000], alpha=0.01).update_many(rows[1000:])[-1] for rows in tables]
    assert ({result.block_length for result in last}, sum(result.is_drift for result in last) <= 1) == ({50}, True)


def test_independent_rows_keep_the_exact_test_even_if_sorted():
    for rows in (orders(0, 1000), orders(1, 1000).sort_values("city")):
        detector = OnlineDetector(rows, alpha=0.01)
        assert (detector.update(rows.iloc[0]).block_length, detector.warnings) == (None, [])


def test_a_short_reference_says_how_many_rows_are_needed():
    with pytest.raises(InputError, match=r"300 rows are too few. Use at least 500"):
        OnlineDetector(series(0, 300), alpha=0.01)


FAULTS = {
    "rescaled": ("level", lambda cells: cells * 100),
    "emptied": ("other", lambda cells: cells * np.nan),
    "respelt": ("shop", lambda cells: cells.str.upper()),
}


@pytest.mark.parametrize("settings", [{"alpha": 0.01}, {"ert": 20_000, "window_size": 20}], ids=["alpha", "ert"])
@pytest.mark.slow
def test_a_fault_in_a_series_is_found_placed_and_explained(settings):
    rows = series(0, 2600)
    detector = OnlineDetector(rows[:2000], **settings)
    for kind, (name, change) in FAULTS.items():
        stream = rows[2000:].reset_index(drop=True)
        stream.loc[230:, name] = change(stream.loc[230:, name])
        detector.reset()
        alarm = first_alarm(detector, stream)
        assert (230 < alarm.time <= 530, abs(alarm.onset - 230) <= 5, next(iter(alarm.features))) == (True, True, name)
        assert alarm.landmark.sample == "reference" or alarm.landmark.position >= 230
        assert alarm.explanation.column_tests.drifted[0] == name
        assert kind == "emptied" or alarm.explanation.diagnoses[0].kind == kind
        assert "blocks of 100 are judged. False alarms are calibrated, and not exact" in alarm.summary()


@pytest.mark.parametrize("include_values", [True, False])
def test_a_restart_in_the_middle_of_a_block_changes_nothing(include_values):
    rows = series(1, 1400)
    rows.loc[1160:, "level"] *= 100
    detector = OnlineDetector(rows[:1000], alpha=0.01, include_values=include_values)
    expected, found = detector.update_many(rows[1000:]), []
    detector.reset()
    for start in range(1000, 1400, 80):
        found += map(detector.update, rows[start : start + 80].to_dict("records"))
        detector = reloaded(detector)[0]
    assert [(own.statistic, own.onset) for own in found] == [(own.statistic, own.onset) for own in expected]
    assert expected[-1].is_drift
    if not include_values:
        detector.reset()
        detector.update_many(rows[1000:1020].assign(shop="zqlate"))
        assert not markers.found(markers.unpacked(reloaded(detector)[1]), "zqlate", None)


@pytest.mark.parametrize("column", ["price", "city"])
def test_a_gross_fault_in_few_rows(column):
    detector, stream = OnlineDetector(orders(0, 5000), alpha=0.01), orders(1, 2000)
    broken = np.flatnonzero(np.random.default_rng(2).random(2000) < 0.01)
    stream.loc[broken, column] = stream.loc[broken, "price"] * 1000 if column == "price" else "Pune"
    detector.update_many(stream[:150])
    alarm = first_alarm(detector := reloaded(detector)[0], stream[150:])
    assert (alarm.onset, alarm.landmark.position in broken, [*alarm.features]) == (broken[0], True, [column])
    assert reloaded(detector)[0].update(stream.iloc[0]).landmark.position == alarm.landmark.position


def e_values(is_stray, n_reference):
    state, limits = np.zeros(9), (np.array([-np.inf]), np.array([0.5]), np.full((1, 1), np.nan))
    strays.bet_on_strays(is_stray[:n_reference, None] * 1.0, -1, np.inf, np.zeros(n_reference), *limits, state)
    strays.bet_on_strays(
        is_stray[n_reference:, None] * 1.0, 0, np.inf, found := np.zeros(len(is_stray) - n_reference), *limits, state
    )
    return found / strays.STAKE


def test_the_bet_on_strays_is_a_ratio_of_chances():
    is_stray = np.random.default_rng(0).random(90) < 0.08
    is_stray[-1] = True
    before = (np.cumsum(is_stray) - is_stray + 0.03) / (np.arange(90) + 10)
    chances, jumped = np.where(is_stray, before, 1 - before), 0
    for start in range(50, 90):
        for rate, weight in zip((0.004, 0.012, 0.04), (0.15, 0.6, 0.25), strict=True):
            prior = 300 / (start - 50 + 300) - 300 / (start - 49 + 300)
            jumped += prior * weight * chances[:start].prod() * np.where(is_stray[start:], rate, 1 - rate).prod()
    best = np.where(is_stray, is_stray.mean(), 1 - is_stray.mean()).prod()
    assert e_values(is_stray, 50)[-1] == pytest.approx(jumped / best)


@pytest.mark.parametrize("rate", [0.001, 0.01, 0.04])
def test_the_bet_on_strays_keeps_its_level(rate):
    rng = np.random.default_rng(0)
    assert np.mean([e_values(rng.random(3300) < rate, 300).max() > 10 for _ in range(400)]) <= 0.1


def test_a_landmark_is_a_row_of_the_change():
    stream = pd.concat([orders(1, 50), orders(2, 50).replace("Lima", "Pune")])
    alarm = first_alarm(OnlineDetector(orders(0, 2000), ert=2000, window_size=20), stream)
    assert alarm.landmark.row["city"] == "Pune"


@pytest.mark.parametrize("name", ["blocks", "strays"])
def test_files_of_format_3(name):
    """Each was saved 130 rows into its stream, and is never made again."""
    detector = OnlineDetector.load(Path(__file__).with_name("format_3") / f"{name}.mlw")
    stream = series(5, 900)[630:].assign(level=5000.0) if name == "blocks" else orders(6, 400).assign(city="Pune")
    alarm = first_alarm(detector, stream)
    assert (alarm.onset, alarm.block_length) == (130, 50 if name == "blocks" else None)
