"""Sharing out the change in a model's metric: among regions, and among its three causes."""

from dataclasses import replace

import numpy as np

from mlw_plugins.explain.impact.estimate import correction, known_cases
from mlw_plugins.explain.impact.metrics import Cases, Metric
from mlw_plugins.explain.impact.study import Study


def region_cost(metric: Metric, cases: Cases, is_current: np.ndarray, inside: np.ndarray) -> float:
    """The change if the reference's rows in a region gave way to the current ones.

    For a mean such as accuracy, that is each sample's share of the region times how far its rows there lie from the
    reference's value, so the costs of regions that cover all rows add up exactly.
    """
    swapped = cases[is_current == inside]
    change = swapped.weights.sum() * (metric.value(swapped) - metric.value(cases[~is_current]))
    return float(np.nan_to_num(change))


def causes(study: Study, metric: Metric, change: float, has_labels: bool) -> dict[str, float]:
    """After Cai, Namkoong and Yadlowsky (2023). The relation gets what the mix and new regions do not account for."""
    now, is_new = study.is_current, study.coverage.is_uncovered
    known = (
        known_cases(study) if has_labels else study.expected.taking(~now & study.is_labelled, study.observed.outcomes)
    )
    new = region_cost(metric, known, now, is_new) if is_new.any() else 0.0
    if not has_labels:
        return {"mix": change - new, "new_regions": new}
    covered = study.expected[now & ~is_new]
    if not len(covered):
        return {"mix": 0.0, "relation": 0.0, "new_regions": change}
    moved = metric.finish(metric.level(covered) + correction(study, metric)[0]) - metric.value(known[~now])
    mix = float(np.nan_to_num(covered.weights.sum() * moved))
    return {"mix": mix, "relation": change - mix - new, "new_regions": new}


def at_current_mix(study: Study, cases: Cases, pool_weights: np.ndarray) -> Cases:
    """With contexts, a finding answers only for its change within them."""
    weights = cases.weights * np.where(study.is_current, pool_weights[study.places] > 0, pool_weights[study.places])
    totals = np.bincount(study.is_current, weights, 2)
    return replace(cases, weights=weights / np.maximum(totals, 1e-300)[study.is_current.astype(np.int64)])
