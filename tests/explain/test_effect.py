import numpy as np
import pytest
from scipy import stats

from benchmarks.effect_size import TRUTH, draw
from mlw_plugins import detect
from mlw_plugins.explain.contrast import fit_contrast
from mlw_plugins.explain.effect import measure_effect
from tests.helpers import assert_level, clustered_pair, normal_pair, pool_of


def effect_of(reference, current, groups=None, **options):
    return fit_contrast(pool_of(reference, current, groups, n_jobs=1, **options), ())[2]


def test_a_fixed_set_gets_the_textbook_interval():
    pool = pool_of(*normal_pair(0, 4000, 2000, 1))
    inside = pool.ids % 10 < np.where(pool.is_current, 5, 2)
    effect = measure_effect(pool, np.tile(inside, (4, 1)), (pool.random_ranks("folds") * 4).astype(np.int8))
    assert effect.size == pytest.approx(0.3)
    assert effect.low == pytest.approx(0.3 - 1.96 * np.sqrt(0.16 / 4000 + 0.25 / 2000), abs=2e-4)
    assert effect.interval[1] == pytest.approx(0.3 + 1.96 * np.sqrt(0.25 / 4000 + 0.25 / 2000), abs=2e-4)


def test_copies_of_a_row_in_one_group_do_not_narrow_the_interval():
    pair = clustered_pair(0, 200, 200, moved=80)
    single = effect_of(*pair)
    copied = effect_of(*(rows.repeat(5, axis=0) for rows in pair), np.arange(2000) // 5)
    assert copied.size - copied.low >= 0.9 * (single.size - single.low) > 0
    assert copied.margin >= 0.99 * single.margin


def test_the_interval_surrounds_the_size_and_follows_alpha():
    loose, strict = (detect(*clustered_pair(0), alpha=alpha) for alpha in (0.2, 0.01))
    assert 0 < strict.effect_interval[0] < loose.effect_interval[0] < loose.effect_size
    assert loose.effect_size < loose.effect_interval[1] < strict.effect_interval[1]
    assert detect(*clustered_pair(0), explain=False).effect_interval is None
    assert (
        detect(*clustered_pair(0), explain=False, alpha=0.2, min_effect=0.01).effect_interval == loose.effect_interval
    )


def test_two_different_constants_are_not_certain():
    low, high = detect(np.zeros(40), np.ones(30)).effect_interval
    assert 0.8 < low < high == 1


@pytest.mark.slow
@pytest.mark.parametrize(("shift", "group_size"), [(0, 1), (0, 10), (1.5, 1), (1.5, 10)])
def test_the_low_end_is_seldom_above_the_truth(shift, group_size):
    truth, groups, lows = 2 * stats.norm.cdf(shift / 2) - 1, np.arange(400) // group_size, []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        rows = (rng.normal(size=(400, 2)) + 2 * rng.normal(size=(400, 2))[groups]) / np.sqrt(5)
        rows[200:, 0] += shift
        lows.append(effect_of(rows[:200], rows[200:], groups if group_size > 1 else None, seed=seed).low)
    assert_level(np.where(np.array(lows) > truth, 0, 1), reached=False)
    assert np.mean(lows) >= truth / 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "width", "mixed"),
    [
        ("none", 10, False),
        ("shift of all", 20, False),
        ("scale of all", 20, False),
        ("scale of one column", 6, True),
        ("cluster", 10, False),
        ("new level", 4, True),
    ],
)
def test_a_tenth_reads_as_a_tenth(change, width, mixed):
    effect = effect_of(*draw(np.random.default_rng(0), change, 20_000, width, mixed))
    assert effect.size == pytest.approx(0 if change == "none" else TRUTH, abs=0.015)
