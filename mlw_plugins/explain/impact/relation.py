"""Whether the target still follows the features as it did, and the regions in which the model's errors grew.

Each row's residual is its outcome less what the reference would lead one to expect. Labels trade places among rows that
are alike in their chance of being current and in that expectation. Both are learnt, so the level is approximate.
"""

from typing import NamedTuple

import numpy as np

from mlw_plugins.explain.impact.outputs import Outputs
from mlw_plugins.explain.impact.study import Study
from mlw_plugins.explain.region_set import RegionSet
from mlw_plugins.explain.regions import Region, unpack_rows
from mlw_plugins.permutation.contexts import crossed
from mlw_plugins.permutation.labellings import WORD, choose_within, draw_seeds, unpack
from mlw_plugins.permutation.significance import p_value, threshold
from mlw_plugins.runtime.workers import steps
from mlw_plugins.scans.pool import Pool

_MOST_ROWS = 6000  # Of each sample.
_CENTRES, _PAIRS = 96, 1500
_LEVELS = 5  # Of the expectation.
_MOST_REGIONS = 3
_WHOLE = 1.0  # All the rows are one region among thousands, and get this head start in standard errors.
_TAIL = 0.005


class Relation(NamedTuple):
    p_value: float | None  # None if no labelled current row is like any of the reference's.
    regions: list[tuple[Region, float, float]]  # Where errors grew, each with its evidence and its p-value.


def compare_relations(pool: Pool, study: Study, outputs: Outputs) -> Relation:
    usable = study.is_labelled & ~study.coverage.is_uncovered
    held = np.concatenate([np.flatnonzero(usable & (study.is_current == side))[:_MOST_ROWS] for side in (False, True)])
    if not study.is_current[held].any():
        return Relation(None, [])
    residuals, expectations = _residuals(study, outputs, held)
    count = max(200, round(2 / pool.design.alpha))
    surpluses, variances = _surpluses(study, held, expectations, count, pool.rng("relation"))
    if not variances.any():
        return Relation(None, [])
    regions = RegionSet(pool, study.rows[held], n_centres=_CENTRES, n_pairs=_PAIRS)
    sums = (residuals.T[:, :, None] * surpluses).astype(np.float32)
    squares = (residuals**2 * variances[:, None]).astype(np.float32)

    def scores(members: np.ndarray, labellings: slice) -> np.ndarray:
        """By kind of residual, region and labelling."""
        return members @ sums[..., labellings] / np.sqrt(np.maximum(members @ squares, 1e-20)).T[..., None]

    def members(span: slice) -> np.ndarray:
        return unpack_rows(regions.bits[span], len(held)).astype(np.float32)

    spans = list(steps(len(regions.bits), 256))
    by_span = pool.resources.workers.map(
        lambda span: np.abs(scores(members(span), slice(None))).max(axis=1), spans, "Relation"
    )
    records = np.max(list(by_span), axis=0)
    whole = np.abs(scores(np.ones((1, len(held)), np.float32), slice(None))).max(axis=(0, 1)) + _WHOLE
    statistics = np.maximum(records.max(axis=0), whole).astype(np.float64)
    overall, bar = p_value(statistics[0], statistics[1:]), threshold(statistics[1:], pool.design.alpha)

    found, left = list[tuple[Region, float, float]](), np.ones(len(held), np.float32)
    while len(found) < _MOST_REGIONS and records[0, 0] > bar:
        harms = np.concatenate(
            [np.minimum(*(scores(members(span) * rows, slice(1))[0, :, 0] for rows in (1, left))) for span in spans]
        )
        if (score := float(harms.max())) <= bar:
            break
        best = int(np.argmax(harms))
        found.append((regions.region(best), score**2 / 2, p_value(score, statistics[1:])))
        left *= 1 - members(slice(best, best + 1))[0]
    return Relation(overall, found)


def _residuals(study: Study, outputs: Outputs, held: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By row: the harm to the metric, and a bias in the target that the metric may not show. Also the expected harm."""
    metric, observed, expected = outputs.metric, study.observed, study.expected
    influence = metric.influence(observed[~study.is_current])
    expectations = -metric.sign * influence(expected)
    if metric.power:
        errors = np.nan_to_num(outputs.truth[study.rows.ids] - observed.scores[:, 0])
        errors /= errors.std() or 1
        bias = errors - study.table.remainder(errors)
    elif observed.scores.shape[1] == 2:
        bias = (observed.outcomes - expected.outcomes)[:, 1]
    else:
        bias = ((observed.outcomes - expected.outcomes) * np.log(expected.outcomes.clip(1e-3))).sum(axis=1)
    residuals = np.column_stack([-metric.sign * influence(observed) - expectations, bias])[held]
    residuals = residuals.clip(*np.quantile(residuals, [_TAIL, 1 - _TAIL], axis=0))
    return residuals / np.maximum(residuals.std(axis=0), 1e-150), expectations[held]


def _surpluses(
    study: Study, held: np.ndarray, expectations: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's label less its chance, by labelling, and its variance. A unit's rows in one sample move together."""
    is_current, parts = study.is_current[held], crossed(study.units[held], study.is_current[held])
    sizes = np.bincount(parts)
    blocks, means, labels = (
        np.bincount(parts, values) / sizes for values in (study.coverage.blocks[held], expectations, is_current)
    )
    levels = np.searchsorted(np.quantile(means, np.arange(1, _LEVELS) / _LEVELS), means) * (len(sizes) >= 40 * _LEVELS)
    strata = crossed(blocks.round().astype(np.int64), levels)
    drawn = unpack(choose_within(strata, labels > 0, draw_seeds(-(-count // WORD), rng)), count)
    drawn[:, 0], chances = labels, (np.bincount(strata, labels) / np.bincount(strata))[strata]
    return (drawn - chances[:, None].astype(np.float32))[parts], (chances * (1 - chances))[parts]
