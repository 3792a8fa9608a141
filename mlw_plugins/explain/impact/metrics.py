"""Metrics of rows whose truth may be known only as chances, and each row's influence on them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from mlw_plugins.common.words import share_text, value_text

Influence = Callable[["Cases"], np.ndarray]
_ABSENT = "the class that it measures is absent"
_TINY = np.finfo(float).eps  # Where scikit-learn clips a probability.


@dataclass(frozen=True, eq=False)
class Cases:
    """By row. ``outcomes`` are each class's chance of being the true one; for a regression, the one loss."""

    scores: np.ndarray
    decided: np.ndarray
    outcomes: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: np.ndarray) -> "Cases":
        return Cases(*(getattr(self, item.name)[rows] for item in fields(self)))

    def taking(self, rows: np.ndarray, outcomes: np.ndarray) -> "Cases":
        """With other outcomes in some rows."""
        return replace(self, outcomes=np.where(rows[:, None], outcomes, self.outcomes))

    def mean(self, values: np.ndarray) -> np.ndarray:
        return np.average(values, axis=0, weights=self.weights)

    @property
    def decisions(self) -> np.ndarray:
        return self.decided[:, None] == np.arange(self.scores.shape[1])


@dataclass(frozen=True)
class Metric(ABC):
    title: str
    sign: int  # 1 where higher is better. Those lie between 0 and 1.
    needs_probabilities: bool = False
    power: int = 0  # Of a regression's errors.
    undefined: str = ""  # Why it can have no value, if it is an average over classes.
    classes: tuple[int, ...] | None = None  # Those that such an average is held to.

    def value(self, cases: Cases) -> float:
        """NaN where it is not defined, as ROC AUC is not for one class."""
        return float(self.finish(self.level(cases)))

    def level(self, cases: Cases) -> float:
        """The value or, for RMSE, its square. Errors add up on this scale, and a root's slope has no bound."""
        return float(self._level(cases)) if cases.weights.any() else np.nan

    def finish(self, level: Any) -> Any:
        """From a `level` to its value."""
        return np.clip(level, 0, 1 if self.sign > 0 else np.inf) ** (1 / max(self.power, 1))

    @abstractmethod
    def _level(self, cases: Cases) -> float: ...

    @abstractmethod
    def influence(self, at: Cases) -> Influence:
        """How much a little more weight on a row would move the `level` that it has ``at``. Linear in outcomes."""

    def defined(self, is_true: np.ndarray, is_said: np.ndarray) -> np.ndarray:
        """The classes that an average is over, given which occur and which are predicted. Of two, the positive one."""
        places = np.arange(len(is_true))
        is_held = np.isin(places, self.classes) if self.classes is not None else (places == 1) | (len(places) > 2)
        return is_held & is_true

    def support(self, cases: Cases) -> np.ndarray:
        """The number of rows on which each part of the value rests."""
        return np.array([len(cases)])

    def _averaged(self, cases: Cases) -> np.ndarray:
        return np.flatnonzero(self.defined(cases.weights @ cases.outcomes > 0, cases.weights @ cases.decisions > 0))

    def text(self, value: float) -> str:
        return share_text(value) if self.title == "accuracy" else f"{value:.3f}" if self.sign > 0 else value_text(value)

    def amount(self, change: float) -> str:
        """The size of a change."""
        if self.title == "accuracy":
            return f"{100 * abs(change):.1f} points"
        return f"{abs(change):.3f}" if self.sign > 0 else value_text(abs(change), 2)


@dataclass(frozen=True, kw_only=True)
class _Mean(Metric):
    """The mean of each row's own figure."""

    of_row: Callable[[Cases], np.ndarray]

    def _level(self, cases: Cases) -> float:
        return float(cases.mean(self.of_row(cases)))

    def influence(self, at: Cases) -> Influence:
        mean = self._level(at)
        return lambda cases: self.of_row(cases) - mean


