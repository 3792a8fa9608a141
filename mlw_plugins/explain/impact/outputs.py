"""A model's columns in both samples, read as predictions and truths. The reference alone decides what they mean."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mlw_plugins.common.errors import InputError, input_error
from mlw_plugins.common.notes import note
from mlw_plugins.common.words import quoted
from mlw_plugins.explain.impact.cells import Cells, Key, are_whole, class_key
from mlw_plugins.explain.impact.classes import column_classes, is_reversed, ordered, two_classes
from mlw_plugins.explain.impact.metrics import METRICS, Cases, Metric
from mlw_plugins.explain.impact.model import Model
from mlw_plugins.permutation.schemes import TooFewError
from mlw_plugins.sources.samples import Sample

FEWEST_LABELS = 20
_FEW_CLASSES = 20  # Whole numbers with no more values than this are classes, unless the metric says otherwise.
_SUM_TOLERANCE = 0.03
_UNKNOWN = -1  # The place of a class that the model has never predicted, and so gets wrong.


@dataclass(frozen=True, eq=False)
class Outputs:
    """By row id. ``truth`` is a number or a class's place, and NaN where it is not known."""

    metric_name: str
    scores: np.ndarray  # Each class's probability; for predicted classes, 1 and 0; for a regression, the prediction.
    decided: np.ndarray
    truth: np.ndarray
    # A current label of a kind that the reference lacks. In the reference, one that the other rows lack, which shows
    # how many to expect.
    is_strange: np.ndarray
    averaged: tuple[int, ...] | None = None  # The classes that the metric is held to, if not all.
    warnings: list[str] = field(default_factory=list)

    @property
    def metric(self) -> Metric:
        return replace(METRICS[self.metric_name], classes=self.averaged)

    @property
    def is_predicted(self) -> np.ndarray:
        return np.isfinite(self.scores).all(axis=1)

    def cases(self, ids: np.ndarray, weights: np.ndarray | None = None) -> Cases:
        """A row with no label has outcomes of 0."""
        scores, truth = self.scores[ids], self.truth[ids, None]
        if self.metric.power:
            outcomes = np.nan_to_num(np.abs(truth - scores).clip(max=1e75) ** self.metric.power)
        else:
            outcomes = (truth == np.arange(scores.shape[1])).astype(np.float64)
        return Cases(
            scores, self.decided[ids], outcomes, np.ones(len(ids)) / max(1, len(ids)) if weights is None else weights
        )


def read_outputs(samples: Sequence[Sample], model: Model) -> Outputs:
    named = {class_key(model.positive) or ""} if model.positive is not None else set()
    predictions = [Cells.read(samples, name).with_gaps(named) for name in model.outputs]
    target = None if model.target is None else Cells.read(samples, model.target, is_late=True)
    if not all(cells.usual for cells in predictions):
        raise input_error("No row of the reference has a prediction.", "Fill them in, or check {prediction:name}.")
    name = model.metric or ("mae" if _is_regression(predictions, target and target.with_gaps()) else "accuracy")
    if not METRICS[name].power:
        outputs = _classes(samples, model, name, predictions, target, named)
    elif target is None or len(predictions) > 1:
        cause = f"{METRICS[name].title} needs one column of predictions, and the reference's true values."
        raise input_error(cause, "Name them in {prediction} and {target}.")
    else:
        scores, truth = predictions[0].checked_numbers()[:, None], (target := target.with_gaps()).checked_numbers()
        outputs = Outputs(name, scores, np.zeros(len(scores), np.int64), truth, np.isnan(truth) & (target.codes >= 0))
    _check_rows(samples, model, outputs)
    return outputs


def _is_regression(predictions: Sequence[Cells], target: Cells | None) -> bool:
    if len(predictions) > 1 or target is None:
        return False
    said, true = predictions[0].usual, target.usual
    numbers = [key for key in said if isinstance(key, float)]
    if len(true) <= 2 or not numbers or not any(isinstance(key, float) for key in true):
        return False
    # Probabilities beside a few whole numbers are more likely a classifier whose labels are astray.
    if are_whole(true) and len(true) <= _FEW_CLASSES and 0 <= min(numbers) <= max(numbers) <= 1:
        return False
    return len(said | true) > _FEW_CLASSES or not are_whole(said | true)


