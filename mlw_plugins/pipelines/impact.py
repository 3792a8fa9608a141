"""From a model's outputs to the result's `Impact`, and each finding's cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlw_plugins.common.notes import note
from mlw_plugins.compute.balls import OVER
from mlw_plugins.explain.impact.costs import at_current_mix, causes, region_cost
from mlw_plugins.explain.impact.estimate import Figure, estimate, known_cases, realise
from mlw_plugins.explain.impact.faults import excess, with_shared_classes
from mlw_plugins.explain.impact.metrics import Metric
from mlw_plugins.explain.impact.model import Model
from mlw_plugins.explain.impact.outputs import FEWEST_LABELS, Outputs
from mlw_plugins.explain.impact.relation import Relation, compare_relations
from mlw_plugins.explain.impact.study import Study, make_study
from mlw_plugins.explain.regions import Located, pool_bits, unpack_rows
from mlw_plugins.results.impact import Impact
from mlw_plugins.results.landmark import Landmark
from mlw_plugins.scans.pool import Pool

_TOLERATED_POINTS, _TOLERATED_SHARE = 0.03, 0.1
_NOT_NEGLIGIBLE = 0.02  # Fewer uncovered rows only widen the interval, to their worst.
_APPROXIMATE = (
    "The model's intervals, and the test of its relation, rest on learnt trees, so their levels are approximate."
)


@dataclass(frozen=True, eq=False)
class Assessment:
    """``errors`` are the regions in which errors grew, with their p-values."""

    impact: Impact
    errors: dict[Located, float]
    study: Study | None  # None if the metric is undefined.
    outputs: Outputs

    def costs(self, pool: Pool, findings: Sequence[Located]) -> dict[Located, dict[str, Any]]:
        """Each region's fields in a `Landmark`. A row counts for the first finding that holds it."""
        if (study := self.study) is None:
            return {}
        metric, has_labels = self.outputs.metric, self.impact.realised_interval is not None
        known = known_cases(study)
        # Where only expectations are known of one sample, the other's luck must not count as a change.
        cases = known if has_labels else study.expected
        weighed = at_current_mix(study, cases, pool.weights) if pool.design.contexts else cases
        fields, now = {}, study.is_current
        for regions in (findings, self.errors):
            left = np.ones(len(cases), dtype=bool)
            for region in regions:
                inside = unpack_rows(region.bits, len(pool))[study.places]
                if regions is findings:
                    cost = region_cost(metric, weighed, now, inside & left)
                else:
                    cost = metric.value(known[now]) - metric.value(
                        known.taking(inside & left, study.expected.outcomes)[now]
                    )
                values = metric.value(known[inside & ~now]), metric.value(cases[inside & now])
                fields[region] = {"impact": float(np.nan_to_num(cost)), "performance": tuple(map(_defined, values))}
                left &= ~inside
        return fields


