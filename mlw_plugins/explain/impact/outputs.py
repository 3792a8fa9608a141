"""A model's columns in both samples, read as predictions and truths."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError, input_error
from mlw_plugins.common.notes import note
from mlw_plugins.common.words import quoted
from mlw_plugins.encoding.columns import as_numbers, factorize, holds_numbers, level_key
from mlw_plugins.explain.impact.metrics import METRICS, Cases, Metric
from mlw_plugins.explain.impact.model import MOST_CLASSES, Model
from mlw_plugins.permutation.schemes import TooFewError
from mlw_plugins.sources.samples import Sample
from mlw_plugins.sources.spelling import cell_text, parse_numbers

FEWEST_LABELS = 20
_FEW_CLASSES = 20  # Whole numbers with no more values than this are classes, unless the metric says otherwise.
_SUM_TOLERANCE = 0.03
_GAPS = {"", "?", "n/a", "na", "nan", "null"}

Key = float | str  # One class, however it is spelt.


@dataclass(frozen=True, eq=False)
class Outputs:
    """By row id. ``truth`` is a number or a class's place, and NaN where it is not known."""

    metric_name: str
    scores: np.ndarray  # Each class's probability; for predicted classes, 1 and 0; for a regression, the prediction.
    decided: np.ndarray
    truth: np.ndarray
    warnings: list[str]

    @property
    def metric(self) -> Metric:
        return METRICS[self.metric_name]

    @property
    def is_predicted(self) -> np.ndarray:
        return np.isfinite(self.scores).all(axis=1)

    def cases(self, ids: np.ndarray, weights: np.ndarray | None = None) -> Cases:
        """A row with no label has outcomes of 0."""
        scores, truth = self.scores[ids], self.truth[ids, None]
        if self.metric.power:
            outcomes = np.nan_to_num(np.abs(truth - scores) ** self.metric.power)
        else:
            outcomes = (truth == np.arange(scores.shape[1])).astype(np.float64)
        return Cases(
            scores, self.decided[ids], outcomes, np.ones(len(ids)) / max(1, len(ids)) if weights is None else weights
        )


@dataclass(frozen=True, eq=False)
class _Cells:
    """One column of both samples: its numbers, and each row's place among its distinct classes, or -1."""

    name: Hashable
    numbers: np.ndarray
    codes: np.ndarray
    keys: list[Key]

    @property
    def is_numeric(self) -> bool:
        return not np.isnan(self.numbers[self.codes >= 0]).any()

    def places(self, classes: Sequence[Key]) -> np.ndarray:
        known = {key: at for at, key in enumerate(classes)}
        return np.array([*(known.get(key, np.nan) for key in self.keys), np.nan])[self.codes]


def read_outputs(samples: Sequence[Sample], model: Model) -> Outputs:
    predictions = [_read(samples, name) for name in model.outputs]
    target = None if model.target is None else _read(samples, model.target, is_late=True)
    name = model.metric or ("mae" if _is_regression(predictions, target) else "accuracy")
    if METRICS[name].power:
        if target is None or len(predictions) > 1:
            cause = f"{METRICS[name].title} needs one column of predictions, and the reference's true values."
            raise input_error(cause, "Name them in {prediction} and {target}.")
        scores = _numbers(predictions[0])[:, None]
        outputs = Outputs(name, scores, np.zeros(len(scores), np.int64), _numbers(target), [])
    else:
        outputs = _classes(samples, model, name, predictions, target)
    _check_rows(samples, model, outputs)
    return outputs


def _read(samples: Sequence[Sample], name: Hashable, is_late: bool = False) -> _Cells:
    tables = [sample.columns([name], "prediction", optional=is_late and at > 0) for at, sample in enumerate(samples)]
    parts = [
        t.iloc[:, 0] if t.shape[1] else pd.Series(np.full(s.n_rows, np.nan))
        for t, s in zip(tables, samples, strict=True)
    ]
    if all(map(holds_numbers, parts)):
        numbers = np.concatenate(list(map(as_numbers, parts)))
        codes, distinct = pd.factorize(np.where(np.isfinite(numbers), numbers, np.nan))
        return _Cells(name, np.append(distinct, np.nan)[codes], codes, distinct.tolist())
    codes, texts = factorize(pd.concat([part.astype(object) for part in parts], ignore_index=True).rename(name))
    places, keys = pd.factorize(np.array([*map(_key, texts), None], dtype=object))
    numbers = np.array([*(key if isinstance(key, float) else np.nan for key in keys), np.nan])
    return _Cells(name, numbers[places[codes]], places[codes], keys.tolist())


