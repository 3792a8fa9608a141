"""A model's metric on the current rows, without their labels and with those that there are."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mlw_plugins.explain.impact.metrics import Cases, Metric
from mlw_plugins.explain.impact.outputs import Outputs
from mlw_plugins.explain.impact.study import Study

_FEWEST_UNCOVERED_LABELS = 5


class Figure(NamedTuple):
    value: float
    low: float
    high: float
    is_blind: bool  # Whether there are rows of which nothing is known.


def correction(study: Study, metric: Metric) -> tuple[float, float]:
    """What the expected outcomes miss on the covered rows, and the variance of the metric's level there.

    It is their mean error on reference rows that are weighted to resemble those, so the estimate is sound if either
    the outcomes or the weights were learnt well. The variance is the error's, and that of the labels yet to come.
    """
    covered = study.is_current & ~study.coverage.is_uncovered
    weights = study.observed.weights * study.coverage.ratios * ~study.is_current
    if not (covered.any() and weights.any()):
        return 0.0, 0.0
    influence, weights = metric.influence(study.expected[covered]), weights / weights.sum()
    shares = study.observed.weights[covered] / study.observed.weights[covered].sum()
    if not study.is_labelled.any():
        classes = np.eye(study.expected.outcomes.shape[1])
        own = study.expected[covered]
        by_class = np.array(
            [influence(replace(own, outcomes=np.broadcast_to(row, own.outcomes.shape))) for row in classes]
        )
        return 0.0, float(shares**2 @ (own.outcomes * (by_class - influence(own)).T ** 2).sum(axis=1))
    residuals = (influence(study.observed) - influence(study.expected)) * ~study.is_current
    mean = float(weights @ residuals)
    terms = weights * (residuals - mean)
    variance = study.variance(terms)
    dependence = max(1.0, variance / max(terms @ terms, 1e-300))
    to_come = dependence * (weights @ (residuals - mean) ** 2) * (shares @ shares)
    # A correction within its own noise only adds to the error. Rare classes are learnt worst, and need it soonest.
    noise = variance * (1 if study.observed.scores.shape[1] > 2 else 4)
    return mean * max(0.0, 1 - noise / max(mean**2, 1e-300)), float(variance + to_come)


def estimate(study: Study, outputs: Outputs, alpha: float) -> Figure:
    """From the features and the predictions alone."""
    metric, now = outputs.metric, study.is_current
    shift, variance = correction(study, metric)
    covered = 1 - study.observed.weights @ study.coverage.is_uncovered
    margin = covered * study.quantile(alpha) * np.sqrt(variance)
    return _figure(study.expected[now], study.coverage.is_uncovered[now], covered * shift, margin, outputs)


def known_cases(study: Study) -> Cases:
    """The true outcome where there is a label, and otherwise the expected one."""
    return study.expected.taking(study.is_labelled, study.observed.outcomes)


def realise(study: Study, outputs: Outputs, alpha: float) -> Figure:
    """For all current rows: those with no label are taken to surprise as much as the others did.

    The interval allows for the luck of both samples' rows, so that it can be set against the reference's value.
    """
    metric, now, weights = outputs.metric, study.is_current, study.observed.weights
    known, labelled = known_cases(study), now & study.is_labelled
    influence = metric.influence(known[now])
    expected, share = influence(study.expected), weights @ labelled
    residuals = (influence(study.observed) - expected) * labelled
    surprise = weights @ residuals / share
    terms = weights * (now * (expected - weights @ (now * expected)) + labelled * (residuals - surprise) / share)
    terms -= weights * ~now * metric.influence(study.observed[~now])(study.observed)
    is_unknown = study.coverage.is_uncovered & ~study.is_labelled
    is_unknown &= np.count_nonzero(study.coverage.is_uncovered & labelled) < _FEWEST_UNCOVERED_LABELS
    margin = study.quantile(alpha) * np.sqrt(study.variance(terms))
    figure = _figure(known[now], is_unknown[now], (1 - share) * surprise, margin, outputs)
    if metric.sign < 0:
        return figure
    # A few rows that are all wrong have no variance. The exact bound for none right out of n keeps harm unproven.
    counts = metric.support(study.observed[labelled]).clip(1e-9)
    reach = float(np.mean(1 - (alpha / 2) ** (1 / counts))) if len(counts) else 1.0
    return figure._replace(high=min(1.0, max(figure.high, figure.value + reach)))


def _figure(cases: Cases, is_unknown: np.ndarray, shift: float, margin: float, outputs: Outputs) -> Figure:
    metric = outputs.metric
    values = [metric.level(cases)]
    if is_unknown.any():
        values += [metric.level(cases.taking(is_unknown, outcomes)) for outcomes in _extremes(cases, outputs)]
    ends = np.nan_to_num([values[0], np.fmin.reduce(values) - margin, np.fmax.reduce(values) + margin], nan=0.5) + shift
    value, low, high = metric.finish(ends).tolist()
    return Figure(value, low, high, bool(is_unknown.any()))


def _extremes(cases: Cases, outputs: Outputs) -> list[np.ndarray]:
    """The outcomes if the model is right in every row, and if it is as wrong as it can be.

    A regression can be wrong without limit, so its truth is taken to stay within the range that is known.
    """
    if power := outputs.metric.power:
        ends = np.nanmin(outputs.truth), np.nanmax(outputs.truth)
        worst = np.abs(cases.scores - ends).max(axis=1, keepdims=True)
        return [np.zeros_like(cases.outcomes), worst.clip(max=1e75) ** power]
    chosen = cases.scores.argmax(axis=1) if outputs.metric.needs_probabilities else cases.decided
    classes = np.arange(cases.scores.shape[1])
    others = np.where(classes == chosen[:, None], np.inf, cases.scores)
    return [(classes == each[:, None]).astype(np.float64) for each in (chosen, others.argmin(axis=1))]