def assess(pool: Pool, outputs: Outputs, model: Model) -> Assessment:
    n_reference, alpha, is_predicted = pool.source.n_reference, pool.design.alpha, outputs.is_predicted
    is_known = is_predicted & np.isfinite(outputs.truth)
    before, now = np.flatnonzero(is_known[:n_reference]), n_reference + np.flatnonzero(is_known[n_reference:])
    shared, n_absent = with_shared_classes(outputs, n_reference)
    study = make_study(pool, outputs) if is_predicted[n_reference:].any() else None
    is_defined = study is not None and shared.averaged != ()
    outputs = shared if is_defined else outputs
    metric = outputs.metric
    usual = outputs.cases(before if len(before) else np.flatnonzero(is_predicted[:n_reference]))
    reference = metric.value(usual if len(before) else replace(usual, outcomes=usual.scores))
    if (tolerance := model.tolerance) is None:
        tolerance = _TOLERATED_POINTS if metric.sign > 0 else _TOLERATED_SHARE * reference
    unscored = excess(~is_predicted, np.ones_like(is_predicted), n_reference)
    strange = excess(outputs.is_strange, outputs.is_strange | np.isfinite(outputs.truth), n_reference)
    share = len(now) / max(1, int(is_predicted[n_reference:].sum()))
    impact = Impact(
        metric=outputs.metric_name,
        reference=reference,
        estimated=None,
        interval=None,
        realised=None,
        uncovered_share=0.0,
        is_harmful=None,
        tolerance=float(tolerance),
        alpha=alpha,
        labelled_share=float(share),
        realised_interval=None,
        change=0.0,
        causes={},
        remainder=0.0,
        _unscored=unscored,
        _strange=strange,
        _n_absent=n_absent * is_defined,
    )
    pool.notes.warnings.extend(outputs.warnings)
    if study is None:
        return Assessment(impact, {}, None, outputs)
    pool.notes.approximations.append(_APPROXIMATE)
    uncovered = min(1.0, round(float(study.observed.weights @ study.coverage.is_uncovered), 12))
    if not is_defined:
        fall = _fall_in_accuracy(study, outputs, alpha) if len(now) >= FEWEST_LABELS else None
        impact = replace(impact, uncovered_share=uncovered, _is_blind=share < 1 and uncovered > 0, _accuracies=fall)
        return Assessment(impact, {}, None, outputs)

    realised = _defined(metric.value(outputs.cases(now)))
    if len(now) and realised is None:
        cause = f"The model's {metric.title} is only estimated, as among the labels so far {metric.undefined}."
        pool.notes.warnings.append(note("one-class", cause))
    best = estimated = estimate(study, outputs, alpha)
    relation = Relation(None, [])
    if has_labels := len(now) >= FEWEST_LABELS and realised is not None:
        best, relation = realise(study, outputs, alpha), compare_relations(pool, study, outputs)
    if has_labels and share == 1 and realised is not None:  # Every row is known, and not only those studied.
        best = Figure(realised, max(0.0, best.low + realised - best.value), best.high + realised - best.value, False)
    is_blind = max(uncovered * best.is_blind, unscored[1], strange[1]) >= _NOT_NEGLIGIBLE
    impact = replace(
        impact,
        estimated=estimated.value,
        interval=(estimated.low, estimated.high),
        realised=realised,
        uncovered_share=uncovered,
        is_harmful=_verdict(metric, reference, best, tolerance, is_blind),
        realised_interval=(best.low, best.high) if has_labels else None,
        change=best.value - reference,
        causes=causes(study, metric, best.value - reference, has_labels),
        remainder=best.value - reference,
        relation_p_value=relation.p_value,
        _is_blind=best.is_blind,
    )
    bits: Any = pool_bits(pool, [region for region, *_ in relation.regions]) if relation.regions else []
    errors = {
        Located(region, own, evidence, OVER): p
        for (region, evidence, p), own in zip(relation.regions, bits, strict=True)
    }
    return Assessment(impact, errors, study, outputs)


def with_findings(impact: Impact, drifted: Sequence[Landmark], errors: list[Landmark]) -> Impact:
    return replace(impact, remainder=impact.change - sum(finding.impact or 0 for finding in drifted), findings=errors)


def _fall_in_accuracy(study: Study, outputs: Outputs, alpha: float) -> tuple[float, float] | None:
    """Its two values, if it is harmed. A class that is simply absent leaves it as it was, and a fault does not."""
    outputs = replace(outputs, metric_name="accuracy")
    before, now = outputs.metric.value(study.observed[~study.is_current]), realise(study, outputs, alpha)
    return (before, now.value) if _verdict(outputs.metric, before, now, _TOLERATED_POINTS, False) else None


def _verdict(metric: Metric, reference: float, figure: Figure, tolerance: float, is_blind: bool) -> bool | None:
    least, most = sorted(metric.sign * (reference - end) for end in (figure.low, figure.high))
    return True if least > tolerance else False if most <= tolerance and not is_blind else None


def _defined(value: float) -> float | None:
    return None if np.isnan(value) else value
