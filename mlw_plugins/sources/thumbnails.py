"""Small copies of images, to keep in a result and to show."""

import base64
import io
from typing import Any

import numpy as np

from mlw_plugins.common.errors import require
from mlw_plugins.sources.images import BadImageError, open_image, unwrapped

_SIDE = 96


def thumbnail(cell: Any) -> np.ndarray:
    """RGB bytes, with no side longer than 96 pixels."""
    cell = unwrapped(cell)
    try:
        image = open_image(cell)
    except BadImageError:
        if not (isinstance(cell, np.ndarray) and cell.dtype.kind in "if" and np.isfinite(cell).any()):
            raise
        # The user's own embedder may take standardised pixels, which are stretched to be seen.
        low, high = np.quantile(cell[np.isfinite(cell)], [0, 1])
        image = open_image(np.nan_to_num((cell - low) / ((high - low) or 1)).clip(0, 1))
    image.thumbnail((_SIDE, _SIDE))
    return np.array(image)


def data_address(pixels: np.ndarray) -> str:
    """The image as an address that a page can show without fetching anything."""
    require("PIL.Image", "images").fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
