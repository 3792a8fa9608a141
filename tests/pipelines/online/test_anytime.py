"""The detector with alpha: its e-value, its guarantee and its power."""

import copy

import numpy as np
import pytest

from benchmarks.online_anytime import first_alarm
from mlw_plugins import InputError, OnlineDetector
from mlw_plugins.methods.online.betting import payoffs
from tests.pipelines.online.helpers import gaussian, naive_e_values, orders, splitmix_draws


def e_values(detector, rows):
    return [result.e_value for result in detector.update_many(rows)]


def test_the_e_value_matches_a_naive_one():
    reference, stream = gaussian(0, 200, 3), gaussian(1, 170, 3)
    stream[130:] += 1.5
    detector = OnlineDetector(reference, alpha=1e-5)
    fit = detector._fit
    every, new = (fit.feature_map.of(fit.reader.many(rows).encoded) for rows in (reference, stream))
    is_held_out = (every[:, None, fit.feature_map.n_local :] == fit.test.held_out).all(axis=2).any(axis=1)
    assert is_held_out.sum() == 134
    draws = splitmix_draws(fit.test.key, len(stream))
    expected = naive_e_values(new, every[is_held_out], fit.test.variances, fit.feature_map.n_kernel, draws)
    expected = [0.7 * e_value for e_value in expected]  # The rest of the stake is on strays, of which there is none.
    alarm = next(at for at, e_value in enumerate(expected) if e_value > 1e5)
    expected[alarm:] = [expected[alarm]] * (len(stream) - alarm)
    assert 130 < alarm < 165
    assert e_values(detector, stream) == pytest.approx(expected, rel=1e-9)


def test_every_bet_is_fair():
    assert payoffs().mean(axis=0) == pytest.approx(1, abs=1e-12)
    assert payoffs().min() > 0


def test_the_rows_that_are_ranked_choose_nothing():
    def features(reference):
        fit = OnlineDetector(reference, alpha=0.01)._fit
        return fit.feature_map.of(fit.reader.many(orders(1, 3)).encoded).tolist()

    reference = orders(0, 210)[["price", "age", "city", "member"]]
    expected, n_without_say = features(reference), 0
    for at in range(18):
        changed = reference.copy()
        changed.iloc[at, :3] = [np.nan, 1e6, "Atlantis"]
        n_without_say += features(changed) == expected
    assert 8 <= n_without_say <= 16  # Two thirds are held out.


@pytest.mark.slow
@pytest.mark.parametrize(
    "draw",
    [lambda seed, n: gaussian(seed, n, 8), lambda seed, n: gaussian(seed, n, 2) > 1.8, orders],
    ids=["gaussian", "rare ones", "table"],
)
def test_streams_far_longer_than_their_reference_seldom_alarm(draw):
    """Ranks among the reference alone would repeat its errors for ever, and nearly every stream would alarm."""
    n_alarms = 0
    for seed in range(10):
        rows = draw(seed, 3200)
        n_alarms += max(e_values(OnlineDetector(rows[:200], alpha=0.1, seed=seed), rows[200:])) > 10
    assert n_alarms <= 2


@pytest.mark.slow
def test_a_long_quiet_costs_little_delay():
    delays = {100: [], 10_000: []}
    for seed in range(3):
        detector, quiet = OnlineDetector(gaussian(seed, 600), alpha=0.01), gaussian(10 + seed, 10_000)
        for lead, found in delays.items():
            assert max(e_values(detector, quiet[detector.time : lead])) < 100
            changed = (gaussian([seed, run], 300) + 0.5 for run in range(4))
            found += [first_alarm(copy.deepcopy(detector), rows).time - lead for rows in changed]
    assert np.mean(delays[10_000]) < 2 * np.mean(delays[100]) < 160


@pytest.mark.parametrize(
    ("change", "most_rows"),
    [
        (lambda rows: rows + 0.25, 110),  # Only a learnt witness sees this soon.
        (lambda rows: rows * np.where(np.arange(30) == 3, 2.5, 1), 60),
        (lambda rows: np.where(np.arange(30) == 3, np.nan, rows), 10),
    ],
    ids=["diffuse", "spread", "gaps"],
)
def test_changes_are_found(change, most_rows):
    detector, delays = OnlineDetector(gaussian(0, 1000, 30), alpha=0.01), []
    for seed in range(1, 6):
        detector.reset()
        delays.append(first_alarm(detector, change(gaussian(seed, 300, 30))).time)
    assert np.median(delays) <= most_rows


def test_gaps_in_a_category_are_found_at_once():
    alarm = first_alarm(OnlineDetector(orders(0, 300), alpha=0.01), orders(1, 30).assign(city=None))
    assert (alarm.time < 10, next(iter(alarm.features))) == (True, "city")


def test_one_wild_row_raises_no_alarm_and_an_alarm_stays_until_a_reset():
    detector = OnlineDetector(gaussian(0, 200), alpha=0.01)
    assert detector.update(np.full(4, 1e300)).summary().startswith("No drift detected after 1 row (e-value ")
    alarm = first_alarm(detector, gaussian(1, 50) + 2)
    assert {(r.is_drift, r.e_value) for r in detector.update_many(gaussian(2, 1000))} == {(True, alarm.e_value)}
    detector.reset()
    last = detector.update(np.zeros(4))
    assert (last.is_drift, last.onset, last.explanation, last.explained_rows) == (False, None, None, None)


@pytest.mark.parametrize("draw", [gaussian, lambda seed, n: gaussian(seed, n, 150), orders])
def test_batches_of_any_size_agree_with_single_rows(draw):
    detector, rows = OnlineDetector(draw(0, 300), alpha=0.05), draw(1, 1100)
    singles = rows.to_dict("records") if hasattr(rows, "to_dict") else rows
    expected = [detector.update(row).e_value for row in singles[:700]]
    detector.reset()
    assert [*e_values(detector, rows[:3]), *e_values(detector, rows[3:])][:700] == expected


def test_it_starts_without_simulation_and_says_what_it_is():
    reports = []
    detector = OnlineDetector(gaussian(0, 200), alpha=0.02, progress=lambda *report: reports.append(report))
    result = detector.update(np.zeros(4))
    assert (reports, repr(detector)) == ([], "OnlineDetector(alpha=0.02, time=1)")
    assert (detector.alpha, detector.ert, detector.window_size, detector.threshold) == (0.02, None, None, 50)
    assert (result.statistic, result.threshold) == (result.e_value, 50)


def test_a_mildly_serial_reference_is_judged_in_blocks():
    rows = gaussian(0, 1001)
    assert OnlineDetector(rows, alpha=0.01).warnings == []
    assert [warning.code for warning in OnlineDetector(rows[1:] + 0.3 * rows[:-1], alpha=0.01).warnings] == ["blocks"]


def test_a_constant_reference_sees_any_other_value():
    detector = OnlineDetector(np.ones((200, 2)), alpha=0.01)
    assert max(e_values(detector, np.ones((500, 2)))) < 100
    assert list(first_alarm(detector, np.tile([1.0, 2.0], (20, 1))).features) == ["1"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "as in alpha=0.01; or both ert and window_size"),
        ({"ert": 100}, "both ert and window_size"),
        ({"alpha": 0.01, "window_size": 10}, "Give alpha alone"),
        ({"alpha": 0.01, "n_runs": 200}, "no simulation"),
        ({"alpha": 5}, "between 0 and 1"),
        ({"alpha": 1e-300}, "at least 1e-12"),
        ({"alpha": 0.01}, "at least 200 rows"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        OnlineDetector(gaussian(0, 199), **settings)
