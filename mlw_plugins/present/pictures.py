"""Rows that are images, made ready to show."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

_CHANNELS = (1, 3, 4)
_SHORTEST_SIDE = 4
_HEAT_SIDE = 48


def as_pictures(rows: Sequence[Any]) -> list[np.ndarray]:
    """The rows as grey or RGB values from 0 to 1, all on one scale; none unless every row is an image.

    An image is an array of height by width, with or without channels before or after them.
    """
    images = [image for row in rows if (image := _channels_last(row)) is not None]
    if not images or len(images) < len(rows):
        return []
    values = np.concatenate([image[np.isfinite(image)] for image in images]).astype(np.float64)
    low, high = values.min(initial=0), values.max(initial=0)
    # Values that fill little of their type's usual range, or leave it, have no agreed range and are stretched.
    white = 255 if images[0].dtype == np.uint8 else 1
    high = white if white / 8 < high <= white or high == low else high
    return [np.nan_to_num((image - low) / (high - low)).clip(0, 1) for image in images]


def pixel_scores(scores: Mapping[str, float], shape: tuple[int, ...]) -> np.ndarray:
    """The best score over the channels, and over square patches of a large picture."""
    best = np.zeros(shape)
    for name, score in scores.items():
        best[tuple(map(int, name.split(",")))] = score
    if best.ndim == 3:
        best = best.max(axis=int(np.argmin(shape)))
    step = -(-max(best.shape) // _HEAT_SIDE)
    for axis in (0, 1):
        best = np.maximum.reduceat(best, np.arange(0, best.shape[axis], step), axis=axis)
    return best


def _channels_last(row: Any) -> np.ndarray | None:
    if not isinstance(row, np.ndarray) or row.dtype.kind not in "biuf":
        return None
    if row.ndim == 3 and row.shape[2] not in _CHANNELS:
        row = np.moveaxis(row, 0, 2)
    if row.ndim == 3 and row.shape[2] in _CHANNELS:
        row = row[..., 0] if row.shape[2] == 1 else row[..., :3]
    elif row.ndim != 2:
        return None
    return row if min(row.shape[:2]) >= _SHORTEST_SIDE else None
