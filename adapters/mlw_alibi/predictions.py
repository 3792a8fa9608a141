"""A result in the shapes of the host's predictions."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mlw_alibi.kernels import Rows
from mlw_plugins import DriftResult, Landmark, containers, to_plain


def landmark_record(landmark: Landmark) -> dict[str, Any]:
    """``Landmark.to_dict()``, with ``instance`` for ``row``. An image stays an array."""
    record = replace(landmark, row=None).to_dict()
    del record["row"]
    return record | {"instance": to_plain(landmark.row) if isinstance(landmark.row, dict) else landmark.row}


def feature_scores(result: DriftResult, features: Rows) -> np.ndarray:
    """In the shape of one row of the reference's features, with 0 for a column that was not compared."""
    if isinstance(features, pd.DataFrame | pd.Series) or (isinstance(features, list) and isinstance(features[0], dict)):
        return np.array([result.features.get(str(name), 0.0) for name in containers.as_table(features)])
    scores = np.zeros(containers.dense(features[:1]).shape[1:] or (1,))
    # The core names an array's column by its index, such as "3,0,1", or by its flat position if it has types.
    for name, score in result.features.items():
        if "," in name:
            scores[tuple(map(int, name.split(",")))] = score
        elif name.isdigit():
            scores.flat[int(name)] = score
    return scores