def _key(value: Any) -> Key | None:
    text = cell_text(value)
    if np.isfinite(number := parse_numbers(np.array([text], dtype=object))[0]):
        return float(number)
    return None if text.lower() in _GAPS else level_key(text)


def _numbers(cells: _Cells) -> np.ndarray:
    if not cells.is_numeric:
        row = int(np.argmax(np.isnan(cells.numbers) & (cells.codes >= 0)))
        cause = f"Column {cells.name!r} holds text, first in row {row:,} of the two samples, where numbers are needed."
        raise input_error(cause, "Convert it, or check {prediction:name}, {target:name} and {metric:name}.")
    return cells.numbers


def _is_regression(predictions: Sequence[_Cells], target: _Cells | None) -> bool:
    if len(predictions) > 1 or target is None:
        return False
    known = predictions[0].numbers[np.isfinite(predictions[0].numbers)]
    if len(target.keys) <= 2 or np.isnan(target.numbers).all() or not len(known):
        return False
    keys = {*predictions[0].keys, *target.keys}
    return len(keys) > _FEW_CLASSES or any(isinstance(key, float) and key % 1 for key in keys)


def _classes(
    samples: Sequence[Sample], model: Model, name: str, predictions: Sequence[_Cells], target: _Cells | None
) -> Outputs:
    decision = _read(samples, model.decision) if model.decision is not None and model.threshold is None else None
    seen = {key for cells in (target, decision) if cells for key in cells.keys}
    first = predictions[0]
    are_classes = len(predictions) == 1 and not any(isinstance(key, float) and key % 1 for key in first.keys)
    if are_classes and (METRICS[name].needs_probabilities or target is None):
        what = METRICS[name].title if target else "An estimate without true values"
        cause = f"{what} needs probabilities, and column {first.name!r} holds classes."
        raise input_error(cause, "Name the probabilities in {prediction}, or give {target} and another {metric:name}.")
    if len(predictions) > 1:
        classes = _named_classes(model, seen)
        scores = np.column_stack(list(map(_probabilities, predictions)))
        if (np.abs(scores.sum(axis=1) - 1) > _SUM_TOLERANCE).any():
            cause = f"The probabilities in {quoted(model.outputs)} do not add up to 1."
            raise input_error(cause, "Name a column for every class in {prediction}.")
        # A class that the model does not know is never predicted.
        classes += _ordered(seen - {*classes})
        scores = np.pad(scores / scores.sum(axis=1, keepdims=True), [(0, 0), (0, len(classes) - len(predictions))])
    elif are_classes:
        if target and seen.isdisjoint(first.keys):
            cause = f"Columns {first.name!r} and {target.name!r} have no class in common."
            raise InputError(f"{cause} Write the predictions as the true values are written.")
        classes = _ordered(seen | {*first.keys})
        classes = _two_classes(model, {*classes}) if len(classes) <= 2 else classes
        places = first.places(classes)[:, None]
        scores = np.where(np.isnan(places), np.nan, places == np.arange(len(classes)))
    else:
        classes, chances = _two_classes(model, seen), _probabilities(first)
        scores = np.column_stack([1 - chances, chances])
    if len(classes) == 2 and model.positive is not None and classes != _two_classes(model, {*classes}):
        classes, scores = classes[::-1], scores[:, ::-1]
    if model.threshold is not None and len(classes) > 2:
        raise input_error(
            f"A threshold decides between two classes, and there are {len(classes)}.", "Leave {decision:name} out."
        )
    decided = np.nan_to_num(scores).argmax(axis=1) if model.threshold is None else scores[:, 1] >= model.threshold
    if decision:
        places = decision.places(classes)
        decided = np.where(np.isnan(places), decided, places)
    truth = target.places(classes) if target else np.full(len(scores), np.nan)
    return Outputs(name, scores, decided.astype(np.int64), truth, [])


