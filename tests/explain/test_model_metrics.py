"""The metrics against scikit-learn's on plain labels, and their influences against small changes of weight."""

from dataclasses import astuple, replace

import numpy as np
import pytest
from sklearn import metrics

from mlw_plugins.explain.impact.metrics import METRICS, Cases

CLASSIFICATION = [name for name, metric in METRICS.items() if not metric.power]


def drawn(seed, n_classes, size=300):
    rng = np.random.default_rng(seed)
    scores = rng.dirichlet(np.ones(n_classes), 40)[rng.integers(40, size=size)]  # With ties.
    truth = (rng.random((size, 1)) > scores.cumsum(axis=1)).sum(axis=1)
    return Cases(scores, scores.argmax(axis=1), np.eye(n_classes)[truth], np.full(size, 1 / size)), truth


def joined(*parts):
    return Cases(*map(np.concatenate, zip(*map(astuple, parts), strict=True)))


def by_sklearn(name, truth, scores):
    decided, is_binary = scores.argmax(axis=1), scores.shape[1] == 2
    if name in ("f1", "precision", "recall"):
        return getattr(metrics, f"{name}_score")(truth, decided, average="binary" if is_binary else "macro")
    return {
        "accuracy": lambda: metrics.accuracy_score(truth, decided),
        "roc_auc": lambda: metrics.roc_auc_score(truth, scores[:, 1] if is_binary else scores, multi_class="ovr"),
        "log_loss": lambda: metrics.log_loss(truth, scores),
        "brier": lambda: np.square(scores - np.eye(scores.shape[1])[truth]).sum(axis=1).mean() / (1 + is_binary),
    }[name]()


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("name", CLASSIFICATION)
def test_values_are_scikit_learns_and_chances_count_as_copies_of_a_row(name, n_classes):
    cases, truth = drawn(0, n_classes)
    assert METRICS[name].value(cases) == pytest.approx(by_sklearn(name, truth, cases.scores))
    other = np.roll(truth, 1)
    mixed = replace(cases, outcomes=(cases.outcomes + np.eye(n_classes)[other]) / 2)
    assert METRICS[name].value(mixed) == pytest.approx(
        by_sklearn(name, np.append(truth, other), np.tile(cases.scores, (2, 1)))
    )


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("name", METRICS)
def test_an_influence_is_the_change_from_a_little_more_weight(name, n_classes):
    metric, cases, others = METRICS[name], drawn(1, n_classes)[0], drawn(2, n_classes, 5)[0]
    if metric.power:
        cases, others = (replace(each, outcomes=each.scores[:, :1] ** metric.power) for each in (cases, others))
    small = replace(others, weights=np.full(5, 1e-7))
    slopes = [(metric.level(joined(cases, small[np.array([at])])) - metric.level(cases)) / 1e-7 for at in range(5)]
    np.testing.assert_allclose(metric.influence(cases)(others), slopes, atol=1e-4)
