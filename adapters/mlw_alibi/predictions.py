"""A result in the shapes of the host's predictions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mlw_alibi.kernels import Rows
from mlw_plugins import DriftResult, Landmark, containers
from mlw_plugins.hosting import to_plain


def landmark_record(landmark: Landmark) -> dict[str, Any]:
    """``Landmark.to_dict()``, with ``instance`` for ``row``. An image stays an array."""
    record = replace(landmark, row=None).to_dict()
    del record["row"]
    row = landmark.row
    if isinstance(row, dict):
        row = {str(name): cell if getattr(cell, "ndim", 0) > 1 else to_plain(cell) for name, cell in row.items()}
    return record | {"instance": row}


def explanation(result: DriftResult) -> dict[str, Any]:
    """What a prediction's ``data`` holds beyond the host's keys."""
    return {
        "effect_size": result.effect_size,
        "effect_interval": result.effect_interval,
        "landmarks": [landmark_record(landmark) for landmark in result.landmarks],
        "findings": [landmark_record(finding) for finding in result.findings],
        "drifted_columns": result.column_tests.drifted,
        "column_tests": result.column_tests.to_dict(),
        "diagnoses": [diagnosis.to_dict() for diagnosis in result.diagnoses],
        "segments": [segment.to_dict() for segment in result.segments],
        "unmatched_rows": result.unmatched_rows,
        "impact": result.impact and result.impact.to_dict(),
        "is_alarm": int(result.is_alarm),
    }


def by_feature(values: Mapping[str, float], features: Rows, default: float = 0.0) -> np.ndarray:
    """Values by column name, in the shape of one row of the reference's features."""
    if isinstance(features, pd.DataFrame | pd.Series) or (isinstance(features, list) and isinstance(features[0], dict)):
        return np.array([values.get(str(name), default) for name in containers.as_table(features)])
    row = np.full(containers.dense(features[:1]).shape[1:] or (1,), default)
    # The core names an array's column by its index, such as "3,0,1", or by its flat position if it has types.
    for name, value in values.items():
        if "," in name:
            row[tuple(map(int, name.split(",")))] = value
        elif name.isdigit():
            row.flat[int(name)] = value
    return row
