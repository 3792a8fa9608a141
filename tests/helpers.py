"""Seeded samples, and access to the pool behind a test."""

import numpy as np
import pandas as pd
from scipy import stats

from mlw_plugins import Options
from mlw_plugins.permutation.labellings import unpack
from mlw_plugins.pipelines.design import Structure
from mlw_plugins.pipelines.pooling import make_pool
from mlw_plugins.sources.samples import open_sample


def normal_pair(seed, m, n, width):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(m, width)), rng.normal(size=(n, width))


def tied_pair(seed, m, n, width):
    rng = np.random.default_rng(seed)
    return rng.integers(3, size=(m, width)).astype(float), rng.integers(3, size=(n, width)).astype(float)


def clustered_pair(seed, m=300, n=300, width=5, moved=30):
    """The first ``moved`` current rows form a new, distant cluster."""
    reference, current = normal_pair(seed, m, n, width)
    current[:moved] = 0.5 * current[:moved] + 5
    return reference, current


def customers(rng, size):
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, size),
            "income": np.where(rng.random(size) < 0.05, np.nan, rng.lognormal(10, 0.7, size)),
            "plan": rng.choice(["basic", "plus", "family", "trial"], size, p=[0.5, 0.3, 0.15, 0.05]),
            "region": rng.choice(["north", "south", "east", "west"], size),
            "renewed": rng.random(size) < 0.7,
        }
    )


def pool_of(reference, current, groups=None, **options):
    samples = open_sample(reference, "x", None), open_sample(current, "y", None)
    return make_pool(samples, Options(**options), Structure(groups))


def labels_of(pool):
    """A boolean row for each labelling, over the pool's rows."""
    return unpack(pool.labellings.words, pool.n_labellings).T.astype(bool)


def assert_level(p_values, alpha=0.05, *, reached=True):
    """False alarms are no more than chance allows and, unless ties hold them back, no fewer."""
    low, high = stats.binom.interval(0.999, len(p_values), alpha)
    assert (low if reached else 0) <= np.sum(np.array(p_values) <= alpha) <= high


def shops(seed=0, size=300):
    """Two samples with another mix of shops, in which only the prices of the shop "south" rose."""
    rng, samples = np.random.default_rng(seed), []
    for mix, rise in (([0.6, 0.3, 0.1], 0), ([0.1, 0.3, 0.6], 4)):
        shop = rng.choice(3, size, p=mix)
        price = 10 * shop + rng.normal(size=size) + rise * (shop == 1)
        samples.append(pd.DataFrame({"shop": np.array(["north", "south", "east"])[shop], "price": price}))
    return samples


def weeks(seed=0, size=100):
    """Twenty weeks whose delays all differ; and one more, in which a fifth of the fares are 0."""
    rng, week = np.random.default_rng(seed), np.arange(21).repeat(size)
    delay, fare = rng.normal(size=21)[week] + rng.normal(size=len(week)), rng.gamma(9, 10, len(week))
    fare[-size // 5 :] = 0
    rows = pd.DataFrame({"week": week, "delay": delay, "fare": fare})
    return rows[week < 20], rows[week == 20].drop(columns="week").reset_index(drop=True)


def loans(seed=0, size=1500, young=0.1, flipped=0.0):
    """A calibrated model that is right on about 90% of the old and 60% of the young.

    In a share ``flipped`` of the rows with high incomes, the truth is turned round.
    """
    rng = np.random.default_rng(seed)
    is_young, income = rng.random(size) < young, rng.normal(size=size)
    age = np.where(is_young, rng.integers(18, 25, size), rng.integers(25, 70, size))
    score = 1 / (1 + np.exp(-np.where(is_young, 0.5, 5) * (signal := rng.normal(size=size))))
    repaid = (rng.random(size) < score) ^ ((income > 0.8) & (rng.random(size) < flipped))
    return pd.DataFrame({"age": age, "income": income, "signal": signal, "score": score, "repaid": repaid.astype(int)})
