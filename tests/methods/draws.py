"""Samples, and the split and permutations that `detect` draws for them, so that an oracle can use the same."""

from typing import NamedTuple

import numpy as np

from mlw_plugins import ME1, Options, detect
from mlw_plugins.permutation.groups import block_codes
from mlw_plugins.permutation.labellings import unpack
from mlw_plugins.pipelines.design import Structure
from mlw_plugins.pipelines.pooling import make_pool
from mlw_plugins.sources.samples import open_sample

N_PERMUTATIONS = 39


class Plan(NamedTuple):
    """Positions in the stacked samples, as (reference, current)."""

    training: tuple
    labellings: list  # The observed one first.


def drifted(seed, m=45, n=35, width=4):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(m, width)), rng.normal(size=(n, width))
    y[: n // 3, 0] += 2.5
    return x, y


def plan(x, y, split=None, block_length=None, paired=False, **options):
    samples = open_sample(x, "x", None), open_sample(y, "y", None)
    codes = block_length and block_codes(samples, block_length)
    options |= {"method": ME1(paired=paired), "block_length": block_length}
    pool = make_pool(samples, Options(n_permutations=N_PERMUTATIONS, **options), Structure(codes))
    training, tested = (pool, pool) if split is None else pool.split(split)
    labels = unpack(tested.labellings.words, tested.n_labellings).T.astype(bool)
    return Plan(_parts(training.ids, training.is_current), [_parts(tested.ids, current) for current in labels])


def _parts(ids, is_current):
    return np.sort(ids[~is_current]), np.sort(ids[is_current])


def run(x, y, method, **options):
    return detect(x, y, method=method, n_permutations=N_PERMUTATIONS, explain=False, n_jobs=1, **options)


def statistics(result):
    return np.append(result.statistic, result.null_distribution)


def landmark_ids(result):
    return [mark.position + result.n_reference * (mark.sample == "current") for mark in result.landmarks]
