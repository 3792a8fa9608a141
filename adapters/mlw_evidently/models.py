"""A definition's task as the core's `Model`."""

from collections.abc import Collection, Sequence
from typing import Any

from evidently import DataDefinition

from mlw_evidently.settings import Settings
from mlw_plugins import InputError, Model


def defined_model(definitions: Sequence[DataDefinition], settings: Settings, columns: Collection[str]) -> Model | None:
    """The first task, the reference's before the current data's. ``columns`` are those that both have."""
    tasks = [task for each in definitions for task in (*(each.classification or ()), *(each.regression or ()))]
    if not (tasks and settings.impact):
        if settings.asks_for_impact:
            raise InputError(
                "model_metric, tolerance and alarm_on need a model. Leave impact=False out, and give the "
                "DataDefinition a classification or a regression."
            )
        return None
    task = tasks[0]
    if hasattr(task, "prediction"):
        return Model(task.prediction, task.target, settings.model_metric or "mae", settings.tolerance)
    labels = task.prediction_labels if task.prediction_labels in columns else None
    own: dict[str, Any] = {
        "positive": getattr(task, "pos_label", None),
        "decision": labels if task.prediction_probas else None,
    }
    prediction = task.prediction_probas or task.prediction_labels
    return Model(prediction, task.target, settings.model_metric or "accuracy", settings.tolerance, **own)