@dataclass(frozen=True, kw_only=True)
class _Hits(Metric):
    """A class's hits, over a mix of its true rows and its predicted ones."""

    of_true: float

    def defined(self, is_true: np.ndarray, is_said: np.ndarray) -> np.ndarray:
        return super().defined(is_true, is_said) & (is_said | (self.of_true > 0))

    def support(self, cases: Cases) -> np.ndarray:
        return self._bases(cases)[:, self._averaged(cases)].sum(axis=0)

    def _bases(self, cases: Cases) -> np.ndarray:
        return self.of_true * cases.outcomes + (1 - self.of_true) * cases.decisions

    def _by_class(self, cases: Cases) -> np.ndarray:
        classes = self._averaged(cases)
        return cases.mean(cases.outcomes * cases.decisions)[classes] / cases.mean(self._bases(cases))[classes]

    def _level(self, cases: Cases) -> float:
        return values.mean() if len(values := self._by_class(cases)) else np.nan

    def influence(self, at: Cases) -> Influence:
        classes, values = self._averaged(at), self._by_class(at)
        slopes = 1 / at.mean(self._bases(at))[classes] / max(1, len(classes))
        return lambda cases: (
            ((cases.outcomes * cases.decisions)[:, classes] - values * self._bases(cases)[:, classes]) @ slopes
        )


class _Auc(Metric):
    """One class against the rest."""

    def defined(self, is_true: np.ndarray, is_said: np.ndarray) -> np.ndarray:
        return super().defined(is_true, is_said) & (is_true.sum() > 1)

    def support(self, cases: Cases) -> np.ndarray:
        counts = cases.outcomes[:, self._averaged(cases)].sum(axis=0)
        return np.minimum(counts, len(cases) - counts)

    def _by_class(self, cases: Cases) -> dict[int, float]:
        from sklearn.metrics import roc_auc_score

        values, sides = {}, np.repeat([1, 0], len(cases))
        for k in self._averaged(cases).tolist():
            weights = np.array([cases.outcomes[:, k], 1 - cases.outcomes[:, k]]).clip(0) * cases.weights
            if weights.any(axis=1).all():
                held = weights.ravel() > 0
                values[k] = roc_auc_score(
                    sides[held], np.tile(cases.scores[:, k], 2)[held], sample_weight=weights.ravel()[held]
                )
        return values

    def _level(self, cases: Cases) -> float:
        return float(np.mean(list(values.values()))) if (values := self._by_class(cases)) else np.nan

    def influence(self, at: Cases) -> Influence:
        values = self._by_class(at)

        def below(k: int, chances: np.ndarray, scores: np.ndarray) -> np.ndarray:
            """The share of one side that scores lower, with ties as halves."""
            order = np.argsort(at.scores[:, k])
            shares = np.append(0, np.cumsum((chances * at.weights)[order]))
            ends = np.searchsorted(at.scores[order, k], scores), np.searchsorted(at.scores[order, k], scores, "right")
            return (shares[ends[0]] + shares[ends[1]]) / (2 * shares[-1])

        def of(cases: Cases) -> np.ndarray:
            total = np.zeros(len(cases))
            for k, value in values.items():
                own, positives, share = cases.outcomes[:, k], at.outcomes[:, k], at.mean(at.outcomes[:, k])
                total += own * (below(k, 1 - positives, cases.scores[:, k]) - value) / share
                total += (1 - own) * (1 - below(k, positives, cases.scores[:, k]) - value) / (1 - share)
            return total / max(1, len(values))

        return of


def _is_right(cases: Cases) -> np.ndarray:
    return cases.outcomes[np.arange(len(cases)), cases.decided]


def _log_loss(cases: Cases) -> np.ndarray:
    """A class that the model does not know has no chance at all."""
    known = cases.outcomes * np.log(cases.scores.clip(_TINY, 1 - _TINY))
    return -known.sum(axis=1) - (1 - cases.outcomes.sum(axis=1)) * np.log(_TINY)


def _brier(cases: Cases) -> np.ndarray:
    """Of two classes only the positive one counts, as in scikit-learn."""
    squares = 1 + (cases.scores * (cases.scores - 2 * cases.outcomes)).sum(axis=1)
    return squares / 2 if cases.scores.shape[1] == 2 else squares


def _loss(cases: Cases) -> np.ndarray:
    return cases.outcomes[:, 0]


METRICS: dict[str, Metric] = {
    "accuracy": _Mean("accuracy", 1, of_row=_is_right),
    "roc_auc": _Auc("ROC AUC", 1, True, undefined="the rows do not have both classes"),
    "f1": _Hits("F1", 1, of_true=0.5, undefined=_ABSENT),
    "precision": _Hits("precision", 1, of_true=0, undefined=f"{_ABSENT} or never predicted"),
    "recall": _Hits("recall", 1, of_true=1, undefined=_ABSENT),
    "log_loss": _Mean("log loss", -1, True, of_row=_log_loss),
    "brier": _Mean("Brier score", -1, True, of_row=_brier),
    "mae": _Mean("MAE", -1, power=1, of_row=_loss),
    "rmse": _Mean("RMSE", -1, power=2, of_row=_loss),
}
