"""Rows that are images, made ready to show."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from mlw_plugins.results.drift import Landmark

_CHANNELS = (1, 3, 4)
_SHORTEST_SIDE = 5  # Anything narrower could be the channels.


def thumbnails(findings: Sequence["Landmark"]) -> list[np.ndarray]:
    """Each finding's row as grey or RGB values from 0 to 1, all on one scale; none if rows are not images."""
    images = [image for finding in findings if (image := _channels_last(finding.row)) is not None]
    if not images or len(images) < len(findings):
        return []
    values = np.concatenate([image[np.isfinite(image)] for image in images]).astype(np.float64)
    low, high = values.min(initial=0), values.max(initial=1)
    if high > 1 and images[0].dtype == np.uint8:
        high = 255
    return [np.nan_to_num((image - low) / (high - low)).clip(0, 1) for image in images]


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
