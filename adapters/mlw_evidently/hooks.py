"""The tests as methods of Evidently's own metrics: for one column, and for an embedding."""

import hashlib
from functools import partial

import pandas as pd
from evidently import ColumnType
from evidently.legacy.calculations.stattests.registry import StatTest, register_stattest
from evidently.legacy.metrics.data_drift.embedding_drift_methods import DriftMethod

from mlw_evidently.settings import Tester
from mlw_plugins import detect
from mlw_plugins.hosting import METHODS

_COLUMN_TYPES = {ColumnType.Numerical: "numeric", ColumnType.Categorical: "categorical"}
_REMEMBERED = 10_000
_p_values: dict[tuple[object, ...], float] = {}  # DataDriftPreset asks three times for each column.


class LandmarkDriftMethod(Tester, DriftMethod):
    """A ``drift_method`` for Evidently's ``EmbeddingsDrift``. The drift score is the p-value.

    It takes ``method``, ``alpha``, ``n_permutations``, ``seed``, ``min_effect`` and ``n_jobs``.
    """

    class Config:
        type_alias = "evidently:drift_method:LandmarkDriftMethod"

    def __call__(self, current_emb: pd.DataFrame, reference_emb: pd.DataFrame) -> tuple[float, bool, str]:
        types = dict.fromkeys(reference_emb.columns, "numeric")
        result = detect(reference_emb, current_emb, column_types=types, scale=False, explain=False, **self.options())
        return result.p_value, result.is_drift, f"{result.method.name} p_value"


def register_column_tests() -> None:
    """Make each method's name a ``method`` for ``DataDriftPreset`` and ``ValueDrift``."""
    for name in METHODS:
        register_stattest(StatTest(name, f"{name} p_value", list(_COLUMN_TYPES)), partial(_test_column, name))


def _test_column(
    method: str, reference: pd.Series, current: pd.Series, feature_type: ColumnType, threshold: float
) -> tuple[float, bool]:
    key = (method, feature_type, threshold, _digest(reference), _digest(current))
    if (p_value := _p_values.get(key)) is None:
        tables = reference.to_frame("value"), current.to_frame("value")
        types = {"value": _COLUMN_TYPES[feature_type]}
        p_value = detect(*tables, method=method, alpha=threshold, column_types=types, explain=False).p_value
        if len(_p_values) >= _REMEMBERED:
            _p_values.clear()
        _p_values[key] = p_value
    return p_value, p_value <= threshold


def _digest(cells: pd.Series) -> tuple[str, bytes]:
    return str(cells.dtype), hashlib.sha256(pd.util.hash_pandas_object(cells, index=False).to_numpy()).digest()
