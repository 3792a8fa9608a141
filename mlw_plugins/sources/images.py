"""Images as users hold them: arrays, paths, the bytes of a file, Pillow's objects, or a folder."""

import io
import os
import warnings
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import require

SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".ppm", ".pgm", ".tif", ".tiff", ".webp")
IMAGE_COLUMN = "image"
_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")  # Some others would start a program to decode.
_MOST_PIXELS = 80_000_000
_CHANNELS = (1, 3, 4)


class BadImageError(ValueError):
    """Why one cell is no image, in words that can follow "it". They hold nothing of the cell."""


def image_folder(path: str | os.PathLike[str]) -> pd.DataFrame | None:
    """A table of the paths of the images under a folder, in sorted order; None unless most of its files are images."""
    paths, n_others = list[str](), 0
    for root, inner, names in os.walk(Path(path).expanduser().absolute()):
        inner[:] = [name for name in inner if name[0] not in "._"]
        shown = [name for name in names if name[0] != "."]
        images = [os.path.join(root, name) for name in shown if name.lower().endswith(SUFFIXES)]
        paths, n_others = paths + images, n_others + len(shown) - len(images)
    # Each image may have a file of annotations beside it, and the folder a few more.
    return pd.DataFrame({IMAGE_COLUMN: sorted(paths)}) if paths and n_others <= 1.1 * len(paths) else None


def is_image_shape(shape: tuple[int, ...]) -> bool:
    """Whether an array of this shape can be one image, with its channels first, last or absent."""
    return len(shape) == 2 or (len(shape) == 3 and (shape[0] in _CHANNELS or shape[2] in _CHANNELS))


def is_image(cell: Any) -> bool:
    """Whether a cell holds or names an image. No file is opened."""
    if isinstance(cell, str | os.PathLike):
        return str(cell)[-8:].rstrip().lower().endswith(SUFFIXES)
    if isinstance(cell, Mapping):
        return cell.keys() == {"bytes", "path"}  # As Hugging Face's Parquet files have them.
    return isinstance(cell, bytes) or hasattr(cell, "getbands") or is_image_shape(tuple(getattr(cell, "shape", ())))


def is_gap(cell: Any) -> bool:
    """For a cell of any type, an array too."""
    return not cell.strip() if isinstance(cell, str) else pd.api.types.is_scalar(cell) and bool(pd.isna(cell))


def are_images(cells: Iterable[Any]) -> bool:
    """Whether most of the first few cells that are filled hold or name an image."""
    head = list(islice((cell for cell in cells if not is_gap(cell)), 50))
    return 2 * sum(map(is_image, head)) > len(head)


def image_table(raw: Any) -> Any:
    """A list or an array of images as a table of one column. Other rows stay as they are."""
    if isinstance(raw, list | np.ndarray) and are_images(raw):
        return pd.DataFrame({IMAGE_COLUMN: np.fromiter(raw, dtype=object, count=len(raw))})
    return raw


def plain_cell(cell: Any) -> Any:
    """A path as text and a Pillow image as an array, which a file can hold."""
    if hasattr(cell, "getbands"):
        return np.asarray(cell if cell.mode in ("L", "RGB") and not cell.getexif() else open_image(cell))
    return os.fspath(cell) if isinstance(cell, os.PathLike) else cell


def unwrapped(cell: Any) -> Any:
    """An array, a path as text, bytes or a Pillow image."""
    if isinstance(cell, Mapping):
        cell = cell.get("bytes") or cell.get("path")
    if isinstance(cell, str | os.PathLike):
        return os.path.expanduser(str(cell).strip())
    if hasattr(cell, "detach"):
        cell = cell.detach().cpu()
    return cell if isinstance(cell, bytes) or hasattr(cell, "getbands") else np.asarray(cell)


def open_image(cell: Any) -> Any:
    """A Pillow image in RGB, the right way up."""
    pillow, cell = require("PIL.Image", "images"), unwrapped(cell)
    if isinstance(cell, np.ndarray):
        return _in_colour(pillow, pillow.fromarray(pixels(cell)))
    if isinstance(cell, str) and not os.path.isfile(cell):  # Opening a pipe would wait for ever.
        raise BadImageError("is a web address, and nothing is downloaded" if "://" in cell else "names no file")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pillow.DecompressionBombWarning)
            if not isinstance(cell, str | bytes):
                return _in_colour(pillow, cell)
            with pillow.open(io.BytesIO(cell) if isinstance(cell, bytes) else cell, formats=_FORMATS) as image:
                return _in_colour(pillow, image)
    except BadImageError:
        raise
    except pillow.DecompressionBombError as error:
        raise BadImageError(f"has more than {_MOST_PIXELS:,} pixels") from error
    except PermissionError as error:
        raise BadImageError("names a file that may not be read") from error
    except Exception as error:  # Pillow's decoders raise many kinds.
        raise BadImageError(f"is damaged, or is not in a known format ({', '.join(_FORMATS)})") from error


def _in_colour(pillow: Any, image: Any) -> Any:
    if not 0 < image.width * image.height <= _MOST_PIXELS:
        raise BadImageError(f"has {image.width:,} by {image.height:,} pixels, and the limit is {_MOST_PIXELS:,}")
    image = require("PIL.ImageOps", "images").exif_transpose(image)
    if image.mode[0] in "IF":  # Pillow would clip these to 255.
        values = np.asarray(image)
        image = pillow.fromarray(pixels(values if image.mode == "F" else values.clip(0, 65_535).astype(np.uint16)))
    if image.has_transparency_data:  # What is hidden under a clear pixel is arbitrary.
        image = pillow.alpha_composite(pillow.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def pixels(array: np.ndarray) -> np.ndarray:
    """Bytes by row and column, and by channel if there are several."""
    if array.dtype.kind not in "biuf" or not is_image_shape(array.shape) or not array.size:
        raise BadImageError(f"has shape {array.shape} and type {array.dtype}, and not rows and columns of pixels")
    if array.ndim == 3:
        array = array if array.shape[2] in _CHANNELS else array.transpose(1, 2, 0)
        array = array[:, :, 0] if array.shape[2] == 1 else array
    if array.dtype == np.uint8:
        return np.ascontiguousarray(array)
    low, high = array.min(), array.max()
    white = 65_535 if array.dtype == np.uint16 else 1 if array.dtype.kind in "bf" and high <= 1.001 else 255
    if not -0.001 <= low <= high <= white * 1.001:
        raise BadImageError("has gaps, or values that run neither from 0 to 1 nor from 0 to 255")
    return np.ascontiguousarray(np.rint(array * np.float32(255 / white)).clip(0, 255), dtype=np.uint8)
