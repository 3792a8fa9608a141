"""Which columns hold a model's output and the truth."""

from collections.abc import Hashable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from mlw_plugins.common.checks import check_choice, is_number
from mlw_plugins.common.errors import bad_value
from mlw_plugins.explain.impact.metrics import METRICS
from mlw_plugins.storage.kinds import stored

MOST_CLASSES = 1000


@stored("model")
@dataclass(frozen=True)
class Model:
    """The columns that hold a model's output and the truth. The output is tested for drift too, and the truth is not.

    Parameters
    ----------
    prediction
        The column of the positive class's probability, of predicted classes, or of a regression's predictions. For
        several classes, a dict from each class to its column of probabilities, or a list of columns that are named
        for the classes. Other names must be in the classes' sorted order, which is checked on the reference.
    target
        The column of true values. The current data may lack it, or have gaps. If the reference lacks it too, leave
        it out: the probabilities are then taken to be calibrated.
    metric
        "accuracy", the default for classes, "roc_auc", "f1", "precision", "recall", "log_loss" or "brier"; or "mae",
        the default for numbers, or "rmse". Over more than two classes, averages are macro, over the classes
        that both samples have.
    tolerance
        The worsening that is not yet harm, in the metric's own units. By default 0.03 where higher is better, and
        otherwise a tenth of the reference's value.
    decision
        The column of predicted classes, or the probability from which the class is positive. By default the
        likeliest class.
    positive
        The positive one of two classes. By default the one whose probability the reference shows ``prediction`` to be,
        or else the later in sorted order, such as 1, True or "yes".
    """

    prediction: Any
    target: Hashable | None = None
    metric: str | None = None
    tolerance: float | None = None
    _: KW_ONLY
    decision: Hashable | float | None = None
    positive: Any = None

    def __post_init__(self) -> None:
        given = self.prediction
        if not np.isscalar(given):
            given = dict(given) if isinstance(given, Mapping) else tuple(given) if np.ndim(given) == 1 else ()
            if not 0 < len(given) <= MOST_CLASSES or (isinstance(given, dict) and len(given) < 2):
                raise bad_value("prediction", type(self.prediction).__name__, "Name one column, or one for each class.")
            object.__setattr__(self, "prediction", given[0] if isinstance(given, tuple) and len(given) == 1 else given)
        for name in ("target", "decision"):
            if not (getattr(self, name) is None or np.isscalar(getattr(self, name))):
                raise bad_value(name, type(getattr(self, name)).__name__, "Add it to the table, and name its column.")
        check_choice("metric", self.metric, (None, *METRICS))
        if self.tolerance is not None and not (is_number(self.tolerance) and self.tolerance >= 0):
            raise bad_value("tolerance", self.tolerance, "Use a number of at least 0, in the metric's units.")
        if self.threshold is not None and not 0 < self.threshold < 1:
            raise bad_value("decision", self.decision, "Use a probability between 0 and 1, or a column's name.")
        if len(set(map(str, self.columns))) < len(self.columns):
            raise bad_value("prediction", self.prediction, "It shares a column with another role. Name each once.")

    @property
    def threshold(self) -> float | None:
        """``decision``, if it is a probability."""
        return float(self.decision) if isinstance(self.decision, float | np.floating) else None

    @property
    def outputs(self) -> list[Hashable]:
        """The columns of predictions."""
        given = self.prediction
        return list(given.values() if isinstance(given, dict) else given if isinstance(given, tuple) else [given])

    @property
    def watched(self) -> list[Hashable]:
        """All that the model puts out."""
        return [*self.outputs, *[self.decision] * (self.decision is not None and self.threshold is None)]

    @property
    def columns(self) -> list[Hashable]:
        """All the columns that it names."""
        return [*self.watched, *[self.target] * (self.target is not None)]
