"""Stopping early keeps the level, and changes nothing but the number of permutations."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest

from mlw_plugins import detect
from mlw_plugins.methods.base import Outcome
from mlw_plugins.permutation.significance import p_value
from mlw_plugins.pipelines import sequential
from mlw_plugins.pipelines.sequential import on_all_rows
from tests.helpers import assert_level, customers, labels_of, normal_pair, pool_of


@dataclass
class Original:
    """A pool and a method in one, whose labellings have the given statistics."""

    statistics: np.ndarray
    design: SimpleNamespace
    exact = ringed = True
    is_wide = False
    tested = property(lambda self: self)
    n_labellings = property(lambda self: len(self.statistics))

    def with_labellings(self, count):
        return replace(self, statistics=self.statistics[:count])

    def test(self, pool):
        return Outcome(pool.statistics, None, None, None)


@pytest.fixture(params=[False, True])
def plain_rules(request, monkeypatch):
    """The level must hold whether or not the short looks are passed over."""
    monkeypatch.setattr(sequential, "_has_plain_rule", lambda pool: request.param)


def stopped_p_value(statistics, alpha):
    given = Original(statistics, SimpleNamespace(alpha=alpha))
    kept = on_all_rows(given, given, lambda look: None)[1].statistics
    return p_value(kept[0], kept[1:])


@pytest.mark.parametrize("tail", [0.3, 1, 30])
@pytest.mark.parametrize(("alpha", "total"), [(0.05, 200), (0.01, 1000), (0.005, 2000)])
def test_no_more_than_alpha_of_the_labellings_would_alarm(alpha, total, tail, plain_rules):
    """Each takes the observed one's place in turn, with its batch. Long tails give most batches a clear leader."""
    statistics = np.random.default_rng(total).pareto(tail, total).reshape(min(5, total // 200), -1)
    p_values = np.array(
        [
            stopped_p_value(np.roll(statistics, (-batch, -at), axis=(0, 1)).ravel(), alpha)
            for batch, at in np.ndindex(statistics.shape)
        ]
    )
    assert 0.9 * alpha <= np.mean(p_values <= alpha) <= alpha


@pytest.mark.slow
def test_the_default_keeps_a_small_level():
    rng = np.random.default_rng(0)
    results = [detect(*rng.normal(size=(2, 40, 2)), alpha=0.01, seed=seed, explain=False) for seed in range(1500)]
    for level in (0.01, 0.2):
        assert_level([result.p_value for result in results], level, reached=level == 0.01)


def test_a_small_level_is_cheap_without_drift_and_with_plain_drift():
    rng = np.random.default_rng(1)
    quiet = [detect(customers(rng, 300), customers(rng, 300), alpha=0.001, explain=False) for _ in range(10)]
    assert np.median([result.n_permutations for result in quiet]) < 200
    drifted = detect(customers(rng, 300), customers(rng, 300).assign(plan="trial"), alpha=0.001, explain=False)
    assert (drifted.is_drift, drifted.n_permutations, drifted.p_value) == (True, 1999, 1 / 2000)


@pytest.mark.parametrize("shift", [0, 5])
def test_a_number_that_the_user_sets_is_run_whole(shift):
    reference, current = np.random.default_rng(2).normal(size=(2, 100, 3))
    result = detect(reference, current + shift, n_permutations=1234)
    assert result.n_permutations == len(result.null_distribution) == 1234


def test_a_later_look_extends_the_earlier_labellings():
    pool = pool_of(*normal_pair(3, 50, 70, 2), alpha=0.01)
    assert np.array_equal(labels_of(pool.with_labellings(64)), labels_of(pool.with_labellings(1000))[:64])


@pytest.mark.parametrize("shift", [0, 0.15, 1])
def test_threads_change_no_answer(shift):
    reference, current = np.random.default_rng(4).normal(size=(2, 700, 4))
    one, many = (detect(reference, current + shift, alpha=0.01, n_jobs=threads).to_dict() for threads in (1, 4))
    assert one == many


@pytest.fixture
def glancing(monkeypatch):
    """From 1,000 rows, at 400 of them."""
    for name, value in (("_GLANCED_ROWS", 400), ("_FEWEST_ROWS", 1000), ("_FEWEST_OF_EACH", 50)):
        monkeypatch.setattr(f"mlw_plugins.pipelines.sequential.{name}", value)


def test_plain_drift_is_found_in_a_part_of_the_rows_and_measured_on_all(glancing):
    x, y = np.random.default_rng(0).normal(size=(2, 3000, 4))
    y[:900, 0] += 9
    y[:, 1] += 0.2  # Too little to show in 400 rows.
    result = detect(x, y, approximate=True)
    assert (result.p_value, any("plain in 400 random rows" in text for text in result.approximations)) == (0.005, True)
    assert result.findings[0].current_share == pytest.approx(0.3, abs=0.01)
    assert (result.column_tests.drifted, len(result.current_scores)) == (["0", "1"], 3000)


def test_a_test_of_all_rows_pays_for_the_glance(glancing):
    x, y = np.random.default_rng(0).normal(size=(2, 3000, 4))
    y[:, 1] += 0.2
    own, fixed = (detect(x, y, approximate=True, explain=False, n_permutations=count) for count in (None, 199))
    assert (own.p_value, fixed.p_value) == (0.01, 0.005)
    assert not any("plain in" in text for text in own.approximations)
