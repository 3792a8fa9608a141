"""Strata, the centring of counts, and matching, against slow and obvious versions."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from mlw_plugins.compute.counting import count_current, count_rings, group_words
from mlw_plugins.permutation.contexts import make_contexts
from mlw_plugins.permutation.labellings import unpack
from mlw_plugins.permutation.matching import matched_rows, mix_weights
from mlw_plugins.permutation.schemes import Design, Strata


def contexts_of(values, n_reference, **types):
    table = pd.DataFrame(values)
    return make_contexts([table[:n_reference], table[n_reference:]], types)


def mixed(seed, size=600):
    rng = np.random.default_rng(seed)
    codes = np.append(rng.choice(3, size, p=[0.7, 0.2, 0.1]), rng.choice(3, size // 2, p=[0.1, 0.3, 0.6]))
    return contexts_of({"shop": codes}, size), np.arange(len(codes)) >= size, rng


def test_every_arrangement_within_strata_is_equally_likely_and_no_other_occurs():
    strata, is_current = np.array([0, 1, 0, 1, 0, 1, 1]), np.array([1, 1, 0, 1, 0, 0, 0], bool)
    labels = unpack(Strata(strata).draw(np.arange(7), is_current, 560, np.random.default_rng(0)), 560 * 32)
    assert (labels[strata == 0].sum(axis=0) == 1).all()
    assert (labels[strata == 1].sum(axis=0) == 2).all()
    counts = np.array(list(Counter(map(bytes, labels.T.astype(np.uint8))).values()))
    assert len(counts) == 3 * 6
    assert np.sum((counts - counts.mean()) ** 2 / counts.mean()) < 41  # One chance in a thousand.
    assert Strata(strata).smallest_p_value(np.arange(7), is_current) == pytest.approx(1 / 18)


@pytest.mark.parametrize("seed", range(3))
def test_centred_counts_and_sums_are_those_of_labels_less_their_stratums_mean(seed):
    contexts, is_current, rng = mixed(seed)
    ids = np.arange(len(is_current))
    labellings = Design(Strata(contexts.strata), 0.05, 0, contexts).labellings(ids, is_current, 70, rng)
    labels = unpack(labellings.words, 70)
    expected = labels - pd.DataFrame(labels).groupby(contexts.strata).transform("mean").to_numpy() + is_current.mean()
    np.testing.assert_allclose(labellings.dense(labellings.words), expected, atol=1e-4)

    order, cuts = np.argsort(contexts.strata + rng.normal(size=len(ids))), np.array([50, 300, 700, len(ids)])
    by_oracle = np.cumsum(expected[order], axis=0)[cuts - 1]
    np.testing.assert_allclose(
        labellings.centred(count_current(labellings.words, order, cuts), cuts), by_oracle, atol=0.02
    )

    whole = labellings.centred_whole(
        count_rings(group_words(labellings.words), len(labellings.words), order[None], cuts[None]), cuts[None]
    )
    whole, due = whole[0].transpose(1, 0, 2).reshape(len(cuts), -1)[:, :70], cuts[:, None] * is_current.mean()
    chances = pd.Series(is_current).groupby(contexts.strata).transform("mean").to_numpy()
    variances = np.cumsum((chances * (1 - chances))[order])[cuts - 1]
    free = cuts * (1 - cuts / len(ids)) * is_current.var()
    scales = np.sqrt(free[:-1] / (variances * (1 - variances / variances[-1]))[:-1])[:, None]
    np.testing.assert_allclose(whole[:-1], (due + (by_oracle - due) * np.append(scales, 0)[:, None])[:-1], atol=0.55)
    assert (whole[-1] == is_current.sum()).all()


def test_weights_and_matched_rows_give_both_samples_one_mix():
    contexts, is_current, rng = mixed(0, 6000)
    strata = np.where(np.arange(9000) < 8900, contexts.strata, 3)  # The last current rows have no counterpart.
    weights = mix_weights(strata, is_current)
    mix = np.bincount(strata[is_current])[:3] / 2900
    for side in (is_current, ~is_current):
        np.testing.assert_allclose(np.bincount(strata[side], weights[side], 4), [*mix, 0])
    kept = matched_rows(strata, is_current, rng)
    before, now = (np.bincount(strata[kept & side], minlength=4) for side in (~is_current, is_current))
    assert now[3] == 0
    np.testing.assert_allclose(before / before.sum(), now / now.sum(), atol=0.002)
    assert (
        before.sum() * now.sum() / kept.sum()
        > 0.95 * np.minimum(*map(np.bincount, (strata[:6000], strata[6000:8900]))).sum() / 2
    )


def test_strata_of_a_number_are_narrow_keep_ties_together_and_ignore_the_order_of_rows():
    values = np.round(np.random.default_rng(0).normal(size=3000), 3)
    values[:400], values[400:420] = 0.25, np.nan
    contexts = contexts_of({"x": values}, 1500)
    table = pd.DataFrame({"x": values, "stratum": contexts.strata, "segment": contexts.segments})
    assert table.groupby("x", dropna=False)["stratum"].nunique().max() == 1
    assert table.groupby("stratum")["segment"].nunique().max() == 1
    assert table[table["x"].notna() & (table["x"] != 0.25)].groupby("stratum").size().max() <= 29
    order = np.random.default_rng(1).permutation(3000)
    assert (contexts_of({"x": values[order]}, 1500).strata == contexts.strata[order]).all()


@pytest.mark.parametrize(
    ("values", "types", "n_numbers"),
    [
        (np.arange(400) % 50, {}, 0),
        (np.arange(400), {}, 1),
        (np.arange(400) % 50, {"c": "numeric"}, 1),
        (np.arange(400) % 50 / 7, {}, 1),
        (np.arange(400) % 50 / 7, {"c": "categorical"}, 0),
    ],
)
def test_whole_numbers_that_repeat_are_categories_unless_the_user_says_otherwise(values, types, n_numbers):
    assert contexts_of({"c": values}, 200, **types).n_numbers == n_numbers


def test_many_numbers_are_balanced_within_strata():
    rng = np.random.default_rng(0)
    values = np.vstack([rng.normal(size=(2000, 6)), rng.normal(0.4, [1.5, 1, 1, 1, 1, 1], (2000, 6))])
    strata, is_current = contexts_of(pd.DataFrame(values).add_prefix("c"), 2000).strata, np.arange(4000) >= 2000
    surplus = is_current - pd.Series(is_current).groupby(strata).transform("mean").to_numpy()
    terms = np.hstack([values, values**2])
    assert np.abs(surplus @ terms / np.sqrt(surplus**2 @ (terms - terms.mean(axis=0)) ** 2)).max() < 1.5
