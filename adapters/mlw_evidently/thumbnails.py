"""Pictures as small data URIs."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image, ImageOps

_SIDE = 96
_CHANNELS = (1, 3, 4)


def is_picture(cell: Any) -> bool:
    """A Pillow image, or an array of height by width, with or without channels before or after them."""
    if not isinstance(cell, np.ndarray) or cell.dtype.kind not in "biuf":
        return isinstance(cell, Image.Image)
    if cell.ndim == 3 and (cell.shape[0] in _CHANNELS or cell.shape[2] in _CHANNELS):
        cell = _channels_last(cell)[..., 0]
    return cell.ndim == 2 and min(cell.shape) >= 4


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
    if isinstance(cell, np.ndarray):
        return _from_array(cell) if is_picture(cell) else None
    if isinstance(cell, Image.Image):
        return cell
    if not isinstance(cell, str | bytes) and not hasattr(cell, "__fspath__"):
        return None
    with Image.open(io.BytesIO(cell) if isinstance(cell, bytes) else cell) as image:
        return ImageOps.exif_transpose(image)


def _from_array(pixels: np.ndarray) -> Image.Image:
    values = np.nan_to_num(pixels.astype(np.float64), posinf=0, neginf=0)
    if values.ndim == 3:
        values = _channels_last(values)
        values = values[..., 0] if values.shape[2] == 1 else values[..., :3]
    # Floats and small counts have no agreed range, so they are stretched.
    low, high = (0, 255) if pixels.dtype == np.uint8 and values.max() > 32 else (min(values.min(), 0), values.max())
    return Image.fromarray(np.round(255 * (values - low) / ((high - low) or 1)).astype(np.uint8))


def _channels_last(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.shape[2] in _CHANNELS else np.moveaxis(pixels, 0, -1)
