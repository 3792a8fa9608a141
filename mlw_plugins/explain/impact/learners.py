"""What is learnt from the rows: each one's likely outcome, and how well the reference stands for the current ones.

A row is always judged by trees that did not see it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy import special
from threadpoolctl import ThreadpoolController

from mlw_plugins.explain.impact.metrics import Cases
from mlw_plugins.runtime.workers import Workers

N_FOLDS = 4
_LEAST_PROBABILITY = 1e-4
_FEW_CLASSES = 8
_REACH = 0.5  # Of the reference's range, beyond either end.
_CLEAR = 7.0  # A log likelihood ratio that chance reaches once in a thousand times.
_LEAST_RATIO, _STAND_INS = 20, 100
_STUCK, _VARIED = 0.98, 0.75  # The share of one output among the current rows, and among the reference's.


@cache
def _openmp() -> Any:
    """Listing the loaded libraries is slow, so it is done once. Call this after scikit-learn has loaded its own."""
    return ThreadpoolController().select(user_api="openmp")


@dataclass(frozen=True, eq=False)
class Table:
    """The learners' view of some reference rows, and then some current ones."""

    features: np.ndarray
    is_category: np.ndarray
    is_current: np.ndarray
    folds: np.ndarray
    workers: Workers

    def cross_fit(
        self, make: Callable[..., Any], target: np.ndarray, training: np.ndarray, stage: str, **settings: Any
    ) -> np.ndarray:
        """Predictions for every row: from the other folds in the ``training`` rows, and from all in the rest."""

        def fit(fold: int) -> np.ndarray:
            seen = training & (self.folds != fold)
            if len(np.unique(target[seen])) < 2:
                return np.full(len(target), target[seen if seen.any() else training].mean())
            wanted, predicted = ~seen, np.zeros(len(target))
            varies = np.nan_to_num(self.features[seen], nan=-np.pi).std(axis=0) > 0
            varies[-1] = True
            trees = make(
                categorical_features=self.is_category[varies], early_stopping=False, random_state=0, **settings
            )
            with _openmp().limit(limits=1):  # Folds share out the cores, and a fork would hang with more.
                trees.fit(self.features[seen][:, varies], target[seen])
                rows = self.features[wanted][:, varies] if wanted.any() else self.features[:1, varies]
                predicted[wanted] = (
                    trees.predict_proba(rows)[:, 1] if hasattr(trees, "classes_") else trees.predict(rows)
                )
            return predicted

        by_fold = np.array(list(self.workers.map(fit, range(N_FOLDS), stage)))
        return np.where(training, by_fold[self.folds, np.arange(len(target))], by_fold.mean(axis=0))

    def regress(self, target: np.ndarray, **settings: Any) -> np.ndarray:
        from sklearn.ensemble import HistGradientBoostingRegressor

        return self.cross_fit(HistGradientBoostingRegressor, target, ~self.is_current, "Model errors", **settings)

    def remainder(self, residuals: np.ndarray) -> np.ndarray:
        """What small trees can tell of the reference's residuals, shrunk by how well that holds in other folds."""
        size = np.count_nonzero(~self.is_current)
        predicted = self.regress(
            residuals,
            max_iter=60,
            learning_rate=0.08,
            max_leaf_nodes=12,
            min_samples_leaf=int(np.clip(size // 20, 5, 40)),
        )
        own = predicted[:size]
        return predicted * np.clip(own @ residuals[:size] / max(own @ own, 1e-300), 0, 1)


def expected_classes(table: Table, cases: Cases) -> np.ndarray:
    """Each class's chance: the model's own, recalibrated, and corrected by what the features add."""
    chances, rows = _recalibrated(cases.scores, cases.outcomes, ~table.is_current), np.arange(len(cases))

    def corrected(k: np.ndarray | int) -> np.ndarray:
        before = chances[rows, k]
        return (before + table.remainder(cases.outcomes[rows, k] - before)).clip(before / 4, (3 + before) / 4)

    if 2 < (count := chances.shape[1]) <= _FEW_CLASSES:
        chances = np.column_stack([corrected(k) for k in range(count)])
    else:  # One set of trees then serves. What matters most among many classes is whether the chosen one is right.
        after = corrected(k := 1 if count == 2 else cases.decided)
        chances *= ((1 - after) / np.maximum(1 - chances[rows, k], 1e-12))[:, None]
        chances[rows, k] = after
    return chances / chances.sum(axis=1, keepdims=True)


def _recalibrated(scores: np.ndarray, outcomes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A temperature and a bias for each class, shrunk so that a calibrated model is left as it is."""
    from scipy import optimize  # It would add a fifth to every import of the package.

    logs = np.log(scores.clip(_LEAST_PROBABILITY))
    seen, truth = logs[known], outcomes[known]

    def loss(change: np.ndarray) -> tuple[float, np.ndarray]:
        fitted = special.log_softmax(seen * (1 + change[0]) + change[1:], axis=1)
        errors = np.exp(fitted) - truth
        return -np.sum(truth * fitted) + change @ change / 8, np.append(
            np.sum(errors * seen), errors.sum(axis=0)
        ) + change / 4

    start = np.zeros(1 + scores.shape[1])
    best = optimize.minimize(loss, start, jac=True, method="L-BFGS-B")
    change = best.x * max(0.0, 1 - scores.shape[1] / max(2 * (loss(start)[0] - best.fun), 1e-9))
    return special.softmax(logs * (1 + change[0]) + change[1:], axis=1)


def expected_losses(table: Table, cases: Cases) -> np.ndarray:
    """A regression's loss, from the features and the prediction."""
    losses, size = cases.outcomes[:, 0], np.count_nonzero(~table.is_current)
    scale = losses[:size].mean() or 1.0  # Trees hold their gradients as float32.
    predicted = table.regress(
        losses / scale, max_iter=60, learning_rate=0.15, min_samples_leaf=int(np.clip(size // 20, 5, 20))
    )
    return scale * predicted.clip(0)[:, None]


@dataclass(frozen=True, eq=False)
class Coverage:
    blocks: np.ndarray  # Rows that are about equally likely to be current share a code.
    ratios: np.ndarray  # The current data's density over the reference's, or 0 where there is no cover.
    is_uncovered: np.ndarray


def find_coverage(table: Table, cases: Cases) -> Coverage:
    """Trees tell the samples apart. Rows are uncovered where those that they rank alike are almost all current."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.isotonic import IsotonicRegression

    is_current, weights, everyone = table.is_current, cases.weights, np.ones(len(cases), dtype=bool)
    settings = {
        "max_iter": 40,
        "learning_rate": 0.2,
        "max_leaf_nodes": 12,
        "min_samples_leaf": 10,
        "l2_regularization": 1.0,
    }
    chances = table.cross_fit(HistGradientBoostingClassifier, is_current.astype(int), everyone, "Coverage", **settings)
    levels = IsotonicRegression().fit_transform(chances, is_current, sample_weight=weights)
    blocks = np.unique(levels.round(9), return_inverse=True)[1]
    before, now = (np.bincount(blocks, weights * side) for side in (~is_current, is_current))
    # Were all current rows in such a block, the reference would have fewer than a hundred to stand for them.
    is_beyond = now > max(_LEAST_RATIO, np.count_nonzero(~is_current) / _STAND_INS) * before
    is_uncovered = (is_beyond[blocks] | _is_outside(table) | _is_stuck(cases, is_current)) & is_current
    if -np.log(is_current.mean()) * is_uncovered.sum() < _CLEAR:  # The top few ranks are current by chance.
        return Coverage(blocks, ((before > 0) * now / np.maximum(before, 1e-300))[blocks], ~everyone)
    return Coverage(blocks, (~is_beyond * now / np.maximum(before, 1e-300))[blocks], is_uncovered)


def _is_stuck(cases: Cases, is_current: np.ndarray) -> np.ndarray:
    """An output that has stopped varying says nothing of the truth, though the reference has many rows like these."""
    is_same = (cases.scores == np.median(cases.scores[is_current], axis=0)).all(axis=1)
    before, now = (float(cases.weights @ (is_same & side)) for side in (~is_current, is_current))
    return is_same & (now >= _STUCK and before <= _VARIED and before ** is_current.sum() < np.exp(-_CLEAR))


def _is_outside(table: Table) -> np.ndarray:
    """Trees cut a number at quantiles of all the rows, so a small batch's far values share a bin with the tail."""
    numbers = table.features[:, ~table.is_category]
    low, high = np.fmin.reduce(numbers[~table.is_current]), np.fmax.reduce(numbers[~table.is_current])
    return ((numbers < low - _REACH * (high - low)) | (numbers > high + _REACH * (high - low))).any(axis=1)
