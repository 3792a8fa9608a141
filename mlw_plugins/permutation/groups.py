"""Units that are permuted whole, because their rows depend on each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.notes import note
from mlw_plugins.permutation.contexts import crossed
from mlw_plugins.sources.samples import Sample
from mlw_plugins.sources.spelling import cell_text, distinct

_LOOK_ROWS = 500
SERIAL_ROWS = note(
    "serial-rows",
    "Consecutive rows resemble each other.",
    "If they are only sorted, no harm is done; if they are a time series or come in groups, false alarms are likely, "
    "so give {block_length} or {groups}.",
)


def group_codes(samples: Sequence[Sample], labels: Sequence[Any]) -> np.ndarray:
    """A code for each row of both samples; equal labels get the same code, whatever their type."""
    codes, texts = [], list[str]()
    for sample, values in zip(samples, labels, strict=True):
        check_labels(sample, values)
        own, names = distinct(pd.Series(values))
        if (own < 0).any():
            raise InputError(
                f"The group of {(own < 0).sum()} rows of {sample.name} is missing. Fill it in, or drop them."
            )
        codes.append(own + len(texts))
        texts += [cell_text(name).strip() for name in names.tolist()]
    return np.unique(np.array(texts, dtype=object), return_inverse=True)[1][np.concatenate(codes)]


def check_labels(sample: Sample, labels: Any, option: str = "groups") -> None:
    if np.ndim(labels) != 1 or len(labels) != sample.n_rows:
        cause = f"{option} has shape {np.shape(labels)} for the {sample.n_rows} rows of {sample.name}."
        raise InputError(f"{cause} Give one label a row.")


def block_codes(samples: Sequence[Sample], length: int, contexts: np.ndarray | None = None) -> np.ndarray:
    """Each row's block within its sample and context. A remainder is shared out, so none is shorter than ``length``."""
    sides = np.repeat([0, 1], [sample.n_rows for sample in samples])
    series = pd.Series(sides if contexts is None else crossed(sides, contexts))
    sizes, places = np.bincount(series), series.groupby(series).cumcount().to_numpy()
    n_blocks = np.maximum(1, sizes // length)
    return (np.cumsum(n_blocks) - n_blocks)[series] + places * n_blocks[series] // sizes[series]


def leading_ids(samples: Sequence[Sample]) -> list[np.ndarray]:
    """The ids of enough consecutive rows of each sample to judge serial dependence."""
    starts = 0, samples[0].n_rows
    return [start + np.arange(min(sample.n_rows, _LOOK_ROWS)) for start, sample in zip(starts, samples, strict=True)]


def looks_serial(matrix: np.ndarray, least: float = 0.25, errors: float = 6.0) -> bool:
    """Whether a coordinate's side of its mean follows the previous row's far more often than chance allows."""
    above = matrix > matrix.mean(axis=0)
    shares = above.mean(axis=0)
    balanced = (shares > 0.1) & (shares < 0.9)
    if len(matrix) < 50 or not balanced.any():
        return False
    switches = (above[1:] != above[:-1]).mean(axis=0)[balanced]
    correlation = 1 - switches / (2 * shares * (1 - shares))[balanced]
    return bool(correlation.max() > max(least, errors / np.sqrt(len(matrix))))