def _ordered(keys: set[Key]) -> list[Key]:
    if len(keys) > MOST_CLASSES:
        cause = f"The model's columns have {len(keys):,} classes, and the limit is {MOST_CLASSES:,}."
        raise input_error(cause, "For a regression, use {metric='mae'}.")
    return sorted(keys, key=lambda key: (isinstance(key, str), key))


def _two_classes(model: Model, seen: set[Key]) -> list[Key]:
    """The negative class, then the positive one."""
    if len(seen) > 2:
        cause = f"One probability tells two classes apart, and {model.target!r} has {len(seen):,}."
        raise input_error(
            cause, "Name a column for each class in {prediction}, or for a regression use {metric='mae'}."
        )
    positive = None if model.positive is None else _key(model.positive)
    if positive is not None and len(seen) == 2 and positive not in seen:
        raise input_error(f"{model.positive!r} is not one of the two classes.", "Check the spelling in {positive}.")
    classes = _ordered({0.0, 1.0} if seen <= {0.0, 1.0} else seen)
    positive = classes[-1] if positive is None else positive
    return [next((key for key in classes if key != positive), ""), positive]


def _named_classes(model: Model, seen: set[Key]) -> list[Key]:
    """The class of each column of probabilities."""
    if isinstance(model.prediction, dict):
        named = [_key(name) for name in model.prediction]
    else:  # "cat" or "p_cat" is for cats.
        endings = [[_key(tail) for tail in _tails(str(name))] for name in model.outputs]
        named = [next((key for key in keys if key in seen), keys[-1]) for keys in endings]
        if len({*named} & seen) < min(len(seen), len(named)):
            named = [*_ordered(seen)] if len(seen) == len(named) else []
    if len({*named} - {None}) != len(model.outputs) or (seen and seen.isdisjoint(named)):
        cause = f"The columns {quoted(model.outputs)} cannot be matched with the {len(seen)} classes of the target."
        raise input_error(
            cause, "Give each class with its column, as in {prediction=}.", prediction={"CLASS": "COLUMN"}
        )
    return [key for key in named if key is not None]


def _tails(name: str) -> list[str]:
    return [name, *(name[at + 1 :] for at, mark in enumerate(name) if mark in "_ .=:")]


def _probabilities(cells: _Cells) -> np.ndarray:
    values = _numbers(cells)
    if ((values < -1e-6) | (values > 1 + 1e-6)).any():
        cause = f"Column {cells.name!r} has values outside 0 to 1, so they are not probabilities."
        raise input_error(cause, "Convert them; or, if this is a regression, give {target} and {metric='mae'}.")
    return values.clip(0, 1)


def _check_rows(samples: Sequence[Sample], model: Model, outputs: Outputs) -> None:
    """Also adds the warnings."""
    n_reference, is_predicted = samples[0].n_rows, outputs.is_predicted
    for sample, own in zip(samples, np.split(is_predicted, [n_reference]), strict=True):
        if not own.any():
            raise input_error(f"No row of {sample.name} has a prediction.", "Fill them in, or check {prediction:name}.")
        if not own.all():
            cause = "{n:,} rows of {sample} have no prediction, and are left out of the model's metric."
            outputs.warnings.append(note("no-prediction", cause, n=int((~own).sum()), sample=sample.name))
    if model.target is None:
        cause = "With no true values, the model's probabilities are taken to be calibrated."
        outputs.warnings.append(note("no-target", cause, "To check them, give {target}."))
        return
    ids = np.flatnonzero(is_predicted[:n_reference] & np.isfinite(outputs.truth[:n_reference]))
    if len(ids) < FEWEST_LABELS or np.isnan(outputs.metric.value(cases := outputs.cases(ids))):
        cause = f"The reference has {len(ids)} rows with a prediction and a true value."
        cure = f"The model's metric needs at least {FEWEST_LABELS}, and ROC AUC needs both classes."
        raise TooFewError(note("too-few-labels", cause, cure))
    if outputs.scores.shape[1] == 2 and METRICS["roc_auc"].value(cases) < 0.5 - 3 / np.sqrt(len(ids)):
        cause = "On the reference the model does worse than chance, so its two classes may be mixed up."
        outputs.warnings.append(note("worse-than-chance", cause, "Name the class that it predicts in {positive}."))
