"""The classes that a file may hold, under names that stay the same wherever their code moves."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from mlw_plugins.data.columns import Column
from mlw_plugins.data.encoder import Encoder
from mlw_plugins.data.rows import Reader
from mlw_plugins.data.schema import ArraySchema, TableSchema
from mlw_plugins.detector import Detector
from mlw_plugins.engine.conditions import Conditions
from mlw_plugins.errors import require
from mlw_plugins.explain.contrast import Contrast, Fold
from mlw_plugins.explain.described import Described
from mlw_plugins.explain.features import Feature
from mlw_plugins.explain.projection import Projection
from mlw_plugins.explain.regions import Ball, NewLevels, Rule
from mlw_plugins.methods import METHODS
from mlw_plugins.options import Options
from mlw_plugins.result import DriftResult, Landmark
from mlw_plugins.storage.archive import StorageError

State = dict[str, Any]


class Kind(NamedTuple):
    name: str
    get_state: Callable[[Any], State]
    from_state: Callable[[State], Any]


KINDS: dict[type, Kind] = {}


def kind_named(name: str) -> Kind:
    if name.startswith("alibi/"):  # The one import that a file can cause.
        require("mlw_alibi", "alibi")
    for kind in reversed(KINDS.values()):
        if kind.name == name:
            return kind
    raise StorageError(
        f"The file holds a {name!r}, which is unknown here. Import the module that defines it, or upgrade mlw-plugins."
    )


def _record(name: str, cls: type) -> Kind:
    """A dataclass, stored by its fields. A field added later needs a default, so that older files still open."""
    attributes = {field.name.lstrip("_"): field.name for field in fields(cls) if field.init}

    def from_state(state: State) -> Any:
        if unknown := sorted(state.keys() - attributes):
            raise StorageError(f"The file's {name} has {unknown[0]!r}, which is unknown here. Upgrade mlw-plugins.")
        return cls(**{attributes[key]: value for key, value in state.items()})

    return Kind(name, lambda value: {key: getattr(value, at) for key, at in attributes.items()}, from_state)


def _options_state(options: Options) -> State:
    """A cluster and a progress callback belong to a process, and change no answer."""
    state = {field.name: getattr(options, field.name) for field in fields(options) if field.name != "client"}
    state["column_types"] = options.column_types and dict(options.column_types)
    if hasattr(options.groups, "__array__"):
        state["groups"] = np.asarray(options.groups)
    return state | {"progress": None if callable(options.progress) else options.progress}


def _detector_state(detector: Detector) -> State:
    """The rows themselves, even if they came from a file or a cluster, which could change or go away."""
    given = detector._sample.given
    return {"reference": given.take(np.arange(given.n_rows)), "options": detector.options}


def _detector(state: State) -> Detector:
    options, reference = state["options"], state["reference"]
    is_rows = isinstance(reference, np.ndarray | pd.DataFrame | pd.Series | list) or sparse.issparse(reference)
    if not (is_rows and isinstance(options, Options)):  # Text would be opened as a path.
        raise ValueError("its Detector lacks rows or options")
    hash(tuple(getattr(reference, "columns", ())))  # pandas takes any names, and fails only when they are used.
    return Detector(reference, **{field.name: getattr(options, field.name) for field in fields(options)})


_RECORDS: dict[str, type] = {
    "result": DriftResult,
    "landmark": Landmark,
    "feature": Feature,
    "described": Described,
    "projection": Projection,
    "ball": Ball,
    "rule": Rule,
    "new-levels": NewLevels,
    "conditions": Conditions,
    "contrast": Contrast,
    "fold": Fold,
    "reader": Reader,
    "encoder": Encoder,
    "array-schema": ArraySchema,
    "table-schema": TableSchema,
    "column": Column,
    **{f"method/{name}": method for name, method in METHODS.items()},
}
KINDS.update({cls: _record(name, cls) for name, cls in _RECORDS.items()})
KINDS[Options] = _record("options", Options)._replace(get_state=_options_state)
KINDS[Detector] = Kind("detector", _detector_state, _detector)