def _classes(
    samples: Sequence[Sample],
    model: Model,
    name: str,
    predictions: Sequence[Cells],
    target: Cells | None,
    named: set[Key],
) -> Outputs:
    decision = Cells.read(samples, model.decision) if model.decision is not None and model.threshold is None else None
    first, n_reference, warnings = predictions[0], samples[0].n_rows, list[str]()
    if len(predictions) > 1:
        scores = _probabilities(model, predictions)
        named = {*(classes := column_classes(model, scores, target or decision))}
    target, decision = (cells and cells.with_gaps(named) for cells in (target, decision))
    seen = {key for cells in (target, decision) if cells for key in cells.usual}
    if len(predictions) > 1:
        classes += ordered(seen - named)  # A class that the model does not know is never predicted.
        scores = np.pad(scores, [(0, 0), (0, len(classes) - len(predictions))])
        if len(classes) == 2 and classes != two_classes(model, {*classes}):
            classes, scores = classes[::-1], scores[:, ::-1]
    elif are_whole(first.usual):
        classes, scores = _predicted_classes(model, METRICS[name], first, target, seen)
    else:
        if len(seen) == 1 and target and len(target.seen) == 2:  # A rare class can be absent from the reference.
            seen = target.seen
        classes, chances = two_classes(model, seen), first.probabilities()
        if target and is_reversed(chances[:n_reference], target.places(classes)[:n_reference]):
            if model.positive is None:
                classes.reverse()
            else:
                cause = "On the reference the model does worse than chance, so its two classes may be mixed up."
                warnings.append(note("worse-than-chance", cause, "Name the class that it predicts in {positive}."))
        scores = np.column_stack([1 - chances, chances])
    if model.threshold is not None and len(classes) > 2:
        raise input_error(
            f"A threshold decides between two classes, and there are {len(classes)}.", "Leave {decision:name} out."
        )
    decided = np.nan_to_num(scores).argmax(axis=1) if model.threshold is None else scores[:, 1] >= model.threshold
    if decision:
        places = decision.places(classes)
        decided = np.where(np.isnan(places), decided, places)
    truth = target.places(classes, _UNKNOWN) if target else np.full(len(scores), np.nan)
    is_strange = truth == _UNKNOWN
    if target:
        codes = target.codes[:n_reference] + 1
        is_strange[:n_reference] = (codes > 0) & (np.bincount(codes)[codes] == 1)
        if scores.shape[1] > len(classes):  # A new class that is rightly predicted.
            said = first.places(target.keys)
            truth[(truth == _UNKNOWN) & (said == target.codes)] = len(classes)
    return Outputs(name, scores, decided.astype(np.int64), truth, is_strange, warnings=warnings)


def _probabilities(model: Model, predictions: Sequence[Cells]) -> np.ndarray:
    scores = np.column_stack([cells.probabilities() for cells in predictions])
    totals = scores.sum(axis=1, keepdims=True)
    if (is_off := np.abs(totals - 1) > _SUM_TOLERANCE)[: predictions[0].n_reference].any():
        cause = f"The probabilities in {quoted(model.outputs)} do not add up to 1."
        raise input_error(cause, "Name a column for every class in {prediction}.")
    return scores / np.where(is_off, np.nan, totals)


def _predicted_classes(
    model: Model, metric: Metric, said: Cells, target: Cells | None, seen: set[Key]
) -> tuple[list[Key], np.ndarray]:
    """Among more than two classes, those that only the current rows predict share a last column."""
    if metric.needs_probabilities or target is None:
        what = metric.title if target else "An estimate without true values"
        cause = f"{what} needs probabilities, and column {said.name!r} holds classes."
        raise input_error(cause, "Name the probabilities in {prediction}, or give {target} and another {metric:name}.")
    if seen and seen.isdisjoint(said.usual):
        cause = f"Columns {said.name!r} and {target.name!r} have no class in common."
        raise InputError(f"{cause} Write the predictions as the true values are written.")
    if len(keys := seen | said.usual) == 1 and len(target.seen | said.seen) == 2:
        keys = target.seen | said.seen
    classes = two_classes(model, keys) if len(keys) <= 2 else ordered(keys)
    places = said.places(classes, len(classes) if len(classes) > 2 else np.nan)[:, None]
    width = len(classes) + bool((places == len(classes)).any())
    return classes, np.where(np.isnan(places), np.nan, places == np.arange(width))


def _check_rows(samples: Sequence[Sample], model: Model, outputs: Outputs) -> None:
    """Also adds the warnings."""
    n_reference, is_predicted = samples[0].n_rows, outputs.is_predicted
    for sample, own in zip(samples, np.split(is_predicted, [n_reference]), strict=True):
        if not own.all():
            cause = "{n:,} rows of {sample} have no prediction that fits, and are left out of the model's metric."
            outputs.warnings.append(note("no-prediction", cause, n=int((~own).sum()), sample=sample.name))
    if model.target is None:
        cause = "With no true values, the model's probabilities are taken to be calibrated."
        outputs.warnings.append(note("no-target", cause, "To check them, give {target}."))
        return
    ids = np.flatnonzero(is_predicted[:n_reference] & np.isfinite(outputs.truth[:n_reference]))
    if len(ids) < FEWEST_LABELS:
        cause = f"The reference has {len(ids)} rows with a prediction and a true value."
        raise TooFewError(note("too-few-labels", cause, f"The model's metric needs at least {FEWEST_LABELS}."))
    if np.isnan(outputs.metric.value(outputs.cases(ids))):
        cause = f"The model's {outputs.metric.title} is undefined on the reference, as {outputs.metric.undefined}."
        raise TooFewError(note("too-few-labels", cause, "Use a larger reference, or another {metric:name}."))
