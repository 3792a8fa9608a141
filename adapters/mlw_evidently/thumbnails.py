"""Pictures as small data URIs."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from mlw_plugins.hosting import as_pictures

_SIDE = 96


def is_picture(cell: Any) -> bool:
    return isinstance(cell, Image.Image) or bool(as_pictures([cell]))


def thumbnail(cell: Any) -> str | None:
    """For a picture, the bytes of an image file or its path. None if there is no picture to show."""
    try:
        image = _open(cell)
    except OSError:  # A file that has gone must not cost the whole report.
        return None
    if image is None:
        return None
    # Browsers blur what they enlarge, so a few pixels are enlarged here, and kept sharp.
    coarse = max(image.size) <= _SIDE // 3
    resampling = Image.Resampling.NEAREST if coarse else Image.Resampling.LANCZOS
    scale = (2 * _SIDE // max(image.size)) if coarse else _SIDE / max(image.size)
    width, height = (max(1, round(side * scale)) for side in image.size)
    image = image.convert("RGB").resize((width, height), resampling)
    encoded = io.BytesIO()
    image.save(encoded, "WEBP", lossless=coarse, quality=60)
    return f"data:image/webp;base64,{base64.b64encode(encoded.getvalue()).decode()}"


def _open(cell: Any) -> Image.Image | None:
    if pictures := as_pictures([cell]):
        return Image.fromarray(np.round(255 * pictures[0]).astype(np.uint8))
    if isinstance(cell, Image.Image):
        return cell
    if not isinstance(cell, str | bytes) and not hasattr(cell, "__fspath__"):
        return None
    with Image.open(io.BytesIO(cell) if isinstance(cell, bytes) else cell) as image:
        return ImageOps.exif_transpose(image)
